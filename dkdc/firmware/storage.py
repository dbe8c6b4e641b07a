"""Where a node keeps its detector's state, and how often that storage endures a save."""

import math
from dataclasses import dataclass

from dkdc.detector.compiler.device import device_scan
from dkdc.detector.detector import Detector
from dkdc.detector.saved_state import SavedState
from dkdc.firmware.boards import Board

LIFE_YEARS = 20
"""For which the storage must last, by default."""
SHORTEST_SAVE_SECONDS = 60.0
"""By default. More saves would keep little more of what the detector knows."""

_LONGEST_SAVE_SECONDS = 7 * 86400.0  # the node counts four of these in 32 bits of milliseconds
_YEAR_SECONDS = 365.25 * 86400
_RECORD_HEADER_BYTES = 8
_SHARE_OF_FLASH = 4  # a quarter
_FEWEST_BLOCKS = 2  # one holds the last record while another is erased


@dataclass(frozen=True)
class Storage:
    save_seconds: float
    """Between two saves, on average."""
    endures: int | None = None
    """Saves, where that is known."""

    @staticmethod
    def lasting(endures: int | None, save_seconds: float | None) -> "Storage":
        """Unless told how often to save, it is as often as lasts for LIFE_YEARS."""
        if save_seconds is None:
            needed = math.ceil(LIFE_YEARS * _YEAR_SECONDS / endures) if endures else 0
            save_seconds = min(max(needed, SHORTEST_SAVE_SECONDS), _LONGEST_SAVE_SECONDS)
        return Storage(save_seconds, endures)

    @property
    def years(self) -> float:
        return math.inf if self.endures is None else self.endures * self.save_seconds / _YEAR_SECONDS


@dataclass(frozen=True)
class Ring:
    """The top of a board's flash, as slots for one record each. flash_store.c fills them in turn."""

    start: int
    size: int
    slot: int
    block: int
    """The least that can be erased without harm to another slot."""
    endurance: int

    @staticmethod
    def of(board: Board, detector: Detector, image_bytes: int = 0) -> "Ring | None":
        """A share of the flash, or what an image leaves of that, but never too little to be safe."""
        if board.state is None:
            return None
        slot = 1 << (state_bytes(detector) + _RECORD_HEADER_BYTES - 1).bit_length()
        block = max(slot, board.state.page)
        end = (board.flash.start + board.flash.size) // block * block
        room = min(board.flash.size // _SHARE_OF_FLASH, end - board.flash.start - image_bytes)
        size = max(room // block, _FEWEST_BLOCKS) * block
        start = max(end - size, board.flash.start)  # too small a flash leaves the image no room
        return Ring(start, size, slot, block, board.state.endurance)

    @property
    def endures(self) -> int:
        return self.size // self.slot * self.endurance

    def least_flash(self, board: Board, image_bytes: int) -> int:
        """That holds such an image and the smallest ring."""
        blocks = math.ceil((board.flash.start + image_bytes) / self.block) + _FEWEST_BLOCKS
        return blocks * self.block - board.flash.start


def state_bytes(detector: Detector) -> int:
    return SavedState(detector, device_scan(detector)).size
