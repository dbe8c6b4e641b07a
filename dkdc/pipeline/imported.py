"""Puts a network that was trained elsewhere in the student's place."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dkdc.base.arrays import Float32, Int16
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import NORMAL, UNLABELLED, Dataset, Source, Tag, path_text
from dkdc.data.split import Split, split_rows
from dkdc.detector.alarm import Alarm
from dkdc.detector.detector import Detector
from dkdc.detector.network import Network
from dkdc.distill.recipe import load_recipe
from dkdc.encoding import affine_encoder
from dkdc.encoding.scales import fit_scales, sample_rows
from dkdc.importer.autoencoder import (
    doubts,
    float_answers,
    outputs_of,
    quantise_autoencoder,
    sound_rows,
    with_score,
)
from dkdc.importer.classes import (
    check_first_is_normal,
    checked_names,
    default_names,
    names_from_log,
    normal_first,
    relabelled,
)
from dkdc.importer.encoders import int8_encoder
from dkdc.importer.heads import Head
from dkdc.importer.kinds import (
    Kind,
    check_answer_can_change,
    kind_by_answers,
    kind_by_shape,
    outputs_follow_inputs,
)
from dkdc.importer.model_file import read_model
from dkdc.importer.quantise import quantise
from dkdc.importer.scaled import Scaled, ScaledFloat, ScaledInt8
from dkdc.logs.options import ReadOptions
from dkdc.logs.read import read_logs
from dkdc.pipeline.settings import AlarmSettings
from dkdc.pipeline.shipping import Shipping
from dkdc.pipeline.training_data import MINIMUM_ROWS, Data, check_tag_count
from dkdc.records.float_network import FloatNetwork
from dkdc.records.ranges import TagRanges
from dkdc.run.folder import Records, Run
from dkdc.run.manifest import Manifest
from dkdc.scores.metrics import score
from dkdc.scores.parity import Parity

_NO_LOG = "With no log, the tags are numbered and take the model's own units, and there is no guard."


@dataclass(frozen=True)
class GivenModel:
    path: Path
    source: Source
    network: Network | FloatNetwork
    classes: tuple[str, ...] | None
    """The names of its outputs, if the user gave them."""
    kind: Kind | None
    """None until a log shows it."""
    head: Head
    labels: tuple[str, ...]
    """The names of its outputs, if the file has them."""

    @staticmethod
    def read(path: Path, classes: Sequence[str], kind: Kind | None) -> "GivenModel":
        file = read_model(path)
        network = file.network
        kind = kind_by_shape(file, kind, classes_named=bool(classes))
        names = checked_names(classes, _class_count(network)) if classes else None
        source = Source(path_text(path), hashlib.sha256(path.read_bytes()).hexdigest())
        return GivenModel(path, source, network, names, kind, file.head, file.labels)


@dataclass(frozen=True)
class _Fitted:
    integer: ScaledInt8
    classes: tuple[str, ...]
    given_answers: Callable[[Float32], Int16]
    f1_scores: tuple[float, float] | None = None
    """In float and in int8, where the model was quantised here."""


def run_without_log(model: GivenModel, read_options: ReadOptions, out: Path) -> Run:
    """An int8 network as it is, not yet saved."""
    if isinstance(model.network, FloatNetwork):
        raise DkdcError(f"{model.path} is a float model. Give --data LOG, to fit int8 to its readings.")
    if read_options != ReadOptions():
        raise DkdcError("Options for reading a log were given, but no log. Add --data LOG.")
    kind = model.kind or kind_by_answers(model.network.inputs, follows_inputs=False, follows_labels=False)
    if kind == "autoencoder":
        raise DkdcError("An autoencoder's limit comes from normal rows. Give --data LOG.")
    check_answer_can_change(model.network, kind)
    assumed = () if model.classes else (_assumed(default_names(_class_count(model.network))),)
    manifest = Manifest(model=model.source, outputs_assumed=not model.classes, notes=(_NO_LOG, *assumed))
    return Run(out, manifest, Records(detector=_as_it_is(model.network, model.classes)))


def run_with_log(
    model: GivenModel,
    data: Data,
    read_options: ReadOptions,
    out: Path,
    *,
    seed: int,
    alarm: AlarmSettings,
    f1_budget: float | None,
) -> Run:
    """The network in int8, with a guard from the log's normal rows, not yet saved."""
    network = model.network
    notes: list[str] = []
    log = (
        data
        if isinstance(data, Dataset)
        else read_logs(data, read_options, require_labels=False, notify=notes.append)
    )
    _check_tags(log, network.inputs)
    check_tag_count(log)
    split = split_rows(log, seed)
    given = _scaled(network, log, split)
    is_autoencoder = (model.kind or _kind_on_log(given, model.head, log, split)) == "autoencoder"
    fitted = (_autoencoder if is_autoencoder else _classifier)(model, given, log, split, notes)
    log, parity = relabelled(log, fitted.classes), None
    if fitted.f1_scores:
        parity = Parity(*fitted.f1_scores, load_recipe().int8.f1_budget if f1_budget is None else f1_budget)
        parity.check()
    records = _detector_records(fitted.integer, fitted.classes, log, split, alarm, notes)
    records["ranges"] = TagRanges.of_log(log)
    if len(split.test):
        notes.append("Test rows come from the given log. If the model was trained on it, its scores flatter.")
        records["test_rows"] = log.take(split.test)
        records["float_classes"] = fitted.given_answers(log.readings[split.test]) if parity else None
    manifest = Manifest(
        seed,
        logs=log.sources,
        reading=asdict(read_options),
        model=model.source,
        simulated=log.simulated,
        period_seconds=log.period_seconds,
        false_alarms=alarm.false_alarms,
        standing_hours=alarm.standing_hours,
        parity=parity,
        notes=tuple(notes),
    )
    return Run(out, manifest, records)


