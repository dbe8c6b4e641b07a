"""Helpers that several test files share."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from dkdc.data.dataset import Dataset, Tag
from dkdc.data.split import split_rows
from dkdc.detector.random_network import random_network
from dkdc.encoding import fit_encoder

ROOT = Path(__file__).parent.parent


def _lacking(what):
    """Skips the test, or fails it where nothing may skip."""
    if os.environ.get("DKDC_REQUIRE_TOOLS"):
        pytest.fail(what)
    pytest.skip(what, allow_module_level=True)


def require_tool(name):
    """The path of a system tool."""
    return shutil.which(name) or _lacking(f"{name} is not installed")


def require_tflite_micro():
    if find_spec("tflite_micro") is None:
        _lacking("TFLite Micro is not installed: it has wheels only for Linux on x86-64")


def public_data(relative):
    """A file of the public data sets. They are not part of the project, so a checkout may have none."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.exists():
        pytest.skip("the public data sets are absent")
    if not (folder / relative).exists():
        _lacking(f"the public data file {relative} is absent")
    return folder / relative


def toy_dataset(tags=8, rows=600, seed=0, names=None, classes=("normal", "attack")):
    """Slow waves on many scales, a two-state tag, a constant, a long tail and a category, with attacks."""
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(rows)[:, None] / rng.uniform(5, 20, 3)) @ rng.normal(size=(3, tags))
    values = waves + rng.normal(0, 0.05, waves.shape)
    episode = np.arange(rows) // (rows // 30)
    labels = np.where(episode % 5 == 3, 1 + episode // 5 % max(len(classes) - 1, 1), 0) * (len(classes) > 1)
    values[np.arange(rows), (labels - 1) % tags] += 6 * (labels > 0)
    values = (values + rng.choice([0, 10, 1000], tags)) * 10.0 ** rng.integers(-3, 4, tags)
    listed = [Tag(name) for name in names or [f"T{index}" for index in range(tags)]]
    if tags >= 8:
        values[:, -4] = 1 + (waves[:, 0] > 0)
        values[:, -3] = 7.5
        values[:, -2] = np.floor(np.exp(rng.exponential(2.5, rows)))
        values[:, -1] = rng.integers(0, 3, rows)
        listed[-1] = Tag(listed[-1].name, ("auto", "manual", "off"))
    times = np.datetime64("2024-01-01", "ms") + np.arange(rows) * np.timedelta64(1, "s")
    return Dataset(tuple(listed), values.astype(np.float32), labels.astype(np.int16), tuple(classes), times)


def toy_detector(data=None, hidden=(12,), curve="asinh", seed=0, pruned=0.0):
    """A fitted encoder, guard and alarm around a random network: quick to make, and needing no torch.

    With `hidden=None` there is no network.
    """
    from dkdc.pipeline.detector import fit_detector

    data = toy_dataset(seed=seed) if data is None else data
    split = split_rows(data, seed, test_share=0)
    encoder = fit_encoder(data, split.train, curve)
    shape = (encoder.inputs, *(hidden or ()), len(data.classes))
    network = None if hidden is None else random_network(shape, seed, pruned=pruned)
    return fit_detector(data, split, encoder, network)


def student_of(data, split, teacher, recipe, **options):
    from dkdc.distill.student import distil
    from dkdc.distill.student_rows import StudentRows

    return distil(StudentRows.of(data, split, teacher.encoder, recipe), teacher, recipe, **options)
