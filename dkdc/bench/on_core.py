"""Checks and measures a detector on one emulated core."""

from dataclasses import dataclass, replace

import numpy as np

from dkdc.base.arrays import Bool, UInt16
from dkdc.bench.emulated_detector import EmulatedDetector
from dkdc.bench.options import BenchOptions
from dkdc.bench.workload import Workload
from dkdc.cores import Core
from dkdc.detector.detector import Detector
from dkdc.export.options import ExportOptions
from dkdc.records.bench_result import CoreResult
from dkdc.records.cost import Cost, Spread
from dkdc.toolchain.compilers import toolchain_for
from dkdc.toolchain.emulator import Measured
from dkdc.toolchain.stress import climax_rows, stress_recordings


@dataclass(frozen=True)
class OnCore:
    result: CoreResult
    fields: UInt16
    """The core's verdicts."""
    differs: dict[str, Bool]
    """For the codes, the logits and the verdicts, the rows that are unlike the reference's."""


def run_on_core(detector: Detector, core: Core, workload: Workload, options: BenchOptions) -> OnCore:
    toolchain = toolchain_for(core, options.compiler)
    memory = options.flash if options.memory else None
    export = ExportOptions(core, options.optimize, flash_limit=options.flash_limit, memory=memory)
    emulated = EmulatedDetector(detector, export, toolchain)

    typical, awkward = workload.typical_rows, workload.awkward_rows
    scanned = emulated.scan(workload.data, keep_states=np.concatenate([typical, awkward]))
    differs = {"verdicts": (scanned.fields != workload.fields).any(axis=1)}

    logged = workload.data.readings
    stress = stress_recordings(detector, logged[np.concatenate([typical, awkward])])
    climaxes = climax_rows(detector, stress)
    readings = logged[typical], np.concatenate([logged[awkward], stress.readings[climaxes]])
    encode = invoke = None
    if workload.codes is not None:
        differs["codes"] = (emulated.encode(logged) != detector.encoder.encode(logged)).any(axis=1)
        differs["logits"] = (emulated.invoke(workload.codes) != workload.logits).any(axis=1)
        encode = _cost(emulated.measure_encode(*readings), options)
        invoke = _cost(emulated.measure_invoke(*map(detector.encoder.encode, readings)), options)

    states = np.concatenate([scanned.states, emulated.scan(stress, keep_states=climaxes).states])
    steps = emulated.measure_step(
        (states[: len(typical)], readings[0]), (states[len(typical) :], readings[1])
    )
    step = _cost(steps, options)
    searches = emulated.has_quick_close_bound if options.close_bound is None else options.close_bound
    result = CoreResult(
        core=core.name,
        build=" ".join((toolchain.version, *emulated.flags)),
        timings=toolchain.core.timings,
        measured_rows=len(states),
        encode=encode,
        invoke=invoke,
        step=replace(step, static_ram=step.static_ram + emulated.state_size),
        profile=steps[0].counts.profile,
        bound=(searches and emulated.close_bound()) or emulated.header_bound,
    )
    return OnCore(result, scanned.fields, differs)


def _cost(batches: list[Measured], options: BenchOptions) -> Cost:
    """Means from the typical rows, and worst cases from the awkward ones too."""
    typical, awkward = (batch.behind(options.flash) for batch in batches)
    clock_mhz = options.megahertz

    def both(usual: Spread, rare: Spread) -> Spread:
        return Spread(usual.mean, max(usual.worst, rare.worst))

    cycles = both(typical.cycles, awkward.cycles) if typical.cycles and awkward.cycles else None
    return replace(
        typical,
        instructions=both(typical.instructions, awkward.instructions),
        cycles=cycles,
        stack=max(typical.stack, awkward.stack),
        microseconds=cycles and Spread(round(cycles.mean / clock_mhz, 2), round(cycles.worst / clock_mhz, 2)),
    )
