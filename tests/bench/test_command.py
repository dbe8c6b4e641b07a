import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from support import require_tool, toy_dataset, toy_detector

from dkdc.api.bench import benchmark
from dkdc.base.archive import pack, unpack
from dkdc.bench import emulated_detector, measure
from dkdc.bench.limits import Limits, failures
from dkdc.bench.measure import bench_detector
from dkdc.bench.options import BenchOptions
from dkdc.bench.tables import Table, markdown
from dkdc.bench.workload import sample
from dkdc.cli import main
from dkdc.cli.bench_options import print_tables
from dkdc.cores import CORES
from dkdc.detector.alarm import Alarm, Trigger
from dkdc.detector.encoder import Average, Trait
from dkdc.detector.random_network import random_network
from dkdc.detector.scanner import student_margins
from dkdc.firmware.replay import Replay
from dkdc.records.bench_result import BenchResult
from dkdc.run.folder import write_run
from dkdc.run.manifest import Manifest
from dkdc.scores.metrics import score
from dkdc.toolchain.stress import random_readings

DATA = toy_dataset()
NO_CORE = BenchOptions(cores=())


@pytest.fixture(scope="module")
def detector():
    return toy_detector(DATA)


@pytest.fixture
def run(tmp_path, detector):
    records = {"detector": detector, "test_rows": DATA, "float_classes": DATA.labels}
    return str(write_run(tmp_path / "run", Manifest(), records).path)


