"""The end of a build: a new run is measured, and replaces the old one only if it passes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from dkdc.base.errors import DkdcError
from dkdc.base.threads import SideThreads, one_thread
from dkdc.bench.limits import failures
from dkdc.bench.options import BenchOptions
from dkdc.bench.runs import bench_run
from dkdc.cores import core_named
from dkdc.export.memories import memory_named
from dkdc.export.options import Goal
from dkdc.pipeline.exports import exported
from dkdc.pipeline.stages import Pipeline
from dkdc.records.assessment import Assessment
from dkdc.records.bench_result import BenchResult
from dkdc.report.page import Sections, render_report, report_output, training_sections
from dkdc.run.folder import Records, Run
from dkdc.run.generated import Output
from dkdc.run.layout import MANIFEST
from dkdc.toolchain.qemu_core import can_emulate

_ALWAYS_MEASURED = ("cortex-m4", "cortex-m0plus")
"""A common core and the weakest one, so that any two reports can be compared."""
_TARGETS = ("tflite-micro", "c")


def check_simulation_may_replace(out: Path) -> None:
    """A command with no log is more often a slip than a wish to lose a real plant's detector."""
    if (out / MANIFEST).exists() and not Run.open(out).manifest.simulated:
        raise DkdcError(
            f"No log was given, and the simulated plant must not replace the real run in {out}. "
            "Name your log, or choose another folder with --out."
        )


def build_bench_options(core: str, optimize: Goal, memory: str | None = None) -> BenchOptions:
    """The chosen core comes first, if it can be emulated here. A chip's memory brings only its own core."""
    chip = memory and memory_named(memory).core
    usual = (chip,) if chip else _ALWAYS_MEASURED
    cores = (core, *usual) if can_emulate(core_named(core)) else usual
    return BenchOptions(tuple(dict.fromkeys(cores)), optimize, memory=memory, close_bound=False)


class Ending:
    def __init__(self, pipeline: Pipeline, options: BenchOptions, core: str) -> None:
        self._test_rows, self._progress = pipeline.data.test, pipeline.progress
        self._worker = pipeline.head_start.worker if pipeline.head_start else None
        self._options, self._core = options, core
        self._charts: Callable[[], Sections] | None = None

    def begin_charts(self, assessment: Assessment) -> None:
        """t-SNE is slow, and need not wait for the detector."""
        if self._worker:
            no_readings = replace(self._test_rows, readings=self._test_rows.readings[:, :0], times=None)
            self._charts = self._worker.start(partial(training_sections, assessment, no_readings))

    @one_thread()
    def measure_and_save(self, draft: Run) -> Run:
        """Saves it with its report and exports, unless int8 loses too much F1 or an exact target differs."""
        if draft.manifest.parity:
            draft.manifest.parity.check()
        with SideThreads() as threads:
            charts = self._charts or threads.start(
                partial(training_sections, draft.assessment, draft.test_rows)
            )
            result, exports = self._measured_and_exported(draft)
            draft = replace(draft, unsaved=draft.unsaved | Records(bench=result))
            report = render_report(draft, result, self._progress, charts())
        return draft.save([report_output(report), *exports])

    def _measured_and_exported(self, draft: Run) -> tuple[BenchResult, list[Output]]:
        options, progress = self._options, self._progress
        result = bench_run(draft, options, progress, self._worker)
        if problems := failures(result):
            raise DkdcError(" ".join(problems))
        outputs = []
        progress("Exporting", 0, len(_TARGETS))
        for done, target in enumerate(_TARGETS, 1):
            outputs.append(exported(draft, target, self._core, options.optimize, memory=options.memory))
            progress("Exporting", done, len(_TARGETS))
        return result, outputs
