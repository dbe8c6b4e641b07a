"""Works out which of a model's outputs stands for which of a log's classes. A model file does not say."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from dkdc.base.arrays import Int16, Int64
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import NORMAL, UNLABELLED, Dataset
from dkdc.importer.scaled import Scaled
from dkdc.scores.metrics import confusion

Model = TypeVar("Model", bound=Scaled)

_CLEAR_RECALL = 0.7  # a model that tells the classes apart less well says nothing about their order


def default_names(count: int) -> tuple[str, ...]:
    return ("normal", "attack") if count == 2 else ("normal", *(f"class {n}" for n in range(1, count)))


def checked_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    if len(names) != count or len({name.casefold() for name in names}) != count:
        raise DkdcError(f"The model tells {count} classes apart. Give --class once for each, in its order.")
    return tuple(names)


def names_from_log(data: Dataset, rows: Int64, answers: Int16, count: int) -> tuple[str, ...] | None:
    """The log's class for each output, if the model's answers on the rows leave no doubt."""
    if count == 2 < len(data.classes):
        data = relabelled(data, (data.classes[NORMAL], "attack"))
    if count != len(data.classes):
        return None
    counts = confusion(data.labels[rows], answers, data.classes)
    outputs = counts.argmax(axis=1)
    recalls = counts.max(axis=1) / np.maximum(counts.sum(axis=1), 1)
    if len(set(outputs.tolist())) < len(outputs) or recalls.mean() < _CLEAR_RECALL:
        return None
    return tuple(data.classes[index] for index in np.argsort(outputs))


def check_first_is_normal(data: Dataset, rows: Int64, answers: Int16) -> None:
    """Before the first output is assumed to be normal: a detector that always alarms is of no use."""
    labels = data.labels[rows]
    unlabelled = bool((labels == UNLABELLED).all())  # a plant runs normally most of the time
    counts = np.bincount(answers if unlabelled else answers[labels == NORMAL], minlength=1)
    if counts.argmax() > 0 and counts.max() >= _CLEAR_RECALL * counts.sum():
        raise DkdcError(
            f"The model gives its output number {counts.argmax() + 1}, not its first, for "
            f"{counts.max() / counts.sum():.0%} of the log's {'rows' if unlabelled else 'normal rows'}. "
            "Name the outputs in order: if that one means normal, as in --class attack --class normal. "
            "If not, check that the log's columns are in the order and the units that "
            "the model was trained on."
        )


def normal_first(
    model: Model, names: tuple[str, ...], normal: str = "normal"
) -> tuple[Model, tuple[str, ...]]:
    """Moves the output that is named as normal, if one is, to the front, where a detector expects it."""
    order = np.argsort(
        [name.casefold() not in {"normal", normal.casefold()} for name in names], kind="stable"
    )
    if order[0] == 0:
        return model, names
    network: Any = model.network  # int8 and float layers hold their outputs alike
    last = network.layers[-1]
    if network.outputs == 1:  # a lone logit is the second class's, against zero for the first
        last = replace(last, weights=np.pad(last.weights, ((1, 0), (0, 0))), bias=np.pad(last.bias, (1, 0)))
    moved = {
        part: values[order]
        for part in ("weights", "bias", "weight_scales")
        if len(values := getattr(last, part, np.empty(0))) == len(order)
    }
    layers = (*network.layers[:-1], replace(last, **moved))
    return replace(model, network=replace(network, layers=layers)), tuple(names[index] for index in order)


def relabelled(data: Dataset, names: tuple[str, ...]) -> Dataset:
    """The log with the model's classes first, then any that the model does not know."""
    if len(names) == 2:  # such a model stands for every kind of attack with one class
        return replace(data, labels=np.minimum(data.labels, 1), classes=names)
    known = {name.casefold(): index for index, name in enumerate(names)}
    known[data.classes[NORMAL].casefold()] = NORMAL
    extras = [name for name in data.classes if name.casefold() not in known]
    known |= {name.casefold(): index for index, name in enumerate(extras, len(names))}
    indices = np.array([*(known[name.casefold()] for name in data.classes), UNLABELLED], np.int16)
    return replace(data, labels=indices[data.labels], classes=(*names, *extras))