def dkdc(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_the_interpreters_are_scored_with_the_students_memory(detector):
    require_tool("arm-none-eabi-gcc")
    encoder = replace(detector.encoder, averages=(Average(0, Trait.RECENT, 2), Average(1, Trait.JITTER, 2)))
    network = replace(random_network((encoder.inputs, 8, 2), 1), smoothing=2)
    remembering = replace(detector, encoder=encoder, network=network, guard=None, alarm=Alarm())
    assert 0 < remembering.scan(DATA).class_index.mean() < 1
    reference, _, *exact = bench_detector(
        remembering, DATA, options=BenchOptions(cores=("cortex-m4",))
    ).targets
    assert exact and all(target.scores == reference.scores for target in exact)
    assert not any(target.differing_rows for target in exact)


def test_every_core_agrees_with_the_reference(detector):
    for tool in ("arm-none-eabi-gcc", "riscv64-unknown-elf-gcc", "qemu-system-arm"):
        require_tool(tool)
    result = bench_detector(detector, DATA, options=BenchOptions(cores=("all",), clock_mhz=10))
    assert [core.core for core in result.cores] == list(CORES)
    exact = [target for target in result.targets if target.bit_exact]
    assert len(exact) >= len(CORES)
    assert {(target.differing_rows, target.scores) for target in exact} == {(0, result.reference.scores)}
    assert result.reference.scores == score(DATA.labels, detector.scan(DATA).class_index, DATA.classes)
    for core in result.cores:
        assert core.invoke.work.mean < core.step.work.mean <= core.step.work.worst
        assert core.invoke.flash < core.step.flash and core.step.static_ram > 0
        assert (core.step.cycles is None) == (core.core in {"cortex-m55", "rv32imc"})
        if core.step.cycles:
            assert core.step.microseconds.worst == pytest.approx(core.step.cycles.worst / 10)
            assert sum(core.profile.values()) == pytest.approx(core.step.cycles.mean, abs=1)
    assert unpack(pack(result), BenchResult) == result


def test_a_named_memory_brings_its_core_its_clock_and_its_waits(run):
    plain, warm, cold = (
        json.loads(dkdc("bench", run, "--json", *words).stdout)
        for words in (["--core=cortex-m0plus"], ["--memory=rp2040"], ["--memory=rp2040-cold"])
    )
    assert (cold["memory"], cold["clock_mhz"], cold["cores"][0]["core"]) == (
        "rp2040-cold",
        125,
        "cortex-m0plus",
    )
    assert (plain["memory"], plain["clock_mhz"]) == (None, 64)
    default, cached, missed = (report["cores"][0]["invoke"] for report in (plain, warm, cold))
    # With no memory named, the code is that for the slowest. Cold, each byte that is read waits 7 cycles.
    assert (default["instructions"], default["flash"]) == (missed["instructions"], missed["flash"])
    waited = missed["cycles"]["mean"] - default["cycles"]["mean"]
    assert waited == pytest.approx(7 * default["flash"], rel=0.15)
    assert cached["instructions"]["mean"] < default["instructions"]["mean"]
    assert "the waits of rp2040" in dkdc("bench", run, "--memory=rp2040").stdout


def test_compare_says_which_waits_it_counted(run):
    assert "the waits of rp2040" in dkdc("compare", run, run, "--memory=rp2040", "--rows=8").stdout


def test_state_carries_from_one_batch_to_the_next(detector, monkeypatch):
    whole = bench_detector(detector, DATA)
    monkeypatch.setattr(emulated_detector, "rows_a_second", lambda _: 37)
    assert bench_detector(detector, DATA) == whole


@pytest.mark.parametrize("guarded", [False, True])
def test_the_worst_scan_covers_an_alarm_that_the_test_rows_never_raise(detector, guarded):
    margins = student_margins(detector.network, detector.encoder.encode(DATA.readings))
    patient = Trigger(int(np.median(margins)), int(np.median(margins)), on_delay=4)
    alarm = Alarm(patient, replace(detector.alarm.new, on_delay=4))
    delayed = replace(detector, guard=detector.guard if guarded else None, alarm=alarm)
    brief = replace(DATA, starts=tuple(range(0, len(DATA), 4)))
    assert delayed.scan(DATA).alarm.any() and not delayed.scan(brief).alarm.any()
    quiet, alarming = (bench_detector(delayed, rows).cores[0].step for rows in (brief, DATA))
    assert quiet.cycles.worst >= 0.95 * alarming.cycles.worst
    assert quiet.stack == alarming.stack


def test_json_and_limits(run):
    report = json.loads(dkdc("bench", run, "--json").stdout)
    assert report["targets"][0]["name"] == "float model" and report["targets"][0]["scores"]["f1"] == 100
    assert report["alarms"]["attacks"] == 6 and report["failures"] == []
    step = report["cores"][0]["step"]
    limits = {
        "--min-f1": report["f1"],
        "--max-cycles": step["cycles"]["worst"],
        "--max-flash": step["flash"],
        "--max-ram": step["static_ram"] + step["stack"],
    }
    met = dkdc("bench", run, *(f"{name}={limit}" for name, limit in limits.items()))
    assert met.exit_code == 0 and "estimates" in met.stdout and f"{step['flash']:,}" in met.stdout
    tighter = (f"{name}={limit + (0.01 if name == '--min-f1' else -1)}" for name, limit in limits.items())
    broken = dkdc("bench", run, "--json", *tighter)
    assert broken.exit_code == 1 and len(json.loads(broken.stdout)["failures"]) == 4


def test_a_limit_on_the_bound_gets_the_close_one_however_long_the_search(run, monkeypatch):
    monkeypatch.setattr(emulated_detector, "_MOST_CYCLES_TO_SEARCH", 0)
    soft = dkdc("bench", run, "--rows=8", "--json", "--max-cycles=1000000")
    header = json.loads(soft.stdout)["cores"][0]["bound"]
    assert "--max-bound" not in soft.stderr
    hard = dkdc("bench", run, "--rows=8", "--json", "--max-bound=1")
    core = json.loads(hard.stdout)["cores"][0]
    assert core["step"]["cycles"]["worst"] < core["bound"] < header
    assert hard.exit_code == 1 and f"may take {core['bound']:,} estimated cycles" in hard.stderr

    result = benchmark(run, BenchOptions(rows=8, close_bound=True))
    assert failures(result, Limits(max_bound=core["bound"])) == []
    assert "cannot be checked" in failures(replace(result, memory="rp2040"), Limits(max_bound=10**9))[0]
    seen = dkdc("bench", run, "--rows=8", f"--max-cycles={core['bound'] - 1}")
    assert seen.exit_code == 0 and "--max-bound" in seen.stderr


@pytest.mark.parametrize("function", ["detector_encode", "detector_invoke", "detector_step"])
def test_one_wrong_byte_fails_the_bench(run, monkeypatch, function):
    signature, call, spoil = {
        "detector_encode": ("const float *a, int8_t *b", "a, b", "b[0] ^= 1"),
        "detector_invoke": ("const int8_t *a, int8_t *b", "a, b", "b[1] ^= 1"),
        "detector_step": (
            "detector_state *a, const float *b, detector_verdict *c",
            "a, b, c",
            "c->blame[2] ^= 1",
        ),
    }[function]
    export_c = emulated_detector.export_c

    def spoilt(detector, options):
        files = export_c(detector, options)
        name = next(
            name for name in files if name.endswith(".c") and f"void {function}(".encode() in files[name]
        )
        wrapper = f"\n#undef {function}\nvoid {function}({signature}) {{ sound({call}); {spoil}; }}\n"
        return files | {name: f"#define {function} sound\n".encode() + files[name] + wrapper.encode()}

    monkeypatch.setattr(emulated_detector, "export_c", spoilt)
    outcome = dkdc("bench", run, "--markdown")
    assert outcome.exit_code == 1
    assert "cortex-m4, emulated differs from the reference on 600 of 600 rows" in outcome.stderr
    part = {"detector_encode": "codes", "detector_invoke": "logits", "detector_step": "verdicts"}[function]
    assert part in outcome.stderr


def test_a_sample_is_compared_with_the_reference_on_the_same_rows(detector):
    result = bench_detector(detector, DATA, options=BenchOptions(rows=170))
    reference, *others = (target for target in result.targets if target.rows == 170)
    assert result.reference.rows == 600 and reference.name == result.reference.name
    assert others and all((other.scores, other.differing_rows) == (reference.scores, 0) for other in others)


@pytest.mark.parametrize("rows", [1, 49, 50, 333, 599])
def test_a_sample_spreads_over_the_log_and_repeats_no_row(rows):
    times = sample(DATA, rows).times
    assert len(np.unique(times)) == len(times) == rows
    assert rows == 1 or (times[0], times[-1]) == (DATA.times[0], DATA.times[-1])


def test_a_guard_alone_is_scored_by_its_alarms():
    result = bench_detector(toy_detector(DATA, hidden=None), DATA, options=BenchOptions(peers=True))
    assert result.scored == "alarms" and result.f1 == pytest.approx(result.alarms.f1) and result.f1 > 0
    assert [target.differing_rows for target in result.targets] == [None, 0]
    assert result.cores[0].invoke is None and result.cores[0].step.cycles.mean > 0


def test_with_no_test_rows_there_is_parity_but_no_f1(tmp_path, detector):
    assert np.ptp(detector.encoder.encode(random_readings(detector).readings)[:, 0].astype(int)) > 200
    write_run(tmp_path, Manifest(), {"detector": detector})
    outcome = dkdc("bench", str(tmp_path), "--json", "--min-f1", "0")
    report = json.loads(outcome.stdout)
    assert (report["data"], report["f1"], report["alarms"]) == ("random readings", None, None)
    assert report["targets"][-1]["differing_rows"] == 0
    assert outcome.exit_code == 1 and "cannot be checked" in outcome.stderr


def test_an_attack_that_a_two_class_student_never_saw_is_still_an_attack(detector):
    renamed = replace(DATA, labels=DATA.labels * np.int16(2), classes=(*DATA.classes, "new"))
    assert (
        bench_detector(detector, renamed, options=NO_CORE).f1
        == bench_detector(detector, DATA, options=NO_CORE).f1
    )


def test_missing_tflite_micro_is_said(detector, monkeypatch):
    monkeypatch.setattr(measure, "has_tflite_micro", lambda: False)
    result = bench_detector(detector, DATA, options=NO_CORE)
    assert [target.name for target in result.targets] == ["int8 reference", "LiteRT"]
    assert "TFLite Micro was not run" in result.notes[0]


@pytest.mark.parametrize(("seed", "same_rows"), [(0, True), (1, False)])
def test_compare_judges_scores_only_on_the_same_rows(run, tmp_path, seed, same_rows):
    records = {"detector": toy_detector(DATA, hidden=(64,)), "test_rows": toy_dataset(seed=seed)}
    wider = str(write_run(tmp_path / "wider", Manifest(), records).path)
    report = json.loads(dkdc("compare", run, wider, "--json").stdout)
    judgements = {change["name"]: change["judgement"] for change in report["changes"]}
    assert report["same_rows"] == same_rows == (judgements["alarm F1"] is not None)
    assert (
        judgements["cortex-m4: bytes of flash"] == judgements["cortex-m4: mean estimated cycles"] == "worse"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--clock", "0"], "positive number"),
        (["--clock", "nan"], "positive number"),
        (["--rows", "0"], "from 1 up"),
        (["--log", "x.csv"], "goes with --port"),
        (["--port", "loop://", "--min-f1", "90"], "With --port, only"),
    ],
)
def test_mistakes_get_one_message(run, words, message):
    outcome = dkdc("bench", run, *words)
    assert outcome.exit_code != 0 and message in outcome.stderr and not outcome.stdout


