"""The short cuts that only code for speed takes must change no level, code or verdict."""

from dataclasses import replace
from functools import cache
from importlib import resources

import numpy as np
import pytest
from support import require_tool

from dkdc.cores import CORES
from dkdc.data.dataset import Tag
from dkdc.detector.alarm import Alarm
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import IDENTITY_TABLE, Curves, Encoder, Scales
from dkdc.detector.guard import Guard, Relation, Term
from dkdc.detector.random_network import random_network
from dkdc.detector.scan.levels import STRAYED
from dkdc.detector.scan.one_pass import read_in_one_pass
from dkdc.detector.scan.quick_levels import LOW_CENTRE, read_and_screen
from dkdc.export.common import scan_sources
from dkdc.export.memories import NO_WAITS
from dkdc.export.options import ExportOptions
from dkdc.toolchain.compilers import toolchain_for
from dkdc.toolchain.emulator import Program
from dkdc.toolchain.job import Out

# Kind, centre, and the bands of its ranges.
TAGS = [
    ("positive", 0, [(0, 0)]),
    ("positive", 200, [(-700, 90)]),
    ("positive", 1435, [(-1257, 1064), (-2000, 301)]),
    ("positive", 4341, []),
    ("positive", LOW_CENTRE, [(-9001, 20_003)]),
    ("positive", LOW_CENTRE + 1, [(-3, 255)]),
    ("positive", -50, [(-100, 700)]),
    ("signed", 30, [(-5001, 77)]),
    ("logarithmic", 900, [(-400, 400)]),
    ("category", 0, [(0, 1)]),
]
UNUSED_INPUTS = [1, 7]


@cache
def detector():
    kinds, centres = (np.array([own[place] for own in TAGS]) for place in range(2))
    tags = tuple(
        Tag(f"T{tag}", ("a", "b", "c") * (kind == "category")) for tag, (kind, *_) in enumerate(TAGS)
    )
    exponents = np.where(kinds == "category", 0, -7).astype(np.int32)
    scales = Scales(exponents, centres.astype(np.int32), kinds == "logarithmic", kinds == "signed")
    ones = np.ones(len(tags), np.int32)
    encoder = Encoder(tags, scales, Curves(3 * ones, 40 * ones, 2 * ones, IDENTITY_TABLE))
    relations = tuple(
        Relation((Term(tag, False, 1, 255),), 0, 0, *band) for tag, own in enumerate(TAGS) for band in own[2]
    )
    network = random_network((encoder.inputs, 3, 2))
    first, last = network.layers
    weights = first.weights.copy()
    weights[:, UNUSED_INPUTS] = 0
    network = replace(network, layers=(replace(first, weights=weights), last))
    return Detector(encoder, network, Guard(len(tags), relations), Alarm(), ("normal", "attack"))


@cache
def readings():
    """In each row one tag is at an edge. The first row is quiet."""
    scales = detector().encoder.scales
    quiet = [scales.reading(tag, np.array([max(-own[1], 0) + 0.5]))[0] for tag, own in enumerate(TAGS)]
    rows = [quiet]
    for tag, (_, centre, bands) in enumerate(TAGS):
        edges = np.append(np.ravel(bands), [-centre, 32767 - centre, 65535 - centre, -32768, 32767])
        values = scales.reading(tag, np.add.outer(edges, [-1, 0, 1]).ravel())
        for value in (*values, -values[0], -0.0, 1e-45, 3e38, np.inf, np.nan):
            rows.append([*quiet[:tag], value, *quiet[tag + 1 :]])
    return np.array(rows, np.float32)


def assert_screened(levels, results):
    expected, status = detector().encoder.read(readings())
    np.testing.assert_array_equal(levels, expected)
    np.testing.assert_array_equal(results & (STRAYED - 1), status)
    ranges = detector().guard.ranges
    is_out = np.any([(levels[:, own.tag] < own.low) | (levels[:, own.tag] > own.high) for own in ranges], 0)
    assert (results[is_out] >= STRAYED).all()
    assert results[0] == 0


@pytest.mark.parametrize("read", [read_and_screen, read_in_one_pass])
def test_the_quick_look_in_plain_python(read):
    levels = np.zeros(readings().shape, int).tolist()
    results = [read(detector(), *row) for row in zip(readings(), levels, strict=True)]
    assert_screened(np.array(levels), np.array(results))


