"""Trains the student: distillation, then pruning as far as validation allows, then int8."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.nn import functional

from dkdc.base.progress import Progress, silent
from dkdc.data.dataset import NORMAL
from dkdc.distill.losses import dkd_loss, kd_loss
from dkdc.distill.memory import with_smoothing, without_idle_averages
from dkdc.distill.mlp import Mlp, student_shape, untrained
from dkdc.distill.pool import make_pool
from dkdc.distill.pruning import Sample, pruned, without_idle_units
from dkdc.distill.quantise import quantise
from dkdc.distill.recipe import Loss, Recipe
from dkdc.distill.rows import Judge, Rows, codes_of
from dkdc.distill.slopes import cross_entropy_slope, dkd_slope, kd_slope, one_hot
from dkdc.distill.student_rows import StudentRows
from dkdc.distill.teacher import teacher_logits
from dkdc.distill.trainer import Batch, Examples, Stage, Trainer, make_trainer, one_torch_thread
from dkdc.records.float_network import FloatLayer, FloatNetwork
from dkdc.records.models import History, Student, Teacher

_ROUNDING_ATTEMPTS = 4
_KNOWN_F1_MARGIN = 3.0
"""Points beyond chance that pruning may cost on training rows, whose attacks validation may lack."""


@one_torch_thread()
def distil(
    given: StudentRows,
    teacher: Teacher,
    recipe: Recipe,
    *,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress = silent,
    checkpoints: Path | None = None,
    bare: bool = False,
) -> Student:
    """A `bare` student has the same inputs, rows, steps and pruning, but learns from labels alone."""
    rows, judge = given.train, given.judge
    trainer = make_trainer(seed, device, progress, checkpoints).depending_on(
        rows.levels, rows.labels, given.unlabelled, judge.levels, judge.labels, recipe, teacher, bare
    )
    encoder, settings = teacher.encoder, recipe.student
    steps = settings.schedule.steps(len(rows))
    ask_teacher = None if bare else partial(teacher_logits, teacher, device=trainer.device)
    if ask_teacher and len(levels := given.unlabelled):
        rows = Rows(
            np.vstack([rows.levels, levels]), np.append(rows.labels, ask_teacher(levels).argmax(axis=1))
        )
    draws, rng = steps * settings.schedule.batch, trainer.rng("student rows")
    pool, _ = make_pool(rows, encoder, settings.rows, recipe.data.balance, draws, rng, ask_teacher)
    examples = Examples(codes_of(encoder, pool.levels), pool.labels, pool.targets)
    del rows, pool

    course = _Course(
        examples,
        recipe,
        penalty=max(settings.penalty * encoder.inputs / len(given.train), teacher.least_penalty),
        judge=judge,
        known=given.known,
    )
    name = "a bare student for comparison" if bare else "the student"
    shape = student_shape(encoder.inputs, given.classes, given.train.labels, settings)
    start = untrained(shape, trainer.rng("student"))
    rungs = course.run(start, steps, trainer, f"Training {name}")

    # Where a few validation rows lie on the threshold, rounding can cost points. Try again, less pruned.
    tried = []
    for attempt in range(_ROUNDING_ATTEMPTS):
        float_network, history = rungs[max(len(rungs) - 1 - attempt, 0)]
        rounding = trainer.within(f"Rounding {name} to int8", 0, 1)
        network = quantise(float_network, examples.sample(), judge, recipe, rounding, f"int8 {attempt}")
        lost = judge.f1(float_network.logits(judge.codes)) - judge.f1(network.invoke(judge.codes))
        tried.append((lost, Student(encoder, network, float_network, history)))
        if lost <= recipe.int8.f1_budget / 2:
            break
    student = min(tried, key=lambda pair: pair[0])[1]
    if given.stretches:
        student = with_smoothing(student, given.stretches, settings.smoothing)
    return without_idle_averages(student)


@dataclass(frozen=True)
class _Course:
    examples: Examples
    recipe: Recipe
    penalty: float
    judge: Judge
    known: Judge

    def run(
        self, start: FloatNetwork, steps: int, trainer: Trainer, title: str
    ) -> list[tuple[FloatNetwork, History]]:
        """The unpruned student, then each sparser one that validation accepts."""
        settings, ramp = self.recipe.student, self.recipe.loss.ramp
        sparsities = sorted(set(settings.sparsities) - {0})
        rung_steps = max(round(steps * settings.prune_steps), 1)
        total = steps + rung_steps * len(sparsities)
        sample = Sample(self.examples.sample().codes)

        network, history = self._fit(start, "student", steps, ramp, trainer.within(title, 0, total, steps))
        best = self._validation_f1(network)
        rungs, known_f1 = [(network, history)], self._known_f1(network)
        least_known_f1 = known_f1 - _KNOWN_F1_MARGIN - self.known.margin(known_f1)
        trimmed = without_idle_units(network, sample)
        for rung, sparsity in enumerate(sparsities):
            start = pruned(trimmed, sparsity, sample)
            part = trainer.within(title, steps + rung * rung_steps, total, rung_steps)
            network, points = self._fit(start, f"pruned {sparsity}", rung_steps, lambda _: ramp(1), part)
            history += tuple(replace(point, step=steps + rung * rung_steps + point.step) for point in points)
            f1, margin = self._validation_f1(network), self.judge.margin(best)
            excess = max(best - f1 - margin, least_known_f1 - self._known_f1(network))
            best = max(best, f1)
            if excess > settings.prune_tolerance + margin:
                break  # a nearer miss may be chance, so the next rung is still tried
            trimmed = without_idle_units(network, sample)
            if excess <= settings.prune_tolerance:
                rungs.append((trimmed, history))
        trainer.progress(title, 100, 100)
        return [(self._with_threshold(network), history) for network, history in rungs]

    def _fit(
        self,
        start: FloatNetwork,
        name: str,
        steps: int,
        ramp: Callable[[float], float],
        trainer: Trainer,
    ) -> tuple[FloatNetwork, History]:
        model, weight = Mlp(start), self.recipe.loss.weight

        def loss(batch: Batch) -> Tensor:
            logits = model(batch.inputs)
            from_labels = functional.cross_entropy(logits, batch.labels)
            if self.examples.targets is None:
                return from_labels
            from_teacher = _distillation(logits, batch, self.recipe.loss)
            return (1 - weight) * from_labels + weight * ramp(batch.done) * from_teacher

        def slope(batch: Batch, logits: Tensor) -> Tensor:
            rows, truth = len(batch.labels), one_hot(batch.labels, logits)
            from_labels = cross_entropy_slope(logits, truth)
            if self.examples.targets is None:
                return from_labels.mul_(1 / rows)
            from_teacher = _distillation_slope(logits, batch.targets.T, truth, self.recipe.loss)
            from_labels.mul_((1 - weight) / rows)
            return from_labels.add_(from_teacher, alpha=weight * ramp(batch.done) / rows)

        stage = Stage(
            name,
            steps,
            self.recipe.student.schedule,
            loss,
            validation_f1=lambda: self.judge.f1(model.record().logits(self.judge.codes)),
            set_gradients=lambda batch: model.set_gradients(
                batch.inputs, partial(slope, batch), self.penalty
            ),
        )
        history = trainer.fit(model, self.examples, stage)
        return model.record(), history

    def _validation_f1(self, network: FloatNetwork) -> float:
        return self.judge.best_lift(network.logits(self.judge.codes))[1]

    def _known_f1(self, network: FloatNetwork) -> float:
        return self.known.f1(network.logits(self.known.codes))

    def _with_threshold(self, network: FloatNetwork) -> FloatNetwork:
        last = network.layers[-1]
        bias = last.bias.copy()
        bias[NORMAL] += self.judge.best_lift(network.logits(self.judge.codes))[0]
        return FloatNetwork((*network.layers[:-1], FloatLayer(last.weights, bias)))


def _distillation(logits: Tensor, batch: Batch, loss: Loss) -> Tensor:
    if loss.kind == "kd":
        return kd_loss(logits, batch.targets, loss.temperature)
    return dkd_loss(logits, batch.targets, batch.labels, loss.alpha, loss.beta, loss.temperature)


def _distillation_slope(logits: Tensor, targets: Tensor, truth: Tensor, loss: Loss) -> Tensor:
    if loss.kind == "kd":
        return kd_slope(logits, targets, loss.temperature)
    return dkd_slope(logits, targets, truth, loss.alpha, loss.beta, loss.temperature)
