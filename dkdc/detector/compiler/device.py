"""The program that a device runs: one detector's scan, ready for a printer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dkdc.detector.compiler.branches import with_branches_joined
from dkdc.detector.compiler.expressions import Form
from dkdc.detector.compiler.front_end import FrontEnd
from dkdc.detector.compiler.program import Program
from dkdc.detector.compiler.pruning import pruned
from dkdc.detector.compiler.state_layout import Members
from dkdc.detector.compiler.tables import Path, Tables
from dkdc.detector.detector import Detector
from dkdc.detector.latest import Latest
from dkdc.detector.scan.cause import Cause, expected_bits, reading_bits
from dkdc.detector.scan.encode import encode
from dkdc.detector.scan.language import slots
from dkdc.detector.scan.quick_levels import read, read_and_screen
from dkdc.detector.scan.step import State, init, maintain, skip, step
from dkdc.detector.scan.used_codes import make_all_codes, make_used_codes
from dkdc.detector.scan.verdict import Verdict
from dkdc.detector.verdicts import DEVICE_SLOTS


@dataclass(frozen=True, eq=False)
class DeviceScan:
    program: Program
    """Its entries are `read`, `init`, `skip`, `maintain`, `step`, `reading_bits` and `expected_bits`.

    With a network, so are `make_all_codes` and `encode`. Code for speed may have `read_and_screen`
    and `make_used_codes`.
    """
    tables: Tables
    tag_names: tuple[str, ...]
    members: Members


_OUTPUTS = frozenset(
    [
        *((Verdict, name) for name in DEVICE_SLOTS),
        *((Cause, name) for name in slots(Cause)),
        *((State, name) for name in ("cause", "identity", "crc")),
    ]
)
"""The members that others than the program read."""

_latest: Latest[DeviceScan] = Latest()


def device_scan(detector: Detector, form: Form = "loops") -> DeviceScan:
    return _latest.get(detector, form, lambda: _compiled(detector, form))


def _compiled(detector: Detector, form: Form) -> DeviceScan:
    for_speed = form != "loops"
    tables, names = Tables(detector), tuple(tag.name for tag in detector.tags)
    entries: dict[Callable[..., Any], Path] = {read: (), reading_bits: ("encoder",)}
    if for_speed and detector.has_ranges:
        entries[read_and_screen] = ()
    if detector.network:
        entries |= {make_all_codes: (), encode: ()}
    if for_speed and detector.unused_slopes:
        entries[make_used_codes] = ()
    entries |= dict.fromkeys((init, skip, maintain, step, expected_bits), ())
    program = FrontEnd(tables, form, names).program(entries)
    program = pruned(program, _OUTPUTS)
    return DeviceScan(with_branches_joined(program), tables, names, Members.of(program, _OUTPUTS))
