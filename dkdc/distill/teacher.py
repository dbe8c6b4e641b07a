"""Trains the KAN teacher, and runs it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from dkdc.base.arrays import Float32, Int16
from dkdc.base.progress import Progress, silent
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.data.split import Split
from dkdc.distill.gaussians import fit_gaussians
from dkdc.distill.kan import Kan
from dkdc.distill.pool import make_pool
from dkdc.distill.probes import choose_inputs
from dkdc.distill.recipe import Recipe, TeacherRecipe
from dkdc.distill.rows import Judge, Rows, codes_of, rows_and_judge, training_rows, validation_rows
from dkdc.distill.trainer import (
    Examples,
    Stage,
    Trainer,
    make_trainer,
    one_torch_thread,
    run_model,
    to_arrays,
    to_inputs,
    to_tensors,
)
from dkdc.records.models import History, State, Teacher

_GRID_ROWS = 8192
_PENALTY_SHARE = 0.2
"""Of the student's least penalty. A KAN pays it on several weights for each input."""
_BLOCK_ROWS = 16384


@one_torch_thread()
def train_teacher(
    data: Dataset,
    split: Split,
    recipe: Recipe,
    *,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = silent,
    checkpoints: Path | None = None,
) -> Teacher:
    """Also chooses the encoder, which the student then shares."""
    train, validation = training_rows(data, split, recipe.data.max_rows), validation_rows(data, split)
    trainer = make_trainer(seed, device, progress, checkpoints)
    trainer = trainer.depending_on(data.readings, data.labels, split.sha256, recipe)
    chosen = choose_inputs(data, split, train, validation, recipe, trainer)
    encoder, settings = chosen.encoder, recipe.teacher
    rows, judge = rows_and_judge(data, train, validation, encoder, split.learnt_from)

    steps = settings.schedule.steps(len(rows))
    draws = steps * settings.schedule.batch
    pool, real = make_pool(
        rows, encoder, settings.rows, recipe.data.balance, draws, trainer.rng("teacher rows")
    )
    examples = Examples(codes_of(encoder, pool.levels), pool.labels)
    shape = (encoder.inputs, *settings.hidden, len(data.classes))
    trained = [
        _train_member(
            f"teacher {member}",
            shape,
            steps,
            examples,
            judge,
            settings,
            max(settings.penalty * encoder.inputs / len(rows), _PENALTY_SHARE * chosen.least_penalty),
            trainer.within("Training the teacher", member, settings.members),
        )
        for member in range(settings.members)
    ]
    members = tuple(state for state, _ in trained)
    sample = to_inputs(torch.from_numpy(judge.codes[:: len(judge.codes) // _GRID_ROWS + 1]))
    outside = np.mean([load_kan(state).shares_outside(sample) for state in members], axis=0)
    teacher = Teacher(
        encoder,
        chosen.curve,
        members,
        None,
        0.0,
        0.0,
        tuple(outside.tolist()),
        trained[0][1],
        chosen.least_penalty,
    )
    # The Gaussians will be asked about mixed rows, so they learn from those too. A masked row fits none.
    whole = np.r_[:real, round(len(pool) * (1 - settings.rows.mixed)) : len(pool)]
    return _blended(
        teacher, Rows(pool.levels[whole], pool.labels[whole]), judge, settings, len(data.classes), device
    )


def teacher_logits(teacher: Teacher, levels: Int16, device: str | torch.device = "cpu") -> Float32:
    kans = [load_kan(state).to(device) for state in teacher.members]
    blocks = []
    for block in np.array_split(levels, len(levels) // _BLOCK_ROWS + 1):
        codes = codes_of(teacher.encoder, block)
        logits = np.mean([run_model(kan, codes) for kan in kans], axis=0)
        if teacher.gaussians:
            logits += teacher.gaussian_share * (teacher.gaussians.logits(block) - logits)
        logits[:, NORMAL] += teacher.normal_lift
        blocks.append(logits)
    return np.concatenate(blocks)


def load_kan(state: State) -> Kan:
    with torch.random.fork_rng(devices=[]):
        return Kan.from_state_dict(to_tensors(state))


def _train_member(
    name: str,
    shape: tuple[int, ...],
    steps: int,
    examples: Examples,
    judge: Judge,
    settings: TeacherRecipe,
    penalty: float,
    trainer: Trainer,
) -> tuple[State, History]:
    with trainer.seeded(name):
        kan = Kan(shape, settings.cells, settings.order, settings.ranges)
    if settings.fit_grids:
        kan.kan_layers[0].fit_range(to_inputs(torch.from_numpy(examples.codes[:_GRID_ROWS])))

    def add_penalty() -> None:
        for layer in kan.kan_layers:
            shares = (
                (layer.base_weight, 1),
                (layer.spline_scaler, 1),
                (layer.spline_weight, 1 / layer.cells),
            )
            for weights, share in shares:
                assert weights.grad is not None
                weights.grad.add_(weights.sign(), alpha=penalty * share)

    stage = Stage(
        name,
        steps,
        settings.schedule,
        loss=lambda batch: functional.cross_entropy(kan(batch.inputs), batch.labels),
        validation_f1=lambda: judge.f1(run_model(kan, judge.codes)),
        before_update=add_penalty,
    )
    history = trainer.fit(kan, examples, stage)
    return to_arrays(kan.state_dict()), history


def _blended(
    teacher: Teacher, rows: Rows, judge: Judge, settings: TeacherRecipe, classes: int, device: str
) -> Teacher:
    """The teacher with the Gaussians' share and the threshold that score best on validation rows."""
    own = teacher_logits(teacher, judge.levels, device)
    encoder = teacher.encoder
    numeric = np.array(
        [*(slope.tag for slope in encoder.slopes), *range(len(encoder.tags), rows.levels.shape[1])], np.int64
    )
    shares = settings.gaussian_shares
    gaussians = fit_gaussians(rows.levels, rows.labels, numeric, classes) if any(shares) else None
    if gaussians is None:
        return replace(teacher, normal_lift=judge.best_lift(own)[0])
    difference = gaussians.logits(judge.levels) - own
    lifts, scores = zip(*(judge.best_lift(own + share * difference) for share in shares), strict=True)
    best = judge.first_of_the_best(scores)
    return replace(
        teacher,
        gaussians=gaussians if shares[best] else None,
        gaussian_share=shares[best],
        normal_lift=lifts[best],
    )