def _kind_on_log(given: ScaledFloat | ScaledInt8, head: Head, log: Dataset, split: Split) -> Kind:
    rows, width = sample_rows(log, split.train), given.network.inputs
    sound = sound_rows(log, rows[log.labels[rows] <= NORMAL])
    follows_labels = names_from_log(log, rows, given.answers(log.readings[rows]), width) is not None
    follows_inputs = len(sound) > 0 and outputs_follow_inputs(sound, outputs_of(given, head, sound))
    return kind_by_answers(width, follows_inputs=follows_inputs, follows_labels=follows_labels)


def _classifier(
    model: GivenModel, given: ScaledFloat | ScaledInt8, log: Dataset, split: Split, notes: list[str]
) -> _Fitted:
    names, normal = model.classes, log.classes[NORMAL]
    if not names and {"normal", normal.casefold()} & {label.casefold() for label in model.labels}:
        names = checked_names(model.labels, _class_count(model.network))
    if isinstance(given, ScaledInt8):  # first, since no order of its classes could help
        check_answer_can_change(given.network, "classifier")
    given, names = normal_first(given, names or _class_names(given, log, split, notes), normal)
    if isinstance(given, ScaledInt8):
        return _Fitted(given, names, given.answers)
    integer = quantise(given, log, split)
    check_answer_can_change(integer.network, "classifier")
    float_f1, int8_f1 = _f1_scores([given, integer], relabelled(log, names), split, notes)
    return _Fitted(integer, names, given.answers, (float_f1, int8_f1))


def _autoencoder(
    model: GivenModel, given: ScaledFloat | ScaledInt8, log: Dataset, split: Split, notes: list[str]
) -> _Fitted:
    rows = sample_rows(log, split.learnt_from)
    normal = sound_rows(log, rows[log.labels[rows] == NORMAL])
    if len(normal) < MINIMUM_ROWS:
        raise DkdcError(
            f"An autoencoder's limit needs {MINIMUM_ROWS} whole rows that are labelled normal, "
            f"and the log gives {len(normal)}. If all its rows are normal, add --all-normal."
        )
    rounded = (
        quantise_autoencoder(given, model.head, log.tags, normal) if isinstance(given, ScaledFloat) else given
    )
    check_answer_can_change(rounded.network, "autoencoder")
    integer = with_score(rounded, model.head, normal)
    notes.append("The model is an autoencoder. Its error on the log's normal rows sets its limit.")
    notes += doubts(integer, outputs_follow_inputs(normal, outputs_of(given, model.head, normal)))
    fitted = _Fitted(integer, (log.classes[NORMAL], "anomaly"), integer.answers)
    labels = np.minimum(log.labels[split.validation], 1)
    if isinstance(given, ScaledInt8) or not (labels > NORMAL).any():
        return fitted
    in_float = partial(float_answers, given, model.head, normal)
    float_f1, int8_f1 = (
        score(labels, answers(log.readings[split.validation]), fitted.classes).f1
        for answers in (in_float, integer.answers)
    )
    return replace(fitted, given_answers=in_float, f1_scores=(float_f1, int8_f1))


