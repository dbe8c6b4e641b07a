"""Snapshots from which an interrupted training goes on to the same result."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dkdc.base.archive import pack, unpack
from dkdc.base.output import replace_file
from dkdc.records.models import History, State


@dataclass(frozen=True)
class Snapshot:
    step: int
    model: State
    optimiser: State
    best: State
    history: History


class Checkpoints:
    """A folder of snapshots, each named by a digest of all that it was made from."""

    def __init__(self, folder: Path | None, digest: bytes = b"") -> None:
        self._folder, self._digest = folder, digest

    def depending_on(self, *inputs: object) -> "Checkpoints":
        if self._folder is None:
            return self
        parts = [_digest(own) for own in inputs]
        return Checkpoints(self._folder, _digest((self._digest, parts)))

    def load(self, stage: str) -> Snapshot | None:
        if self._folder is None:
            return None
        try:
            return unpack(self._path(self._folder, stage).read_bytes(), Snapshot)
        except (OSError, ValueError, EOFError):
            return None  # absent or damaged: training the stage again gives the same result

    def save(self, stage: str, snapshot: Snapshot) -> None:
        if self._folder is None:
            return
        replace_file(self._path(self._folder, stage), pack(snapshot))

    def _path(self, folder: Path, stage: str) -> Path:
        return folder / f"{hashlib.sha256(self._digest + stage.encode()).hexdigest()[:24]}.checkpoint"


def _digest(value: object) -> bytes:
    if isinstance(value, np.ndarray):  # packing would copy a whole log three times
        value = value.shape, value.dtype.str, hashlib.sha256(np.ascontiguousarray(value).data).digest()
    return hashlib.sha256(pack(value)).digest()
