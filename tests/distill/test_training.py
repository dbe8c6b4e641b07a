from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import student_of, toy_dataset

from dkdc.base.archive import pack, unpack
from dkdc.base.errors import DkdcError
from dkdc.base.progress import silent
from dkdc.data.dataset import UNLABELLED, Dataset, Tag
from dkdc.data.split import shuffled_split
from dkdc.distill import trainer
from dkdc.distill.assess import assess
from dkdc.distill.mlp import untrained
from dkdc.distill.pruning import Sample, without_idle_units
from dkdc.distill.quantise import quantise
from dkdc.distill.recipe import load_recipe, override
from dkdc.distill.teacher import train_teacher
from dkdc.distill.trees import Trees
from dkdc.quantise.equalise import equalised
from dkdc.records.assessment import BARE_STUDENT, INT8_STUDENT
from dkdc.records.float_network import FloatLayer, FloatNetwork
from dkdc.report.models import matrices, tag_curves
from dkdc.scores.metrics import score

QUICK = load_recipe("quick")
FEW_STEPS = {"schedule": {"min_steps": 60, "max_steps": 60, "batch": 64}}
TINY = override(
    QUICK, {"teacher": FEW_STEPS, "student": FEW_STEPS, "probe": {"steps": 5}, "int8": {"steps": 5}}
)
DATA = toy_dataset(rows=1200, classes=("normal", "first", "second"))
SPLIT = shuffled_split(DATA, 0, 0.2, 0.2)


def trees_of(data):
    return Trees.of(data, SPLIT, data.take(SPLIT.test), QUICK.baselines, 0).logits()


def train(data=DATA, recipe=TINY, split=SPLIT, **options):
    teacher = train_teacher(data, split, recipe, **options)
    return teacher, student_of(data, split, teacher, recipe, **options)


def f1_of(student, data, rows):
    logits = student.int8_logits(student.encoder.encode(data.readings[rows]))
    return score(data.labels[rows], logits.argmax(axis=1), data.classes).f1


@pytest.fixture(scope="module")
def trained():
    return train(recipe=QUICK)


@pytest.fixture(scope="module")
def tiny_bytes():
    return pack(train())


def test_the_student_learns_and_int8_follows_float(trained):
    _, student = trained
    codes = student.encoder.encode(DATA.readings)
    assert f1_of(student, DATA, SPLIT.test) > 90
    assert (student.int8_logits(codes).argmax(1) == student.float_logits(codes).argmax(1)).mean() > 0.995
    for layer in student.network.layers:
        (scale,) = layer.weight_scales
        assert float(np.float32(layer.input.scale) * scale) == layer.input.scale * float(scale)


def test_the_assessment_covers_every_model_and_can_be_stored(trained):
    test = DATA.take(SPLIT.test)
    bare = student_of(DATA, SPLIT, trained[0], QUICK, bare=True)
    _, result = assess(DATA, SPLIT, *trained, bare, trees_of(DATA), QUICK, test)
    for name, predicted in result.predictions.items():
        assert (predicted == test.labels).mean() > 0.9, name
        assert result.attack_scores[name][test.labels > 0].mean() > 0, name
    assert {len(values) for values in result.hidden.values()} == {len(result.hidden_rows)}
    assert {curve.tag for curve in result.tag_curves[:2]} == {"T0", "T1"}
    for record in (*trained, result):
        assert pack(unpack(pack(record), type(record))) == pack(record)
    for bare, words in ((80, "Distillation helped"), (89.8, "did not clearly help"), (91, "did not help")):
        changed = replace(result, margin=0.5, validation_f1={INT8_STUDENT: 90, BARE_STUDENT: bare})
        assert words in changed.verdict


def test_the_better_student_ships_and_the_verdict_says_which(trained):
    teacher, good = trained
    last = good.network.layers[-1]
    blind = replace(last, weights=0 * last.weights)
    poor = replace(good, network=replace(good.network, layers=(*good.network.layers[:-1], blind)))
    test = DATA.take(SPLIT.test)
    shipped, result = assess(DATA, SPLIT, teacher, poor, good, trees_of(DATA), QUICK, test)
    assert shipped is good and "did not help" in result.verdict and "holds the bare one" in result.verdict
    np.testing.assert_array_equal(result.predictions[INT8_STUDENT], result.predictions[BARE_STUDENT])
    assert [matrix.f1 > 90 for matrix in matrices(result, test)] == [True, True, False]
    shipped, result = assess(DATA, SPLIT, teacher, good, poor, trees_of(DATA), QUICK, test)
    assert shipped is good and result.helped
    pinned = override(QUICK, {"baselines": {"ship_better": False}})
    assert assess(DATA, SPLIT, teacher, poor, good, trees_of(DATA), pinned, test)[0] is poor


