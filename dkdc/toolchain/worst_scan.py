"""The most cycles that a compiled `detector_step` can take, whatever its readings and its state."""

from dkdc.cores import Core
from dkdc.detector.compiler.device import device_scan
from dkdc.detector.detector import Detector
from dkdc.detector.scan.step import State
from dkdc.toolchain.image import Image
from dkdc.toolchain.longest_path import LongestPath
from dkdc.toolchain.thumb import Place

_BUFFERS_APART = 1 << 20
"""Bytes between the made-up addresses of the arguments."""


def worst_scan_cycles(detector: Detector, core: Core, image: Image, give_up_at: int) -> int | None:
    """With no wait states. None on a core with no timings, or if the code has a loop that inputs count."""
    if core.timings is None:
        return None
    search = LongestPath(core, image, give_up_at)
    state, readings, verdict = (image["dkdc_stack_top"] + _BUFFERS_APART * place for place in (1, 2, 3))
    arguments: dict[Place, int] = {"r0": state, "r1": readings, "r2": verdict}
    guard = detector.guard
    if guard is None or guard.block == 1:
        return search.cycles("detector_step", arguments)
    most = 0
    for turn in guard.distinct_turns:
        cycles = search.cycles("detector_step", arguments | {(state + _turn_offset(detector), 1): turn})
        if cycles is None:
            return None
        most = max(most, cycles)
    return most


def _turn_offset(detector: Detector) -> int:
    layout = device_scan(detector).members.dtype(State, detector)
    offset = 0
    for name in ("guard", "turn"):
        assert layout.fields
        offset, layout = offset + layout.fields[name][1], layout[name]
    return offset
