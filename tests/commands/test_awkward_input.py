import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import toy_dataset, toy_detector

import dkdc
from dkdc.base.progress import silent
from dkdc.encoding import fit_encoder
from dkdc.gateway.predict import named
from dkdc.pipeline.training_data import training_data
from dkdc.run.folder import write_run
from dkdc.run.manifest import Manifest

DATA = toy_dataset(tags=4, rows=900, classes=("normal",))
READINGS = pl.DataFrame(DATA.readings, schema=[tag.name for tag in DATA.tags], orient="row")
FRAME = READINGS.with_columns(time=DATA.times, label=pl.lit("normal"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    detector = toy_detector(DATA, hidden=None)
    return write_run(tmp_path_factory.mktemp("run"), Manifest(period_seconds=1.0), {"detector": detector})


def prepared(logs, test=None, **reading):
    return training_data(logs, test, dkdc.ReadOptions(**reading), dkdc.load_recipe("quick"), 0, silent)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"false_alarms": np.nan}, "false alarms"),
        ({"false_alarms": 0}, "false alarms"),
        ({"false_alarms": np.inf}, "false alarms"),
        ({"f1_budget": np.nan}, "F1 budget"),
        ({"f1_budget": np.inf}, "F1 budget"),
        ({"seed": 1.5}, "seed"),
        ({"optimize": "small"}, "speed or size"),
        ({"out": "file/run"}, "Cannot write in"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_work(tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(dkdc.DkdcError, match=message):
        dkdc.build(FRAME, progress=lambda *_: pytest.fail("work began"), **settings)


def test_numpy_numbers_serve_as_settings(tmp_path):
    dkdc.build(FRAME, seed=np.int64(3), false_alarms=np.float32(2), out=tmp_path)
    manifest = dkdc.Run.open(tmp_path).manifest
    assert (manifest.seed, manifest.false_alarms) == (3, 2)


def test_names_outside_the_consoles_and_the_file_systems_letters_stop_nothing(tmp_path):
    log = tmp_path / "Füllung 1.csv"
    FRAME.rename({"T0": "温度"}).write_csv(log)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}

    def output(*arguments):
        command, settings = [sys.executable, "-m", "dkdc", *arguments], {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run(command, env=ascii_only | settings, capture_output=True, check=True).stdout

    assert rb"\u6e29\u5ea6" in output("inspect", log)
    output("train", log, "--out", tmp_path / "run")
    assert dkdc.Run.open(tmp_path / "run").manifest.logs[0].path == str(log)


def test_overlapping_exports_give_each_row_once():
    data = prepared([FRAME[:600], FRAME[400:]])
    assert np.array_equal(data.log.readings, DATA.readings)
    assert "Left out 200 rows" in data.manifest.notes[0]


def test_a_copy_of_a_file_with_no_times_is_left_out():
    untimed = FRAME.drop("time")
    assert np.array_equal(prepared([untimed[:500], untimed[500:], untimed[:500]]).log.readings, DATA.readings)


def test_test_rows_that_were_trained_on_are_not_scored():
    assert np.array_equal(prepared(FRAME[:600], FRAME[400:]).test.readings, DATA.readings[600:])


def test_recordings_that_only_share_their_times_are_all_kept():
    assert len(prepared([FRAME, FRAME.with_columns(pl.col("T0") * 2)]).log) == 1800


def test_a_test_log_at_another_period_is_thinned_or_refused():
    assert np.array_equal(prepared(FRAME[:600:5], FRAME[600:896]).test.readings, DATA.readings[600:896:5])
    with pytest.raises(dkdc.DkdcError, match="a row every 5 s"):
        prepared(FRAME[:600], FRAME[600::5])


@pytest.mark.parametrize("judge", [dkdc.predict, dkdc.score])
def test_no_verdict_is_given_at_a_far_slower_period(run, judge):
    for slow in (FRAME[::5], replace(DATA, times=DATA.times[0] + 5 * (DATA.times - DATA.times[0]))):
        with pytest.raises(dkdc.DkdcError, match="every 5 s, but the detector is for one every 1 s"):
            judge(run, slow)


def test_a_code_that_training_never_held_alarms_and_is_explained(run):
    log = FRAME.with_columns(
        pl.when(pl.int_range(900).is_between(500, 520)).then(-9999).otherwise("T1").alias("T1")
    )
    with pytest.warns(UserWarning, match=r"'T1' reads -9999.*dkdc accept"):
        verdicts = dkdc.predict(run, log)[501:521]
    assert verdicts["alarm"].min() == 1 and verdicts["status"].str.contains("out_of_range").all()
    with pytest.warns(UserWarning, match="reads -9999"):
        dkdc.score(run, log)


def test_a_tag_that_training_never_read_is_named():
    assert "no reading of 'T1'" in prepared(FRAME.with_columns(T1=3e38)).manifest.notes[0]


def test_a_historians_code_for_no_reading_costs_a_tag_no_resolution():
    clean = replace(DATA, readings=np.random.default_rng(0).uniform(0, 800, (900, 4)).astype(np.float32))
    coded = replace(clean, readings=clean.readings.copy())
    coded.readings[::50] = -9999
    before, after = (fit_encoder(data, np.arange(900)) for data in (clean, coded))
    assert np.array_equal(after.scales.exponents, before.scales.exponents)
    assert toy_detector(coded, hidden=None).scan(coded).status[:2].tolist() == [dkdc.Status.MISSING, 0]


@pytest.mark.parametrize(
    ("log", "doubts"),
    [
        (FRAME, []),
        (
            FRAME.with_columns(time=DATA.times[0] + np.arange(900) * np.timedelta64(1400, "ms")),
            ["a row every 1.4 s"],
        ),
        (FRAME.with_columns(T1=pl.lit("see sheet 2")), ["no reading of 'T1'"]),
    ],
)
def test_predict_says_what_makes_its_verdicts_doubtful(run, log, doubts):
    notes = []
    assert sum(map(len, dkdc.predict_batches(run, log, notify=notes.append))) == len(log)
    assert all(doubt in note for doubt, note in zip(doubts, notes, strict=True))


def test_predict_gives_a_verdict_for_every_row_in_memory(run):
    lost = np.zeros(DATA.readings.shape, bool)
    lost[100:110] = True
    masked = np.ma.masked_array(DATA.readings, lost)
    nulls = pl.DataFrame(masked.filled(np.nan), schema=READINGS.columns, orient="row").fill_nan(None)
    for log in (masked, nulls, dkdc.Rows(masked.filled(np.nan).tolist())):
        assert np.array_equal(dkdc.predict(run, log)["status"].str.contains("missing"), lost[:, 0])


def test_a_pandas_frame_may_keep_the_column_that_is_its_index():
    frame = pd.DataFrame(FRAME.rename({"time": "timestamp"}).to_dict(as_series=False))
    assert dkdc.read_logs(frame.set_index("timestamp", drop=False)).period_seconds == 1


def test_reading_options_take_a_lone_value():
    assert dkdc.ReadOptions(ignore="T1", normal=1) == dkdc.ReadOptions(ignore=("T1",), normal="1")
    with pytest.raises(dkdc.DkdcError, match="point, comma"):
        dkdc.ReadOptions(decimal=",")


def test_an_attack_must_lie_in_the_log_or_in_the_test_log():
    log, test = FRAME[:600].drop("label"), FRAME[600:].drop("label")
    data = prepared(log, test, attacks=("2024-01-01T00:11:00/2024-01-01T00:11:09",))
    assert (data.log.labels.sum(), data.test.labels.sum(), data.manifest.notes) == (0, 10, ())
    with pytest.raises(dkdc.DkdcError, match="matches no unlabelled row"):
        prepared(log, test, attacks=("2023-01-01T00:11:00/2023-01-01T00:11:09",))


def test_a_pattern_for_tags_leaves_the_time_alone():
    data = dkdc.read_logs(FRAME.rename({"T0": "Flow"}), dkdc.ReadOptions(ignore=("T*",)))
    assert ([tag.name for tag in data.tags], data.period_seconds) == (["Flow"], 1)


@pytest.mark.parametrize(("path", "message"), [("", "is empty"), ("~old.csv", "does not exist")])
def test_an_odd_path_is_refused(path, message):
    with pytest.raises(dkdc.DkdcError, match=message):
        dkdc.read_logs(path)


@pytest.mark.parametrize("lengths", [[], [1], [70_000], [1, 32_767, 32_769, 40_000], [3] * 400])
def test_a_column_of_verdicts_is_right_whatever_its_runs(lengths):
    names = [None, "known", "a name too long to lie within its view"]
    indices = np.repeat(np.arange(len(lengths)) % 3, np.array(lengths, int))
    assert named(names, indices).to_list() == [names[index] for index in indices]
