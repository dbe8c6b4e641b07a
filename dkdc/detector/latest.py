"""Keeps what was made from the latest detector. A build exports one for several cores and targets."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from dkdc.detector.detector import Detector

Item = TypeVar("Item")


class Latest(Generic[Item]):
    def __init__(self) -> None:
        self._made: dict[str, dict[Hashable, Item]] = {}

    def get(self, detector: Detector, settings: Hashable, make: Callable[[], Item]) -> Item:
        made = self._made.get(detector.hash, {})
        self._made = {detector.hash: made}
        if settings not in made:
            made[settings] = make()
        return made[settings]
