"""The plain Python is the specification. The host's fast path and the C must equal it on random detectors."""

import io
import subprocess
from dataclasses import fields
from functools import cache

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from scan.random_detectors import SEEDS, random_case
from support import require_tool

from dkdc.bench.emulated_detector import EmulatedDetector
from dkdc.cores import CORES
from dkdc.detector.alarm import Reason
from dkdc.detector.encoder import Status
from dkdc.detector.scan import findings
from dkdc.detector.scan.language import new
from dkdc.detector.scan.rows import explain
from dkdc.detector.scan.step import State, init, skip, step
from dkdc.detector.scan.verdict import Verdict
from dkdc.detector.verdicts import DEVICE_SLOTS
from dkdc.export.c import export_c
from dkdc.export.common import scan_sources
from dkdc.export.memories import NO_WAITS
from dkdc.export.options import ExportOptions
from dkdc.export.scan_c import PrintedScan
from dkdc.toolchain.compilers import toolchain_for
from dkdc.toolchain.verdict_fields import FIELDS, scan_harness

GOALS = ("speed", "size")
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
MAIN = b"""
#include <stdio.h>
#include "whole_scan.c"
int main(void)
{
    detector_state state;
    row_flags flags;
    float readings[DETECTOR_TAGS];
    uint16_t fields[FIELDS + sizeof state];
    memset(&state, 0xA5, sizeof state);
    while (fread(&flags, sizeof flags, 1, stdin) == 1 && fread(readings, sizeof readings, 1, stdin) == 1) {
        bench_scan(&state, &flags, readings, fields);
        fwrite(fields, 2, FIELDS, stdout);
    }
    return detector_self_test();
}
"""


@cache
def specified(seed):
    """Each of the verdict's fields, and each check's score, from the scan run as plain Python."""
    case = random_case(seed)
    detector, verdicts = case.detector, []
    scores = np.zeros((len(case.readings), detector.guard.checks if detector.guard else 0), int)
    state = new(State, detector)
    init(detector, state)
    with pytest.MonkeyPatch.context() as patch:
        for readings, after_gap, row in zip(case.readings, case.after_gap, scores, strict=True):
            patch.setattr(findings, "report_score", row.__setitem__)
            if after_gap:
                skip(detector, state)
            verdicts.append(new(Verdict, None))
            step(detector, state, readings, verdicts[-1])
            explain(detector, state.cause, verdicts[-1])
    return {f.name: np.array([getattr(own, f.name) for own in verdicts]) for f in fields(Verdict)}, scores


def device_fields(seed):
    return np.column_stack([specified(seed)[0][name] for name in DEVICE_SLOTS])


def test_the_sweep_reaches_every_outcome():
    verdicts = [specified(seed)[0] for seed in SEEDS]
    assert set(np.concatenate([own["reason"] for own in verdicts])) == set(Reason)
    statuses = np.concatenate([own["status"] for own in verdicts])
    assert Status(int(np.bitwise_or.reduce(statuses))) == ~Status.MAINTENANCE  # which has tests of its own
    assert np.mean([own["alarm"].any() and not own["alarm"].all() for own in verdicts]) > 0.8
    peaks = np.concatenate([specified(seed)[1].max(axis=0) for seed in SEEDS])
    assert (peaks > 0).mean() > 0.4


@pytest.mark.parametrize("seed", SEEDS)
def test_the_hosts_fast_path(seed):
    case, (expected, scores) = random_case(seed), specified(seed)
    verdicts = case.detector.scanner().scan(case.readings, case.after_gap)
    for name, values in expected.items():
        np.testing.assert_array_equal(getattr(verdicts, name), values, name)
    used = case.detector.scanner()
    used.scan(case.readings[::-1])
    used.restart()
    np.testing.assert_array_equal(used.scan(case.readings, case.after_gap).margin, expected["margin"])
    np.testing.assert_array_equal(case.detector.scanner().check_scores(case.readings, case.after_gap), scores)
    chosen = np.arange(len(scores)) % 7 == 3
    peaks = case.detector.scanner().peak_scores(case.readings, case.after_gap, chosen)
    np.testing.assert_array_equal(peaks, scores[chosen].max(axis=0))


@pytest.mark.parametrize("seed", SEEDS)
def test_c_under_sanitisers_and_strict_warnings(seed, tmp_path):
    case, goal = random_case(seed), GOALS[seed // 2 % 2]
    files = export_c(case.detector, ExportOptions(optimize=goal))
    for name, text in (files | scan_harness() | {"main.c": MAIN}).items():
        (tmp_path / name).write_bytes(text)
    flags = [*STRICT, "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-o", "scan"]
    sources = ["main.c", *(name for name in files if name.endswith(".c"))]
    subprocess.run([require_tool("gcc"), *flags, *sources], cwd=tmp_path, check=True)
    printed = ["detector_encoder.c", "detector_scan.c"]
    subprocess.run([require_tool("clang"), *STRICT, "-fsyntax-only", *printed], cwd=tmp_path, check=True)
    rows = (
        bytes([number == 0, 0, int(after_gap)]) + readings.tobytes()
        for number, (readings, after_gap) in enumerate(zip(case.readings, case.after_gap, strict=True))
    )
    done = subprocess.run([tmp_path / "scan"], input=b"".join(rows), stdout=subprocess.PIPE, check=True)
    found = np.frombuffer(done.stdout, np.uint16).reshape(-1, FIELDS)
    np.testing.assert_array_equal(found, device_fields(seed))


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("core", CORES)
def test_c_on_each_core(core, goal):
    """Each pair of a core and a goal has a detector of its own."""
    require_tool("riscv64-unknown-elf-gcc" if core == "rv32imc" else "arm-none-eabi-gcc")
    if core == "cortex-m55":
        require_tool("qemu-system-arm")
    seed = 2 * list(CORES).index(core) + GOALS.index(goal)
    case, options = random_case(seed), ExportOptions(CORES[core], goal, memory=NO_WAITS)
    emulated = EmulatedDetector(case.detector, options, toolchain_for(options.core, "gcc"))
    np.testing.assert_array_equal(emulated.scan(case.log).fields, device_fields(seed))


def flash_taken(detector, options, compiler, level):
    files = scan_sources(detector, options)
    del files["detector_names.c"]
    objects = toolchain_for(options.core, compiler).compile(files, [level]).values()
    sections = (section for built in objects for section in ELFFile(io.BytesIO(built)).iter_sections())
    return sum(own.data_size for own in sections if own.name.startswith((".text", ".rodata", ".srodata")))


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize(("core", "seed"), [("cortex-m0plus", 5), ("cortex-m4", 2), ("rv32imc", 6)])
def test_the_flash_bound_holds_and_is_near(core, seed, goal):
    require_tool("riscv64-unknown-elf-gcc" if core == "rv32imc" else "arm-none-eabi-gcc")
    detector, options = random_case(seed).detector, ExportOptions(CORES[core], goal, memory=NO_WAITS)
    bound = PrintedScan(detector, options).flash_bound()
    for level in ("-O2", "-Os"):
        assert bound / 3 < flash_taken(detector, options, "gcc", level) <= bound
    assert flash_taken(detector, options, "zig", "-O2") <= bound