def test_with_no_weight_on_the_teacher_the_two_students_are_one(trained):
    recipe = override(TINY, {"loss": {"lambda": 0.0}})
    distilled, bare = (student_of(DATA, SPLIT, trained[0], recipe, bare=bare) for bare in (False, True))
    assert pack(distilled) == pack(bare)


def test_a_two_state_tag_is_drawn_as_two_states():
    readings = DATA.readings.copy()
    readings[:, 0] = 1 + (DATA.labels > 0)
    data = replace(DATA, readings=readings)
    teacher, student = train(data)
    _, result = assess(data, SPLIT, teacher, student, student, trees_of(data), TINY, data.take(SPLIT.test))
    (chart,) = (chart for chart in tag_curves(result) if chart.title == "T0")
    assert [text for _, text in chart.x.ticks] == ["1", "2"]
    assert all(series.kind == "dots" or np.ptp(series.x) == 0 for series in chart.series)


def test_distillation_teaches_relations_that_labels_alone_do_not():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(3300) % 3).astype(np.int16)
    readings = rng.normal(size=(len(labels), 12))
    readings[:, 6:] = readings[:, :6] + 0.1 * readings[:, 6:] * np.where(
        labels[:, None] == [1, 2, 9, 9, 9, 9], 6, 1
    )
    data = Dataset(
        tuple(Tag(f"T{i}") for i in range(12)), readings.astype(np.float32), labels, ("n", "a", "b")
    )
    split = replace(SPLIT, train=np.arange(150), validation=np.arange(150, 300), test=np.arange(300, 3300))
    longer = {"schedule": {"min_steps": 800, "max_steps": 800}, "sparsities": []}
    recipe = override(QUICK, {"student": longer})
    teacher, student = train(data, recipe, split)
    bare = student_of(data, split, teacher, recipe, bare=True)
    assert f1_of(student, data, split.test) > f1_of(bare, data, split.test) + 2


def test_the_seed_alone_decides_the_bytes(tiny_bytes):
    torch.manual_seed(5)
    state = torch.get_rng_state()
    assert pack(train()) == tiny_bytes
    assert torch.equal(torch.get_rng_state(), state)
    assert pack(train(seed=1)) != tiny_bytes


def test_test_rows_choose_nothing(tiny_bytes):
    readings, labels = DATA.readings.copy(), DATA.labels.copy()
    readings[SPLIT.test], labels[SPLIT.test] = 1e6, 1
    assert pack(train(replace(DATA, readings=readings, labels=labels))) == tiny_bytes


def test_unlabelled_rows_are_not_taken_for_normal():
    labels = DATA.labels.copy()
    labels[(labels > 0) & (np.arange(len(labels)) % 5 > 0)] = UNLABELLED
    _, student = train(replace(DATA, labels=labels), QUICK)
    assert f1_of(student, DATA, SPLIT.test) > 85


@pytest.mark.parametrize("stage", ["Training the teacher", "Training the student"])
def test_an_interrupted_training_resumes_to_the_same_bytes(stage, tiny_bytes, tmp_path, monkeypatch):
    def interrupt(name, done, total):
        if name == stage and done / total > 0.5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "_CHECKPOINT_SECONDS", -1)
        train(progress=interrupt, checkpoints=tmp_path)
    shares = []
    resumed = train(
        progress=lambda name, done, total: shares.append((name, done / total)), checkpoints=tmp_path
    )
    assert pack(resumed) == tiny_bytes
    assert min(share for name, share in shares if name == stage) > 0.5


