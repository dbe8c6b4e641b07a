import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from support import toy_dataset

import dkdc.pipeline.stages
from dkdc.api.predict import predict
from dkdc.base.worker import Worker
from dkdc.cli import main
from dkdc.run.folder import Run, write_run
from dkdc.scores.parity import Parity

TAGS = ["<script>x</script>", "=SUM(A1)", 'say "hi"', "[red]", "Pump", "Spare", "Bytes", "Mode"]
CLASSES = ("normal", "=cmd<b>")
DATA = toy_dataset(rows=1500, names=TAGS, classes=CLASSES)
QUICK = ("--recipe", "quick", "--f1-budget", "100")


def dkdc_command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def succeed(*arguments):
    result = dkdc_command(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


def frame_of(data):
    frame = pl.DataFrame(data.readings, schema=TAGS, orient="row")
    modes = pl.Series("Mode", data.tags[-1].categories).gather(data.readings[:, -1].astype(int))
    return frame.with_columns(modes, time=data.times, label=pl.Series(data.classes).gather(data.labels))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "checkpoints" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "plant.csv"
    frame_of(DATA).write_csv(path)
    return path


@pytest.fixture(scope="module")
def built(log):
    succeed("build", log, *QUICK, "--out", log.with_name("run"))
    return log.with_name("run")


@pytest.fixture
def earlier(built, tmp_path):
    return shutil.copytree(built, tmp_path / "run")


def test_build_writes_exports_and_a_detector_that_works(built):
    for name in ("report.html", "export/c/detector.h", "export/tflite-micro/model.tflite"):
        assert (built / name).stat().st_size > 0
    result = json.loads(succeed("bench", built, "--json").stdout)
    assert result["f1"] > 90
    assert result["alarms"]["caught"] == result["alarms"]["attacks"] > 0


def test_the_same_inputs_give_the_same_bytes(built, log, tmp_path):
    succeed("build", log, *QUICK, "--out", tmp_path)
    assert contents(tmp_path) == contents(built)


def test_train_then_distill_equals_build(built, log, tmp_path):
    succeed("train", log, "--recipe", "quick", "--out", tmp_path)
    assert "dkdc distill" in dkdc_command("export", tmp_path, "--target", "c").stderr
    succeed("distill", tmp_path)
    assert Run.open(tmp_path).detector.hash == Run.open(built).detector.hash
    assert Run.open(tmp_path).manifest.notes == Run.open(built).manifest.notes


def test_train_leaves_a_finished_run_in_service_until_its_teacher_is_distilled(earlier, built, log):
    succeed("train", log, "--recipe", "quick", "--seed", "1", "--out", earlier)
    assert contents(built).items() <= contents(earlier).items()
    assert "not yet distilled" in succeed("history", earlier).stdout
    succeed("distill", earlier)
    assert Run.open(earlier).manifest.seed == 1
    assert not (earlier / "export").exists()
    listed = succeed("history", earlier).stdout
    assert all(text in listed for text in (Run.open(built).detector.hash, "plant.csv", "export/c"))
    succeed("history", earlier, "--restore", "1")
    assert contents(built).items() <= contents(earlier).items()


@pytest.mark.parametrize("command", ["build", "train"])
def test_the_simulated_plant_does_not_replace_a_real_run(earlier, built, command):
    assert "must not replace the real run" in dkdc_command(command, "--out", earlier).stderr
    assert contents(earlier) == contents(built)


def test_distill_refuses_other_rows(earlier, tmp_path):
    frame_of(DATA).head(1400).write_csv(tmp_path / "other.csv")
    result = dkdc_command("distill", earlier, "--log", tmp_path / "other.csv")
    assert "not the rows that the teacher was trained on" in result.stderr


def test_test_rows_choose_nothing(log, tmp_path):
    hashes = set()
    for seed in (1, 2):
        frame_of(toy_dataset(seed=seed, names=TAGS, classes=CLASSES)).write_csv(tmp_path / "test.csv")
        succeed("train", log, "--test", tmp_path / "test.csv", "--recipe", "quick", "--out", tmp_path / "run")
        succeed("distill", tmp_path / "run")
        hashes.add(Run.open(tmp_path / "run").detector.hash)
    assert len(hashes) == 1


def test_predict_prints_the_reference_verdicts_with_names_as_text(built, tmp_path):
    frame = frame_of(DATA).drop("label").with_row_index()
    frame = frame.with_columns(
        Pump=pl.when(pl.col("index") != 5).then("Pump"),
        Mode=pl.when(pl.col("index") != 9).then("Mode").otherwise(pl.lit("service")),
    )
    frame.select(reversed(frame.columns[1:])).write_csv(tmp_path / "new.csv")
    lines = list(csv.DictReader(io.StringIO(succeed("predict", built, tmp_path / "new.csv").stdout)))
    readings = DATA.readings.copy()
    readings[5, 4], readings[9, 7] = np.nan, -1
    verdicts = Run.open(built).detector.scanner().scan(readings)
    assert [int(line["alarm"]) for line in lines] == verdicts.alarm.tolist()
    assert [line["class"] for line in lines] == [("normal", "'=cmd<b>")[c] for c in verdicts.class_index]
    assert [lines[row]["status"] for row in (0, 5, 9)] == ["ok", "missing", "unseen_category"]
    assert TAGS[0] in {line["blame_1"] for line in lines}
    assert not any(cell.startswith("=") for line in lines for cell in line.values())


def test_predict_gives_a_frame_an_array_and_a_file_the_same_verdicts(built, log):
    from_file = predict(built, log)
    assert from_file.equals(predict(built, frame_of(DATA)))
    assert from_file.drop("time").equals(predict(built, DATA.readings).drop("time"))
    assert np.array_equal(from_file["time"], DATA.times)
    assert set(from_file["class"]) == set(CLASSES)


def test_the_report_keeps_names_as_text_and_needs_no_network(built):
    elements, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((built / "report.html").read_text(encoding="utf-8"))
    assert not any(tag in {"script", "link"} or {"src", "href"} & set(names) for tag, names in elements)
    assert all(name in "".join(texts) for name in (TAGS[0], CLASSES[1], "t-SNE", "it catches 2 of 2 attacks"))


def test_report_writes_the_builds_page_again(earlier, built):
    (earlier / "report.html").unlink()
    succeed("report", earlier)
    assert contents(earlier) == contents(built)


def test_a_log_with_no_attacks_gives_a_guard_that_every_command_takes(log, tmp_path):
    frame_of(DATA).filter(label="normal").write_csv(tmp_path / "normal.csv")
    run = tmp_path / "run"
    assert "the guard alone" in succeed("build", tmp_path / "normal.csv", "--out", run).stderr
    for arguments in (["distill"], ["report"], ["bench"], ["export", "--target", "c"]):
        succeed(*arguments, run)
    assert predict(run, log)["alarm"].to_numpy()[DATA.labels > 0].mean() > 0.5


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (None, [], "bad.csv"),
        (lambda frame: frame.drop("label"), [], "--label"),
        (lambda frame: frame, ["--label", "state"], "no column 'state'"),
        (lambda frame: frame.with_columns(label=pl.lit("attack")), [], "normal"),
        (lambda frame: frame.head(20), [], "longer log"),
        (lambda frame: frame, ["--test", "bad.csv"], "both a training log and a test log"),
        (lambda frame: frame, ["--recipe", "wild.toml"], "NaN"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_the_earlier_run(
    earlier, built, tmp_path, monkeypatch, make, options, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wild.toml").write_text("[probe]\nsteps = 5\n[teacher.schedule]\nrate = 1e30\n")
    if make:
        make(frame_of(DATA)).write_csv("bad.csv")
    result = dkdc_command("build", "bad.csv", *options, "--out", earlier)
    assert result.exit_code == 1
    assert message in result.stderr
    assert contents(earlier) == contents(built)


def test_reading_options_with_no_log_do_not_build_the_simulated_plant(tmp_path):
    assert "no log" in dkdc_command("build", "--label", "plant.csv", "--out", tmp_path).stderr


def test_a_second_process_changes_no_file(built, log, tmp_path, monkeypatch):
    start, answers = Worker.start, []

    def leave_to_the_worker(worker, job):
        result = start(worker, job)
        pid = start(worker, os.getpid)
        worker.wait()
        answers.append(pid())
        return result

    monkeypatch.setattr(dkdc.pipeline.stages, "is_worth_a_worker", lambda _: True)
    monkeypatch.setattr(Worker, "start", leave_to_the_worker)
    succeed("build", log, *QUICK, "--out", tmp_path / "run")
    assert len(answers) >= 7
    assert os.getpid() not in answers  # the worker outlived every job
    assert contents(tmp_path / "run") == contents(built)


def test_ctrl_c_leaves_the_earlier_run(earlier, built, log):
    command = [sys.executable, "-m", "dkdc", "build", log, "--out", earlier]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("Training" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 130
    assert "Interrupted" in said
    assert "Traceback" not in said
    assert contents(earlier) == contents(built)


def test_build_fails_when_int8_loses_too_much(earlier, built, log, monkeypatch):
    monkeypatch.setattr(dkdc.pipeline.stages, "Parity", lambda _, __, budget: Parity(99.0, 90.0, budget))
    result = dkdc_command("build", log, "--recipe", "quick", "--seed", "1", "--out", earlier)
    assert all(text in result.stderr for text in ("90.00", "99.00", "--f1-budget 9"))
    assert contents(earlier) == contents(built)


def test_export_fails_when_int8_loses_too_much_unless_told(built, tmp_path):
    run = Run.open(built)
    write_run(tmp_path, replace(run.manifest, parity=Parity(99.0, 97.5, 1.0)), {"detector": run.detector})
    assert "--f1-budget 1.5" in dkdc_command("export", tmp_path, "--target", "c").stderr
    succeed("export", tmp_path, "--target", "c", "--f1-budget", "1.5")


@pytest.mark.parametrize("words", ["--help", "export RUN --target tflite-micro --out OUT", "predict RUN LOG"])
def test_light_commands_do_not_import_the_training_libraries(built, log, tmp_path, words):
    arguments = [{"RUN": built, "LOG": log, "OUT": tmp_path}.get(word, word) for word in words.split()]
    command = [sys.executable, "-X", "importtime", "-m", "dkdc", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported
    assert not imported & {"torch", "sklearn", "scipy"}


def test_a_named_memory_reaches_the_export_the_figures_and_the_report(tmp_path):
    frame_of(DATA).filter(pl.col("label") == "normal").write_csv(tmp_path / "normal.csv")
    run = tmp_path / "run"
    succeed("build", tmp_path / "normal.csv", *QUICK, "--allow-noisy", "--memory=rp2040", "--out", run)
    result = Run.open(run).bench
    assert (result.memory, [core.core for core in result.cores]) == ("rp2040", ["cortex-m0plus"])
    for name, words in (("named", ["--memory=rp2040"]), ("default", [])):
        succeed("export", run, "--target=c", "--core=cortex-m0plus", "--out", tmp_path / name, *words)
    scan = (run / "export/c/detector_scan.c").read_bytes()
    assert scan == (tmp_path / "named/detector_scan.c").read_bytes()
    assert scan != (tmp_path / "default/detector_scan.c").read_bytes()
    assert "the waits of rp2040," in (run / "report.html").read_text("utf-8")
    succeed("report", run, "--memory=stm32f407")
    assert "the waits of stm32f407" in (run / "report.html").read_text("utf-8")
