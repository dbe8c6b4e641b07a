"""Settles a trained student's memory: the averages that it still uses, and the smoothing of its logits."""

from dataclasses import dataclass, replace

import numpy as np

from dkdc.base.arrays import Bool
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.data.split import Split
from dkdc.data.stretches import sample_stretches
from dkdc.detector.encoder import Encoder
from dkdc.detector.remembering import Smoother, restarts
from dkdc.distill.rows import Judge, judge_on, judged_limit
from dkdc.encoding.averages import can_remember
from dkdc.records.float_network import FloatLayer, FloatNetwork
from dkdc.records.models import Student


def without_idle_averages(student: Student) -> Student:
    """An average that pruning left with no weight would still cost state and cycles."""
    encoder, (first, *rest) = student.encoder, student.network.layers
    kept = first.weights.any(axis=0) | (np.arange(encoder.inputs) < max(encoder.first_average, 1))
    if kept.all():
        return student
    averages = tuple(
        own for own, used in zip(encoder.averages, kept[encoder.first_average :], strict=True) if used
    )
    wide, *later = student.float_network.layers
    return replace(
        student,
        encoder=replace(encoder, averages=averages),
        network=replace(
            student.network, layers=(replace(first, weights=first.weights.compress(kept, axis=1)), *rest)
        ),
        float_network=FloatNetwork((FloatLayer(wide.weights.compress(kept, axis=1), wide.bias), *later)),
    )


@dataclass(frozen=True)
class Stretches:
    """Validation rows in their time order."""

    judge: Judge
    firsts: Bool


def validation_stretches(data: Dataset, split: Split, encoder: Encoder) -> Stretches | None:
    """None where they could not show what smoothing does."""
    rows = sample_stretches(split.validation, judged_limit(data))
    labels = data.labels[rows]
    if not (can_remember(data, rows) and (labels > NORMAL).any() and (labels == NORMAL).any()):
        return None
    return Stretches(judge_on(data, rows, encoder, split.learnt_from), restarts(data, rows))


def with_smoothing(student: Student, stretches: Stretches, most_scans: int) -> Student:
    """The smoothing with the best F1 on validation rows, unless none at all is within chance of it."""
    judge, firsts = stretches.judge, stretches.firsts
    logits = student.network.invoke(judge.codes)
    networks = [replace(student.network, smoothing=shift) for shift in range(most_scans.bit_length())]
    scores = [judge.f1(Smoother(network)(logits, firsts)) for network in networks]
    return (
        replace(student, network=networks[np.argmax(scores)]) if judge.first_of_the_best(scores) else student
    )
