"""The student's averages and smoothing: what they compute, and when training keeps them."""

import subprocess
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from made_up_plants import log_of
from support import require_tool, student_of

import dkdc
from dkdc.base.archive import pack, unpack
from dkdc.data.split import Split
from dkdc.detector.alarm import Alarm
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import Average, Trait
from dkdc.detector.remembering import Smoother, average_values
from dkdc.distill.assess import assess
from dkdc.distill.recipe import load_recipe, override
from dkdc.distill.teacher import train_teacher
from dkdc.distill.trees import Trees
from dkdc.encoding import affine_encoder, fit_encoder
from dkdc.encoding.averages import without_seasons
from dkdc.export.onnx import export_onnx
from dkdc.export.options import ExportOptions
from dkdc.records.assessment import INT8_STUDENT
from dkdc.scores.metrics import score

ROWS = 6000
SPLIT = Split(*np.split(np.arange(ROWS), [3600, 4800]))
LABELS = (np.arange(ROWS) % 400 >= 280).astype(int)
REMEMBERING = override(
    load_recipe("quick"),
    {
        "data": {"averages": 4, "curves": ["linear"]},
        "probe": {"steps": 100},
        "student": {"sparsities": [0.9], "smoothing": 8},
    },
)


def in_order(readings):
    return replace(log_of(readings, labels=LABELS[: len(readings)]), from_ordered_log=True)


def values_of(trait, readings, starts=(0,), **fields):
    """In the tag's own units."""
    log = replace(in_order(np.float32(readings)[:, None]), starts=starts)
    encoder = replace(affine_encoder(log.tags, 1.0, 0, headroom=2), averages=(Average(0, trait, **fields),))
    return average_values(encoder, log, np.arange(len(log)))[:, 0] * 2.0 ** encoder.scales.exponents[0]


def test_a_recent_level_starts_typical_and_follows_a_step():
    np.testing.assert_allclose(values_of(Trait.RECENT, [64] * 3, span=1), [32, 48, 56])


def test_jitter_is_the_size_of_steps_and_the_first_reading_is_none():
    np.testing.assert_allclose(values_of(Trait.JITTER, [50, 42, 50], span=1), [0, 4, 6])


def test_a_change_owes_nothing_to_the_level_at_a_restart():
    changes = values_of(Trait.CHANGE, [80] * 300 + [90] + [-40] * 2, starts=(0, 301), span=8)
    np.testing.assert_allclose(changes[[0, 299, 300, 301, 302]], [0, 0, 10, 0, 0], atol=0.1)


@pytest.mark.parametrize("fault", [np.nan, -9999])
@pytest.mark.parametrize(("outage", "change"), [(3, 10), (300, 0)])
def test_a_mean_outlasts_a_brief_outage_and_not_a_long_one(fault, outage, change):
    changes = values_of(Trait.CHANGE, [80] * 300 + [fault] * outage + [90], span=8)
    assert not changes[:-1].any()
    assert changes[-1] == pytest.approx(change, abs=0.1)


def test_only_a_drifting_tag_gives_up_its_level():
    readings = np.random.default_rng(0).normal(size=(ROWS, 2))
    readings[:, 1] += np.linspace(0, 8, ROWS)
    log = in_order(readings)
    encoder = without_seasons(fit_encoder(log, SPLIT.train), log, SPLIT.train)
    assert [slope.tag for slope in encoder.slopes] == [0]
    assert [(own.tag, own.trait) for own in encoder.averages] == [(1, Trait.CHANGE)]


@pytest.fixture(scope="module")
def frozen():
    """In an attack, one tag of six stops at a reading that is normal."""
    rng = np.random.default_rng(0)
    readings = rng.normal(size=(ROWS, 6))
    readings[LABELS > 0, 2] = rng.normal(size=ROWS // 400).repeat(120)
    log = in_order(readings)
    teacher = train_teacher(log, SPLIT, REMEMBERING)
    return log, teacher, student_of(log, SPLIT, teacher, REMEMBERING)


def test_memory_sees_what_no_single_scan_shows_and_only_that_is_kept(frozen):
    log, teacher, student = frozen
    assert (2, Trait.JITTER) in [(own.tag, own.trait) for own in student.encoder.averages]
    assert len(student.encoder.averages) < len(teacher.encoder.averages)
    assert student.network.layers[0].weights[:, student.encoder.first_average :].any(axis=0).all()
    test = log.take(SPLIT.test)
    detector = Detector(student.encoder, student.network, None, Alarm(), log.classes)
    assert unpack(pack(detector), Detector).hash == detector.hash
    classes = detector.scan(test).class_index
    assert score(test.labels, classes.astype(np.int64), log.classes).f1 > 80
    trees = Trees.of(log, SPLIT, test, REMEMBERING.baselines, 0).logits()
    _, assessment = assess(log, SPLIT, teacher, student, student, trees, REMEMBERING, test)
    np.testing.assert_array_equal(assessment.predictions[INT8_STUDENT], classes)


def test_test_rows_reach_no_average(frozen):
    log = frozen[0]
    split = Split(np.r_[:1200, 2400:4800], np.r_[4800:ROWS], np.r_[1200:2400])
    spoilt = log.readings.copy()
    spoilt[split.test] = 3
    teachers = [
        train_teacher(replace(log, readings=own), split, REMEMBERING) for own in (log.readings, spoilt)
    ]
    assert teachers[0].encoder.averages and pack(teachers[0]) == pack(teachers[1])


def test_smoothing_adds_up_weak_evidence():
    log = in_order(np.random.default_rng(0).normal(size=(ROWS, 3)) + 1.5 * LABELS[:, None] * [1, 0, 0])
    recipe = override(REMEMBERING, {"data": {"averages": 0}})
    student = student_of(log, SPLIT, train_teacher(log, SPLIT, recipe), recipe)
    logits = student.network.invoke(student.encoder.encode(log.readings[SPLIT.test]))
    smoothed = Smoother(student.network)(logits, np.arange(len(logits)) == 0)
    before, after = (
        score(log.labels[SPLIT.test], own.argmax(axis=1), log.classes).f1 for own in (logits, smoothed)
    )
    assert after > before + 10


def test_a_student_whose_every_tag_drifts_is_built_and_exported(tmp_path):
    readings = np.random.default_rng(0).normal(size=(ROWS, 2)) + np.linspace(0, 30, ROWS)[:, None]
    log = in_order(readings + 6 * LABELS[:, None] * [1, 0])
    run = dkdc.build(log, recipe=REMEMBERING, out=tmp_path / "run", allow_noisy=True)
    detector = run.detector
    assert detector.encoder.first_average == 0
    classes = detector.scan(log).class_index
    assert score(log.labels, classes.astype(np.int64), log.classes).f1 > 90
    session = onnxruntime.InferenceSession(export_onnx(detector, ExportOptions())["model.onnx"])
    np.testing.assert_array_equal(
        session.run(["scores"], {"readings": log.readings})[0].argmax(axis=1), classes
    )
    sources = sorted((run.path / "export/c").glob("*.c"))
    subprocess.run(
        [require_tool("gcc"), "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *sources], check=True
    )
