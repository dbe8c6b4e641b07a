"""The second training stage alone."""

from pathlib import Path

from dkdc.base.garbage import seldom_collecting
from dkdc.base.progress import Progress, silent
from dkdc.distill.recipe import Recipe
from dkdc.pipeline.amend.rebuilding import with_earlier_amendments
from dkdc.pipeline.same_data import same_data
from dkdc.pipeline.settings import AlarmSettings, check_settings
from dkdc.pipeline.stages import Pipeline
from dkdc.pipeline.training_data import Data
from dkdc.run.folder import DEFAULT_RUN, Run
from dkdc.run.history import to_distil
from dkdc.run.locks import claim


@seldom_collecting()
def distill_student(
    run: Run | Path | str = DEFAULT_RUN,
    *,
    logs: Data | None = None,
    test: Data | None = None,
    recipe: Recipe | Path | str | None = None,
    seed: int | None = None,
    device: str = "cpu",
    false_alarms: float | None = None,
    standing_hours: float | None = None,
    f1_budget: float | None = None,
    allow_noisy: bool = False,
    out: Path | str | None = None,
    progress: Progress = silent,
) -> Run:
    """Distils the run's teacher and fits the guard, in place or into `out`. Options default to the run's.

    The logs are read again from where they were. Give `logs` and `test` if they have moved or were in memory.
    A new recipe changes the student only: the split and the teacher stay as they are.
    """
    check_settings(seed=seed, f1_budget=f1_budget)
    source = Run.open(run).path
    out = source if out is None else Path(out)
    with claim(out) as checkpoints:
        run = to_distil(Run.open(run))
        alarm = AlarmSettings(
            run.manifest.false_alarms if false_alarms is None else false_alarms,
            run.manifest.standing_hours if standing_hours is None else standing_hours,
            allow_noisy,
        )
        data = same_data(run, logs, test, recipe, seed, progress)
        pipeline = Pipeline(data, run.manifest.seed if seed is None else seed, device, progress, checkpoints)
        with pipeline.on_two_cores(alarm) as pipeline:
            draft = pipeline.finished_run(out, run.teacher, alarm, f1_budget)
        return with_earlier_amendments(draft, source).save()
