"""Runs a detector on every target, and scores each against the same labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from dkdc.base.arrays import Bool, Int8
from dkdc.base.progress import Progress, silent
from dkdc.base.worker import Worker
from dkdc.bench.emulated_detector import rows_a_second
from dkdc.bench.interpreters import has_tflite_micro, run_litert, run_tflite_micro
from dkdc.bench.on_core import OnCore, run_on_core
from dkdc.bench.options import ALL_CORES, BenchOptions
from dkdc.bench.peers import peers_on
from dkdc.bench.workload import Workload, sample
from dkdc.cores import CORES
from dkdc.data.dataset import NORMAL, UNLABELLED, Dataset
from dkdc.detector.detector import Detector
from dkdc.detector.network import Network
from dkdc.detector.remembering import Smoother, restarts
from dkdc.detector.scanner import student_margins
from dkdc.export.tflite import to_tflite
from dkdc.records.bench_result import REFERENCE, TRIAL, BenchResult, TargetResult
from dkdc.scores.metrics import Labels, Scores, score
from dkdc.toolchain.qemu_core import QEMU, can_emulate
from dkdc.toolchain.stress import random_readings
from dkdc.toolchain.verdict_fields import ALARM, CLASS_INDEX
from dkdc.trial.catches import trial_scores, with_shipped_student

_STAGE = "Measuring"
_TWO_CLASSES = ("normal", "attack")


def bench_detector(
    detector: Detector,
    test_rows: Dataset | None,
    other_models: Mapping[str, Labels] | None = None,
    options: BenchOptions | None = None,
    progress: Progress = silent,
    *,
    trial: Detector | None = None,
    worker: Worker | None = None,
) -> BenchResult:
    """`other_models` gives, by name, the class of each test row by the teacher and the like.

    Where the detector's guard has learnt the test rows, its alarms are scored by `trial`, which has not.
    A `worker` takes the last of several cores.
    """
    options = options or BenchOptions()
    notes = []
    if ALL_CORES in options.cores:
        cores = [core for core in CORES.values() if can_emulate(core)]
        notes += [
            f"{name} was not run: it needs {QEMU}." for name, core in CORES.items() if core not in cores
        ]
    else:
        cores = [CORES[name] for name in dict.fromkeys(options.cores)]
    progress(_STAGE, 0, len(cores) + 1)
    data = test_rows or random_readings(detector)
    whole = Workload.of(detector, data)
    budget = rows_a_second(detector)
    sampled = sample(data, options.rows or (budget if len(data) > 2 * budget else len(data)))
    part = whole if sampled is data else Workload.of(detector, sampled)
    emulations: list[Callable[[], OnCore]] = [
        partial(run_on_core, detector, core, part, options) for core in cores
    ]
    if worker and len(cores) > 1:
        emulations[-1] = worker.start(emulations[-1])

    targets = [
        TargetResult(name, len(data), _scores(detector, data, classes))
        for name, classes in (other_models or {}).items()
    ]
    targets.append(_reference(detector, whole))
    if detector.network is not None:
        targets.append(_interpreted("LiteRT", run_litert, detector, whole, bit_exact=False))
    if part is not whole:
        targets.append(_reference(detector, part))
    if detector.network is not None and has_tflite_micro():
        targets.append(_interpreted("TFLite Micro", run_tflite_micro, detector, part, bit_exact=True))
    elif detector.network is not None:
        notes.append("TFLite Micro was not run: its Python package exists only for Linux on x86-64.")

    results = []
    for done, (core, emulation) in enumerate(zip(cores, emulations, strict=True), 1):
        progress(_STAGE, done, len(cores) + 1)
        on_core = emulation()
        scores = _scores(detector, part.data, _answers(detector, on_core.fields))
        targets.append(_compared(f"{core.name}, emulated", scores, on_core.differs, bit_exact=True))
        peers = peers_on(core, detector, part, options) if options.peers else ()
        results.append(replace(on_core.result, peers=peers))
    if options.peers and detector.network is None:
        notes.append("The peers run networks, and this detector has none.")
    progress(_STAGE, len(cores) + 1, len(cores) + 1)

    verdicts = whole.verdicts
    if trial is not None and trial is not detector:
        verdicts = trial.scan(data)
        notes.append(
            "Alarms are scored before the guard learnt the test rows. Parity and costs are of what ships."
        )
        if with_shipped_student(trial, detector) is not trial:
            notes.append(
                "The shipped student was tightened on the test rows. Catches are the worse of the two."
            )
        if detector.network is None:
            scored = TargetResult(TRIAL, len(data), _scores(detector, data, verdicts.alarm))
            targets = [scored, *(replace(target, scores=None) for target in targets)]
    labelled = bool((data.labels != UNLABELLED).any())
    return BenchResult(
        detector=detector.hash,
        shape=detector.network.shape if detector.network else None,
        optimize=options.optimize,
        clock_mhz=options.megahertz,
        data="random readings" if not test_rows else "simulated test rows" if data.simulated else "test rows",
        scored=_scored(detector),
        targets=tuple(targets),
        alarms=trial_scores(trial or detector, detector, data, verdicts) if labelled else None,
        cores=tuple(results),
        notes=tuple(notes),
        memory=options.memory,
    )


def _scored(detector: Detector) -> Literal["attack class", "macro mean of classes", "alarms"]:
    if detector.network is None:
        return "alarms"
    return "attack class" if len(detector.classes) == 2 else "macro mean of classes"


def _scores(detector: Detector, data: Dataset, predicted: Labels) -> Scores | None:
    if not (data.labels > NORMAL).any():
        return None
    if _scored(detector) == "macro mean of classes":
        return score(data.labels, predicted, data.classes)
    return score(np.minimum(data.labels, 1), predicted, _TWO_CLASSES)


def _answers(detector: Detector, fields: np.ndarray) -> Labels:
    """The student's class in each verdict, or the alarm where there is no student."""
    return fields[:, CLASS_INDEX if detector.network else ALARM]


def _reference(detector: Detector, workload: Workload) -> TargetResult:
    scores = _scores(detector, workload.data, _answers(detector, workload.fields))
    return TargetResult(REFERENCE, len(workload.data), scores)


def _interpreted(
    name: str, run: Callable[[bytes, Int8], Int8], detector: Detector, rows: Workload, *, bit_exact: bool
) -> TargetResult:
    assert detector.network is not None and rows.codes is not None
    logits = run(to_tflite(detector.network), rows.codes)
    smoothed = Smoother(detector.network)(logits, restarts(rows.data, np.arange(len(rows.data))))
    scores = _scores(detector, rows.data, _classes(detector.network, rows.codes, smoothed))
    return _compared(name, scores, {"logits": (logits != rows.logits).any(axis=1)}, bit_exact=bit_exact)


def _compared(name: str, scores: Scores | None, differs: dict[str, Bool], *, bit_exact: bool) -> TargetResult:
    rows = np.logical_or.reduce(list(differs.values()))
    parts = tuple(part for part, differing in differs.items() if differing.any())
    return TargetResult(name, len(rows), scores, int(rows.sum()), bit_exact, parts)


def _classes(network: Network, codes: Int8, logits: Int8) -> Labels:
    if network.reconstructions:
        return student_margins(network, codes, logits) > 0
    if network.outputs == 1:
        return logits[:, 0] > network.layers[-1].output.zero_point
    return np.asarray(logits.argmax(axis=1))
