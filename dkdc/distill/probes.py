"""Chooses the student's inputs and its penalty on validation rows, by short trainings of a bare student."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs
from torch import Tensor
from torch.nn import functional

from dkdc.base.arrays import Float64, Int64
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.data.split import Split
from dkdc.detector.encoder import Encoder
from dkdc.detector.remembering import restarts
from dkdc.distill.mlp import Mlp, untrained
from dkdc.distill.pool import make_pool
from dkdc.distill.pruning import Sample, weight_effects
from dkdc.distill.recipe import Recipe, Schedule
from dkdc.distill.rows import WIDEST_MARGIN, Judge, capped, codes_of, known_judge, rows_and_judge
from dkdc.distill.slopes import cross_entropy_slope, one_hot
from dkdc.distill.trainer import Batch, Examples, Stage, Trainer
from dkdc.encoding import CURVES, fit_encoders, standard_encoder
from dkdc.encoding.averages import can_remember, offered_averages, without_seasons
from dkdc.records.float_network import FloatNetwork
from dkdc.scores.episodes import episodes

_ROWS = 100_000
_WIDTH = 32
_SCHEDULE = Schedule(1, 1, 1, batch=512, rate=0.03, shape="one-cycle", keep="last")
"""Only its last four settings count. They are not the student's, so that any student has the same teacher."""
_KNOWN_SHARE = 0.9
"""A penalty must leave this share of the F1 on training rows, whose attacks validation may lack."""
_CHANCE_IN_ONE_ATTACK = 25.0
"""Points of F1, shared among the training attacks, that a stronger penalty may cost."""
_IDLE_EFFECT = 0.1
"""An average with less than this share of the strongest input's effect is not worth its cycles."""


@dataclass(frozen=True)
class Choices:
    encoder: Encoder
    curve: str
    least_penalty: float


@dataclass(frozen=True)
class _ProbeRows:
    """What the probes of one encoder share."""

    examples: Examples
    judge: Judge
    known: Judge
    start: FloatNetwork


@dataclass(frozen=True)
class _Outcome:
    f1: float
    known_f1: float
    network: FloatNetwork
    rows: _ProbeRows

    def effects(self) -> Float64:
        """How far each input moves the logits."""
        effects: Float64 = np.linalg.norm(
            weight_effects(self.network, Sample(self.rows.examples.sample().codes)), axis=0
        )
        return effects


def choose_inputs(
    data: Dataset, split: Split, train: Int64, validation: Int64, recipe: Recipe, trainer: Trainer
) -> Choices:
    """Each choice is the simplest that is within chance of the best."""
    encoders = _fit_encoders(data, split.train, recipe)
    in_order = can_remember(data, split.learnt_from)
    remembers = in_order and recipe.data.averages > 0
    if remembers:
        encoders = {curve: without_seasons(own, data, split.train) for curve, own in encoders.items()}
    penalties = sorted(recipe.probe.stronger_penalties, reverse=True) if in_order else []
    count = len(encoders) + len(penalties) + 2 * remembers
    if count == 1:
        ((curve, encoder),) = encoders.items()
        return Choices(encoder, curve, 0.0)
    probe = _Probe(data, split.learnt_from, capped(data, train, _ROWS), validation, recipe, trainer, count)

    outcomes = [probe.run(probe.rows(encoder), recipe.probe.penalty) for encoder in encoders.values()]
    best = _first_of_the_best(outcomes)
    curve, outcome = list(encoders)[best], outcomes[best]
    encoder = encoders[curve]

    # Neighbouring rows are near-copies, so a log with few attacks teaches far less than its length suggests.
    tried = {penalty: probe.run(outcome.rows, penalty) for penalty in penalties} | {0.0: outcome}
    tried = {
        penalty: own for penalty, own in tried.items() if own.known_f1 >= _KNOWN_SHARE * outcome.known_f1
    }
    best_f1 = max(own.f1 for own in tried.values())
    attacks = len(episodes(data.labels[split.train].clip(NORMAL), restarts(data, split.train))[0])
    chance = max(
        outcome.rows.judge.margin(best_f1), min(_CHANCE_IN_ONE_ATTACK / max(attacks, 1), WIDEST_MARGIN)
    )
    least_penalty = next(penalty for penalty, own in tried.items() if own.f1 >= best_f1 - chance)
    if remembers:
        penalty = max(least_penalty, recipe.probe.penalty)
        # Each average costs cycles, and a few attacks cannot vouch for many.
        most = min(recipe.data.averages, attacks)
        encoder = _with_memory(encoder, most, tried[least_penalty], penalty, split.train, probe)
    trainer.progress(probe.title, 100, 100)
    return Choices(encoder, curve, least_penalty)