@pytest.mark.parametrize(
    ("core", "compiler", "level"),
    [
        ("cortex-m0plus", "gcc", "-O2"),
        ("cortex-m0plus", "gcc", "-O0"),
        ("cortex-m0plus", "zig", "-O2"),
        ("cortex-m4", "gcc", "-O2"),
        ("cortex-m4", "gcc", "-Og"),
        ("cortex-m4", "zig", "-Os"),
        ("cortex-m4", "zig", "-O0"),
        ("rv32imc", "gcc", "-O2"),
    ],
)
def test_the_quick_look_and_the_used_codes_on_a_core(core, compiler, level):
    if compiler == "gcc":
        require_tool("riscv64-unknown-elf-gcc" if core == "rv32imc" else "arm-none-eabi-gcc")
    encoder = detector().encoder
    files = scan_sources(detector(), ExportOptions(CORES[core], "speed", memory=NO_WAITS))
    del files["detector_scan.c"]
    entries = [f"detector_{name}" for name in ("read_and_screen", "read", "used_codes", "codes")]
    flags = [level, "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    program = Program(toolchain_for(CORES[core], compiler), files, entries, flags)

    screened = program.run("detector_read_and_screen", readings(), Out(np.int16, len(TAGS)))
    levels = screened.outputs[0]
    assert_screened(levels, screened.returned)
    status = program.run("detector_read", readings(), Out(np.int16, len(TAGS))).returned
    np.testing.assert_array_equal(status, encoder.read(readings())[1])

    codes, output = encoder.codes(levels), Out(np.int8, encoder.inputs)
    np.testing.assert_array_equal(program.run("detector_codes", levels, output).outputs[0], codes)
    codes[:, UNUSED_INPUTS] = 0
    np.testing.assert_array_equal(program.run("detector_used_codes", levels, output).outputs[0], codes)


def variants():
    """With no range, with no signed tag, and with two ranges that no level is inside of."""
    whole = detector()
    scales = replace(whole.encoder.scales, signed=np.zeros(len(TAGS), bool))
    apart = tuple(Relation((Term(3, False, 1, 255),), 0, baseline, -5, 5) for baseline in (-100, 100))
    return {
        "no ranges": replace(whole, guard=None),
        "unsigned": replace(whole, encoder=replace(whole.encoder, scales=scales)),
        "never quiet": replace(whole, guard=Guard(len(TAGS), apart)),
    }


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4"])
@pytest.mark.parametrize("name", variants())
def test_other_detectors_read_the_same_levels(name, core):
    require_tool("arm-none-eabi-gcc")
    own = variants()[name]
    files = scan_sources(own, ExportOptions(CORES[core], "speed", memory=NO_WAITS))
    del files["detector_scan.c"]
    entry = "detector_read_and_screen" if own.guard else "detector_read"
    flags = ["-O2", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    program = Program(toolchain_for(CORES[core], "gcc"), files, [entry], flags)
    result = program.run(entry, readings(), Out(np.int16, len(TAGS)))
    levels, status = own.encoder.read(readings())
    np.testing.assert_array_equal(result.outputs[0], levels)
    np.testing.assert_array_equal(result.returned & (STRAYED - 1), status)
    assert (result.returned >= STRAYED).all() == (name == "never quiet")


def test_a_coarse_band_lies_just_inside_the_true_one():
    require_tool("arm-none-eabi-gcc")
    bands = [(0, 0), (-1, 254), (-1, 255), (-240, 162), (-603, 617), (-7, 4100), (-16159, 16158)]
    rows = np.array(
        [(end + step, *band) for band in bands for end in band for step in range(-17, 18)], np.int32
    )
    source = "#include <stdint.h>\n#define INLINE static inline\n"
    source += (resources.files("dkdc_export") / "primitives/may_be_outside.c").read_text()
    source += "int32_t look(const int32_t *row) { return may_be_outside(row[0], row[1], row[2]); }\n"
    program = Program(toolchain_for(CORES["cortex-m0plus"], "gcc"), {"look.c": source.encode()}, ["look"])
    flagged = program.run("look", rows).returned == 1
    values, lows, highs = rows.T
    assert flagged[(values < lows) | (values > highs)].all()
    assert not flagged[(values >= lows + 16) & (values <= highs - 16)].any()