@pytest.mark.parametrize(("differing", "limit", "failures"), [(0, 400, 0), (0, 399, 1), (2, 399, 2)])
def test_a_boards_answers_set_the_exit_status(run, monkeypatch, differing, limit, failures):
    answers = Replay(
        "b",
        clock_hz=8_000_000,
        rows=5,
        alarms=3,
        standing=1,
        differing=differing,
        mean_cycles=200,
        worst_cycles=400,
    )
    monkeypatch.setattr("dkdc.api.replay.replay", lambda *_, **__: answers)
    outcome = dkdc("bench", run, "--port", "loop://", f"--max-cycles={limit}", "--markdown")
    assert f"| b | 5 | 3 | 1 | {differing} | 200 | 400 | 25.0 |" in outcome.stdout
    assert (outcome.exit_code, len(outcome.stderr.splitlines())) == (min(failures, 1), failures)


def test_no_printed_line_is_padded(capsys):
    print_tables(
        [Table("Rules", ("Id", "Rule"), [("1", "short"), ("2", "long " * 30 + "end")], text_columns=2)]
    )
    lines = capsys.readouterr().out.splitlines()
    assert "short" in lines[3] and all(line == line.rstrip() for line in lines)


def test_markdown_keeps_text_as_text():
    text = markdown([Table("T", ("a", "b"), [("x|y\n<b>", "1")])])
    assert text.splitlines()[2:] == ["| a | b |", "| --- | ---: |", r"| x\|y \<b\> | 1 |"]
