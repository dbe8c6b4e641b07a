"""What `run.json` says of a run."""

import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from dkdc.base.errors import DkdcError
from dkdc.data.dataset import Source
from dkdc.run.layout import MANIFEST
from dkdc.run.migrations import FORMAT_VERSION
from dkdc.scores.parity import Parity

OTHER_SPLIT_NOTE = (
    "These scores flatter: the teacher was trained under an earlier release's split, so it may have learnt "
    "from rows that are now held out. For true scores, run `dkdc build` on the log."
)
AMENDED_NOTE = (
    "The detector has accepted periods or mutes. Its alarm scores, false alarms and blind spots here are "
    "from before them. To measure it as it is, run `dkdc score` on a log that it has not learnt."
)
_ASSUMED_OUTPUTS = (
    "Nothing has shown which of the model's outputs means normal, so its alarm may be the wrong way round. "
    "Import it again with --data LOG, or name its outputs in order, as in --class normal --class attack."
)


def tool_versions() -> dict[str, str]:
    packages = ("dkdc", "numpy", "polars", "scikit-learn", "torch")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


@dataclass(frozen=True)
class Manifest:
    """Where a run came from."""

    seed: int = 0
    student_seed: int | None = None
    """Where the student was distilled again with another seed."""
    recipe: dict[str, Any] = field(default_factory=dict)
    logs: tuple[Source, ...] = ()
    test_logs: tuple[Source, ...] = ()
    rows_sha256: str = ""
    """Of the training log's readings and labels, whatever files held them."""
    split_sha256: str = ""
    """Of the split that the teacher learnt under. Empty where the release that trained it did not say."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The options that the logs were read with."""
    model: Source | None = None
    """The file that the network was imported from."""
    outputs_assumed: bool = False
    """Whether nothing showed which of that network's outputs means normal, so that the first was taken."""
    simulated: bool = False
    period_seconds: float | None = None
    """The time between the log's rows, which is the scan period that the detector expects."""
    false_alarms: float | None = None
    """The budget for a month, where one was given."""
    standing_hours: float | None = None
    """In alarm before a check becomes a standing condition, where that was given."""
    amendment: str = ""
    """What `accept` or `mute` did to make this version from the one before. Empty for one that was built."""
    parity: Parity | None = None
    notes: tuple[str, ...] = ()
    """What a reader of the results should know."""
    tools: dict[str, str] = field(default_factory=tool_versions)
    records: dict[str, str] = field(default_factory=dict)
    """Each record's SHA-256."""
    dkdc_run_format: int = FORMAT_VERSION

    @property
    def has_detector(self) -> bool:
        return "detector" in self.records

    @property
    def doubt(self) -> str | None:
        """What makes every alarm of this run unsure. Such a run may be measured, but not put in service."""
        return _ASSUMED_OUTPUTS if self.outputs_assumed else None

    def check_fit_for_service(self) -> None:
        if self.doubt:
            raise DkdcError(self.doubt)

    @property
    def made_by(self) -> str:
        """The command that made this version. Of those that train, only `build` measures."""
        if self.amendment or self.model:
            return self.amendment or "import"
        return "build" if "bench" in self.records else "distill" if self.has_detector else "train"

    def encoded(self) -> bytes:
        """The same before and after it is stored, though a caller's numbers be integers or NumPy's."""
        stored = msgspec.json.decode(msgspec.json.encode(self, enc_hook=np.generic.item), type=Manifest)
        return msgspec.json.format(msgspec.json.encode(stored)) + b"\n"


@dataclass(frozen=True)
class _Format:
    dkdc_run_format: int


def read_manifest(run: Path) -> Manifest:
    if not (run / MANIFEST).is_file():
        raise DkdcError(f"There is no run in {run}. Make one with `dkdc build`, or name its folder.")
    text = (run / MANIFEST).read_bytes()
    try:
        if msgspec.json.decode(text, type=_Format).dkdc_run_format > FORMAT_VERSION:
            raise DkdcError(f"The run in {run} was written by a later dkdc. Upgrade dkdc to open it.")
        return msgspec.json.decode(text, type=Manifest)
    except msgspec.DecodeError as error:
        raise DkdcError(f"{run / MANIFEST} is not a run's manifest ({error}). Name another folder.") from None
