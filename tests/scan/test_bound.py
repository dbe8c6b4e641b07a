"""No scan takes longer than the longest path through its code, and that is within the header's bound."""

from dataclasses import replace

import numpy as np
import pytest
from scan.random_detectors import random_case, random_encoder
from support import require_tool

from dkdc.bench.emulated_detector import EmulatedDetector
from dkdc.cores import CORES
from dkdc.detector.alarm import Alarm, Trigger
from dkdc.detector.compiler.device import device_scan
from dkdc.detector.compiler.front_end import FrontEnd
from dkdc.detector.compiler.longest_path import most_operations
from dkdc.detector.detector import Detector
from dkdc.detector.random_network import random_network
from dkdc.export.c import export_c
from dkdc.export.header import stated_bound
from dkdc.export.memories import NO_WAITS
from dkdc.export.options import ExportOptions
from dkdc.toolchain.compilers import toolchain_for
from dkdc.toolchain.emulator import Program
from dkdc.toolchain.job import Out
from dkdc.toolchain.longest_path import LongestPath
from dkdc.toolchain.stress import climax_rows, stress_recordings


@pytest.mark.parametrize(
    ("seed", "core", "goal", "compiler"),
    [
        (0, "cortex-m0plus", "size", "gcc"),
        (3, "cortex-m0plus", "speed", "gcc"),
        (2, "cortex-m3", "speed", "gcc"),
        (5, "cortex-m4", "size", "zig"),
        (10, "cortex-m4", "speed", "gcc"),
        (14, "cortex-m33", "speed", "zig"),
        (8, "rv32imc", "size", "gcc"),
    ],
)
def test_no_input_exceeds_the_bounds(seed, core, goal, compiler):
    require_tool("riscv64-unknown-elf-gcc" if core == "rv32imc" else "arm-none-eabi-gcc")
    case, options = random_case(seed), ExportOptions(CORES[core], goal, memory=NO_WAITS)
    emulated = EmulatedDetector(case.detector, options, toolchain_for(options.core, compiler))
    stress = stress_recordings(case.detector)
    batches = []
    for log, rows in ((case.log, np.arange(0, 500, 5)), (stress, climax_rows(case.detector, stress))):
        states = emulated.scan(log, rows).states
        any_bits = np.random.default_rng(seed).integers(2**32, size=log.readings[rows].shape, dtype=np.uint32)
        batches += [(states, log.readings[rows]), (states, any_bits.view(np.float32))]
    seen = max(own.cost.work.worst for own in emulated.measure_step(*batches))
    close = emulated.close_bound()
    if core == "rv32imc":
        assert close is None
        assert seen <= emulated.header_bound < 5 * seen
    else:
        assert seen <= close < 2 * seen
        assert close <= emulated.header_bound < 3.5 * close


@pytest.mark.parametrize(
    ("core", "shape"),
    [("generic", (2, 200, 3)), ("cortex-m0plus", (2, 2, 200))],
)
def test_the_bound_holds_for_a_networks_plain_c(core, shape):
    require_tool("arm-none-eabi-gcc")
    encoder = random_encoder(np.random.default_rng(0), 2, one_input_each=True)
    network = random_network(shape)
    classes = tuple(map(str, range(network.outputs)))
    files = export_c(Detector(encoder, network, None, Alarm(), classes), ExportOptions(CORES[core], "size"))
    slowest = CORES["cortex-m0plus" if core == "generic" else core]
    program = Program(
        toolchain_for(slowest, "gcc"), files, ["detector_invoke"], ["-Os", "-DDETECTOR_PORTABLE"]
    )
    codes = np.random.default_rng(0).integers(-128, 128, (8, 2), dtype=np.int8)
    seen = program.measure("detector_invoke", codes, Out(np.int8, network.outputs)).cost.work.worst
    assert seen <= stated_bound(files, "detector") < 8 * seen


def leaves_a_loop(detector: Detector, reading: int) -> int:
    """A reading of 0 leaves each loop early, and only then is the long sum worked out."""
    broke = 1
    for _ in range(3):
        if reading == 0:
            break
        broke = 0
    went_on = 1
    for _ in range(3):
        if reading == 0:
            continue
        went_on = 0
    if broke and went_on:
        return sum(reading * turn for turn in range(1000))
    return 0


def test_the_longest_path_allows_for_a_loop_that_is_left_early():
    detector = random_case(1).detector
    scan = device_scan(detector)
    function = FrontEnd(scan.tables).program({leaves_a_loop: ()}).functions["leaves_a_loop"]
    program = replace(scan.program, functions={"step": function})
    assert most_operations(detector, replace(scan, program=program)) > 1000


LOOPS = b"""
#include <stdint.h>
static const uint8_t counts[3] = {2, 9, 4};
__attribute__((noinline)) static void wait(int turns) { while (turns--) { __asm__ volatile("nop"); } }
void by_table(volatile const int32_t *rare)
{
    for (const volatile uint8_t *count = counts; count < counts + 3; count++) {
        if (rare[count - counts] == 12345) {
            wait(10 * *count);
        }
        wait(*count);
    }
}
void by_input(volatile const int32_t *turns) { wait(*turns); }
"""


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4"])
def test_the_longest_path_is_that_of_the_worst_input(core):
    require_tool("arm-none-eabi-gcc")
    program = Program(
        toolchain_for(CORES[core], "gcc"), {"loops.c": LOOPS}, ["by_table", "by_input"], ["-Os"]
    )
    usual, worst = program.measure("by_table", np.int32([[0] * 3, [12345] * 3])).counts.cycles
    search = LongestPath(CORES[core], program.image, give_up_at=10_000)
    assert 3 * usual < worst == search.cycles("by_table", {"r0": program.image["dkdc_job"]})
    assert search.cycles("by_input", {"r0": program.image["dkdc_job"]}) is None


def test_stress_raises_the_alarm_of_a_student_that_remembers():
    case = random_case(6)
    detector = replace(case.detector, guard=None, network=replace(case.detector.network, smoothing=4))
    highest = int(np.quantile(detector.scanner().scan(case.readings).margin, 0.99))
    detector = replace(detector, alarm=Alarm(Trigger(highest, highest)))
    stress = stress_recordings(detector, case.readings)
    assert detector.encoder.averages
    assert detector.scan(stress).alarm[climax_rows(detector, stress)].any()