def _fit_encoders(data: Dataset, rows: Int64, recipe: Recipe) -> dict[str, Encoder]:
    if recipe.data.scaling == "standard":
        encoders = {"standard": standard_encoder(data, rows)}
    else:
        encoders = fit_encoders(data, rows, recipe.data.curves or CURVES)
    if not all(encoder.inputs for encoder in encoders.values()):
        raise DkdcError("No tag varies in the training rows. Give a log whose readings change.")
    return encoders


def _with_memory(
    encoder: Encoder, most: int, without: _Outcome, penalty: float, rows: Int64, probe: "_Probe"
) -> Encoder:
    """With the averages that a student given all of them leans on most, if they pay."""
    offered = offered_averages(encoder, probe.data, rows)
    if not offered:
        return encoder
    effects = probe.run(probe.rows(replace(encoder, averages=encoder.averages + offered)), penalty).effects()
    own = effects[-len(offered) :]
    strongest = np.argsort(-own, stable=True)[:most]
    chosen = tuple(offered[index] for index in sorted(strongest) if own[index] > _IDLE_EFFECT * effects.max())
    richer = replace(encoder, averages=encoder.averages + chosen)
    pays = chosen and _first_of_the_best([without, probe.run(probe.rows(richer), penalty)])
    return richer if pays else encoder


def _first_of_the_best(outcomes: Sequence[_Outcome]) -> int:
    return outcomes[0].rows.judge.first_of_the_best([outcome.f1 for outcome in outcomes])


def _slope(batch: Batch, logits: Tensor) -> Tensor:
    return cross_entropy_slope(logits, one_hot(batch.labels, logits)).div_(len(batch.labels))


@dataclass
class _Probe:
    data: Dataset
    scanned: Int64
    train: Int64
    validation: Int64
    recipe: Recipe
    trainer: Trainer
    count: int
    done: int = 0
    title = "Choosing the inputs"

    def rows(self, encoder: Encoder) -> _ProbeRows:
        data, recipe, rng = self.data, self.recipe, self.trainer.rng("probe")
        rows, judge = rows_and_judge(data, self.train, self.validation, encoder, self.scanned)
        made = structs.replace(recipe.teacher.rows, masked=0)
        pool, _ = make_pool(rows, encoder, made, recipe.data.balance, 0, rng)
        return _ProbeRows(
            Examples(codes_of(encoder, pool.levels), pool.labels),
            judge,
            known_judge(data, self.train, rows, encoder),
            untrained((encoder.inputs, _WIDTH, len(data.classes)), rng),
        )

    def run(self, rows: _ProbeRows, penalty: float) -> _Outcome:
        model, judge, known = Mlp(rows.start), rows.judge, rows.known
        stage = Stage(
            f"probe {self.done}",
            self.recipe.probe.steps,
            _SCHEDULE,
            loss=lambda batch: functional.cross_entropy(model(batch.inputs), batch.labels),
            validation_f1=lambda: judge.best_lift(model.record().logits(judge.codes))[1],
            set_gradients=lambda batch: model.set_gradients(batch.inputs, partial(_slope, batch), penalty),
            points=1,
        )
        history = self.trainer.within(self.title, self.done, self.count).fit(model, rows.examples, stage)
        self.done += 1
        network = model.record()
        known_f1 = known.best_lift(network.logits(known.codes))[1]
        return _Outcome(history[-1].validation_f1, known_f1, network, rows)
