"""The main job: from a log to a measured detector, its exports and its report."""

from pathlib import Path

from dkdc.base.garbage import seldom_collecting
from dkdc.base.progress import Progress, silent
from dkdc.bench.options import default_core
from dkdc.distill.recipe import Recipe
from dkdc.export.options import Goal
from dkdc.logs.options import ReadOptions
from dkdc.pipeline.amend.rebuilding import with_earlier_amendments
from dkdc.pipeline.build import Ending, build_bench_options, check_simulation_may_replace
from dkdc.pipeline.settings import AlarmSettings, check_settings
from dkdc.pipeline.stages import Pipeline
from dkdc.pipeline.training_data import Data
from dkdc.run.folder import DEFAULT_RUN, Run
from dkdc.run.locks import claim


@seldom_collecting()
def build(
    logs: Data | None = None,
    *,
    test: Data | None = None,
    read_options: ReadOptions | None = None,
    recipe: Recipe | Path | str = "default",
    seed: int = 0,
    device: str = "cpu",
    false_alarms: float | None = None,
    standing_hours: float | None = None,
    f1_budget: float | None = None,
    core: str | None = None,
    optimize: Goal = "speed",
    memory: str | None = None,
    allow_noisy: bool = False,
    out: Path | str = DEFAULT_RUN,
    progress: Progress = silent,
) -> Run:
    """Trains, distils, fits the guard, benches, and writes the run with its exports and `report.html`.

    With no `logs` it uses the simulated plant. `false_alarms` is the budget for a month, by default 1.
    A check that alarms for `standing_hours`, by default a day, becomes a standing condition.
    The C is tuned for `memory`, and for `core`: by default that of the memory's chip, or a Cortex-M4.
    The run in `out` is replaced only if int8 keeps within `f1_budget` of float and the exact targets agree.
    A detector that is nearly always in alarm is refused too, unless `allow_noisy`.
    What was in `out` goes to its `history`, and its accepted periods and mutes carry on.
    The simulated plant never replaces a real run.
    """
    alarm = AlarmSettings(false_alarms, standing_hours, allow_noisy)
    check_settings(f1_budget=f1_budget, optimize=optimize)
    core = core or default_core(memory)
    measuring = build_bench_options(core, optimize, memory)
    with claim(Path(out)) as checkpoints:
        if logs is None:
            check_simulation_may_replace(Path(out))
        pipeline = Pipeline.read(
            logs,
            test,
            read_options=read_options,
            recipe=recipe,
            seed=seed,
            device=device,
            progress=progress,
            checkpoints=checkpoints,
        )
        with pipeline.on_two_cores(alarm) as pipeline:
            ending = Ending(pipeline, measuring, core)
            teacher = pipeline.teacher_if_attacks()
            draft = pipeline.finished_run(Path(out), teacher, alarm, f1_budget, ending.begin_charts)
            return ending.measure_and_save(with_earlier_amendments(draft))