def test_checkpoints_that_are_foreign_or_damaged_are_not_used(tiny_bytes, tmp_path):
    train(replace(DATA, readings=DATA.readings[::-1].copy()), checkpoints=tmp_path)
    assert pack(train(checkpoints=tmp_path)) == tiny_bytes
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:200])
    assert pack(train(checkpoints=tmp_path)) == tiny_bytes


@pytest.mark.parametrize("model", ["teacher", "student"])
def test_a_loss_that_is_not_a_number_names_the_cure(model):
    with pytest.raises(DkdcError, match=r"NaN.*`rate`"):
        train(recipe=override(TINY, {model: {"schedule": {"rate": 1e30}}}))


def test_mistakes_are_named_before_training():
    with pytest.raises(DkdcError, match="no device 'cuda:99'"):
        train(device="cuda:99")
    with pytest.raises(DkdcError, match="no curve 'cubic'"):
        train(recipe=override(TINY, {"data": {"curves": ["cubic"]}}))
    with pytest.raises(DkdcError, match="No tag varies"):
        train(replace(DATA, tags=DATA.tags[:2], readings=np.ones((len(DATA), 2), np.float32)))


def test_pruning_goes_as_far_as_validation_allows(trained):
    teacher, _ = trained

    def student(**changes):
        return student_of(
            DATA, SPLIT, teacher, override(QUICK, {"student": {"sparsities": [0.999], **changes}})
        )

    assert f1_of(student(), DATA, SPLIT.test) > 90
    assert student(prune_tolerance=100).pruned == 1
    assert student(sparsities=[0.5, 0.7], prune_tolerance=100).pruned >= 0.6


def test_a_rare_class_among_gaps_is_learnt_by_a_deep_student_and_an_ensemble():
    data = toy_dataset(rows=3000, classes=("normal", "common", "rare"))
    rare = np.flatnonzero(data.labels == 2)
    data.labels[np.setdiff1d(rare, rare[::20])] = UNLABELLED
    data.readings[::37, 2], data.readings[::41, 3] = np.nan, np.inf
    changes = {"student": {"hidden": [12, 8]}, "teacher": {"members": 2}, "loss": {"kind": "kd"}}
    teacher, student = train(data, override(QUICK, changes), shuffled_split(data, 0, 0.2, 0.2))
    assert len(teacher.members) == 2
    assert (
        student.network.invoke(student.encoder.encode(data.readings[rare])).argmax(axis=1) == 2
    ).mean() > 0.6


def test_rewriting_for_int8_changes_no_verdict():
    rng = np.random.default_rng(0)
    first, second, last = untrained((6, 10, 8, 4), rng).layers
    sizes = np.float32([0, *10.0 ** rng.uniform(-1, 2, 9)])
    network = FloatNetwork((FloatLayer(first.weights * sizes[:, None], first.bias), second, last))
    codes = rng.integers(-128, 128, (500, 6), dtype=np.int8)
    rewritten = equalised(without_idle_units(network, Sample(codes)), codes)
    before, after = network.logits(codes), rewritten.logits(codes)
    assert len(rewritten.layers[0].bias) < 10
    np.testing.assert_allclose(after - after[:, :1], before - before[:, :1], atol=0.02)


def test_int8_follows_float_on_unseen_rows_when_most_units_are_idle():
    rng = np.random.default_rng(0)
    first, last = untrained((8, 40, 6), rng).layers
    alive = np.where(np.arange(40) < 12, 5, 1e-5).astype(np.float32)
    network = FloatNetwork(
        (
            FloatLayer(first.weights * alive[:, None], first.bias * alive),
            FloatLayer(last.weights * alive, last.bias),
        )
    )
    seen, unseen = (
        rng.integers(0, 60, (4000, 8), dtype=np.int8),
        rng.integers(-60, 90, (4000, 8), dtype=np.int8),
    )
    judge = SimpleNamespace(codes=seen, f1=lambda logits: 0.0)
    examples, cpu = trainer.Examples(seen, np.zeros(4000, int)), trainer.make_trainer(0, "cpu", silent, None)
    rounded = quantise(network, examples, judge, QUICK, cpu, "int8")
    assert (rounded.invoke(unseen).argmax(axis=1) == network.logits(unseen).argmax(axis=1)).mean() > 0.95
    assert rounded.invoke(rng.choice(np.int8([-128, 127]), (4000, 8))).max(axis=1).min() > -128