def _scaled(network: Network | FloatNetwork, log: Dataset, split: Split) -> ScaledFloat | ScaledInt8:
    scales = fit_scales(log, split.train)
    if isinstance(network, FloatNetwork):
        return ScaledFloat(network, scales)
    return ScaledInt8(network, int8_encoder(log.tags, scales, network.layers[0].input))


def _detector_records(
    model: ScaledInt8,
    names: tuple[str, ...],
    log: Dataset,
    split: Split,
    alarm: AlarmSettings,
    notes: list[str],
) -> Records:
    if np.count_nonzero(log.labels[split.train] == NORMAL) < MINIMUM_ROWS:
        notes.append("Too few rows are labelled normal for a guard. If all are normal, add --all-normal.")
        return Records(detector=Detector(model.encoder, model.network, None, Alarm(), names))
    known = replace(log, labels=np.where(log.labels < len(names), log.labels, UNLABELLED), classes=names)
    shipping = Shipping(known, split, log.take(split.test), (model.encoder, model.network), alarm)
    return shipping.records(notes.append)


def _class_count(network: Network | FloatNetwork) -> int:
    return max(network.outputs, 2)


def _as_it_is(network: Network, names: tuple[str, ...] | None) -> Detector:
    source = network.layers[0].input
    tags = [Tag(f"input{index}") for index in range(network.inputs)]
    given = ScaledInt8(network, affine_encoder(tags, source.scale, source.zero_point))
    given, names = normal_first(given, names or default_names(_class_count(network)))
    return Detector(given.encoder, given.network, None, Alarm(), names)


def _check_tags(log: Dataset, inputs: int) -> None:
    if words := [tag.name for tag in log.tags if tag.categories]:
        raise DkdcError(
            f"The column {words[0]!r} holds words, and the model does not say what numbers they became. "
            "Save the log with the numbers that the model was trained on, or --ignore the column."
        )
    if len(log.tags) != inputs:
        raise DkdcError(
            f"The model takes {inputs} inputs, but the log gives {len(log.tags)} tags. "
            "`dkdc inspect` lists them; --ignore and --keep change them."
        )


def _class_names(model: Scaled, log: Dataset, split: Split, notes: list[str]) -> tuple[str, ...]:
    count, rows = _class_count(model.network), sample_rows(log, split.train)
    answers = model.answers(log.readings[rows])
    if names := names_from_log(log, rows, answers, count):
        notes.append(f"By its answers on the log, the model's outputs are: {', '.join(names)}.")
        return names
    check_first_is_normal(log, rows, answers)
    names = log.classes if len(log.classes) == count else default_names(count)
    if len(log.classes) > 1:
        notes.append(
            "The model's answers do not follow the log's labels. "
            "Check that the log's columns are in the order and the units that the model was trained on."
        )
    notes.append(_assumed(names))
    return names


def _assumed(names: tuple[str, ...]) -> str:
    return f"The model's outputs are taken to be: {', '.join(names)}. If not, name them with --class."


def _f1_scores(models: Sequence[Scaled], log: Dataset, split: Split, notes: list[str]) -> list[float]:
    rows = split.validation if len(split.validation) else split.train
    answers = [model.answers(log.readings[rows]) for model in models]
    labels = log.labels[rows]
    if not (labels > NORMAL).any():
        notes.append("With no labelled attack to score on, F1 counts the float model's answers as the truth.")
        labels = answers[0]
    return [score(labels, predicted, log.classes).f1 for predicted in answers]
