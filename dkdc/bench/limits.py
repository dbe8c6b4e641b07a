"""What makes a bench fail, for use in CI."""

from dataclasses import dataclass

from dkdc.export.memories import memory_named
from dkdc.records.bench_result import BenchResult


@dataclass(frozen=True)
class Limits:
    min_f1: float | None = None
    """In percent, for the int8 reference on all test rows."""
    max_cycles: int | None = None
    """For the worst `detector_step` seen on each core; instructions on a core with no estimate of cycles."""
    max_flash: int | None = None
    max_ram: int | None = None
    """State, static data and stack."""
    max_bound: int | None = None
    """For the count that no `detector_step` exceeds on any input. It needs flash with no wait states."""


def failures(result: BenchResult, limits: Limits | None = None) -> list[str]:
    """A sentence for each bit-exact target that differs, and each limit that is not shown to hold."""
    limits = limits or Limits()
    found = [
        f"{target.name} differs from the reference on {target.differing_rows:,} of {target.rows:,} rows, "
        f"in its {' and '.join(target.differing_parts)}. "
        "That is a fault in dkdc or in the compiler: do not deploy this build."
        for target in result.targets
        if target.bit_exact and target.differing_rows
    ]
    if limits.min_f1 is not None:
        if result.f1 is None:
            found.append("The limit on F1 cannot be checked: the run has no test row with a labelled attack.")
        elif not result.f1 >= limits.min_f1:
            found.append(f"F1 is {result.f1:.3f}, under the limit of {limits.min_f1:g}.")
    for core in result.cores:
        step = core.step
        for figure, limit, unit in (
            (step.work.worst, limits.max_cycles, step.unit),
            (step.flash, limits.max_flash, "bytes of flash"),
            (step.ram, limits.max_ram, "bytes of RAM"),
        ):
            if limit is not None and figure > limit:
                found.append(f"A scan on {core.core} takes {figure:,} {unit}, over the limit of {limit:,}.")
    return found if limits.max_bound is None else [*found, *_bound_failures(result, limits.max_bound)]


def _bound_failures(result: BenchResult, limit: int) -> list[str]:
    if result.memory is not None and memory_named(result.memory).has_waits:
        return [f"The limit on the bound cannot be checked: no bound counts the waits of {result.memory}."]
    return [
        f"A scan on {core.core} may take {core.bound:,} {core.step.unit}, over the limit of {limit:,}."
        if core.bound
        else f"The limit on the bound cannot be checked: this result has none for {core.core}."
        for core in result.cores
        if not core.bound or core.bound > limit
    ]
