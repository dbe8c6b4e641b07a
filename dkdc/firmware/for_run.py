"""Builds a run's detector into a node, and writes its images."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import msgspec

from dkdc.base.errors import DkdcError
from dkdc.detector.alarm import MAINTENANCE_HOURS
from dkdc.export.memories import memory_named
from dkdc.export.options import Goal
from dkdc.firmware.boards import Board, Memory
from dkdc.firmware.build import Firmware, link_node
from dkdc.firmware.endpoints import Network
from dkdc.firmware.folder import write_firmware, write_program
from dkdc.firmware.linux import link_program
from dkdc.firmware.node import Mode, Node, scan_period
from dkdc.firmware.plan import Bus
from dkdc.firmware.storage import LIFE_YEARS
from dkdc.firmware.tagmap import MapSource, read_tag_map
from dkdc.run.folder import Run
from dkdc.run.layout import FIRMWARE
from dkdc.toolchain.compilers import Compiler


@dataclass(frozen=True)
class FirmwareResult:
    firmware: Firmware
    node: Node
    images: tuple[Path, ...]
    """The ELF file or the Linux program first."""
    notes: tuple[str, ...]


class NodeSettings(TypedDict, total=False):
    """What every node can be told. The options of `dkdc firmware` have the same names."""

    bus: Bus | None
    period: float | None
    stale: float | None
    print_scans: bool
    host: str | None
    serve: str | int | None
    keep_state: bool
    save_every: float | None
    maintenance_hours: float


def node_for(
    run: Run,
    board: Board | None,
    tag_map: MapSource | None,
    mode: Mode | None = None,
    *,
    bus: Bus | None = None,
    period: float | None = None,
    stale: float | None = None,
    print_scans: bool = False,
    host: str | None = None,
    serve: str | int | None = None,
    keep_state: bool = True,
    save_every: float | None = None,
    maintenance_hours: float = MAINTENANCE_HOURS,
) -> Node:
    """What the user left out comes from the run and the board. A package has no board."""
    if tag_map is not None:
        run.manifest.check_fit_for_service()
    bus, network = bus or Bus(), None
    if board is None or board.linux:
        network = Network.of(host, serve)
    elif host is not None or serve is not None:
        raise DkdcError(
            f"{board.name} has no network, so leave out --host and --serve. "
            "For Modbus TCP, choose a Linux board, or give --map to `dkdc export`."
        )
    else:
        bus = replace(bus, framing=bus.framing or board.framings[0])
    return Node(
        mode=mode or ("rows" if tag_map is None else "poll"),
        places=() if tag_map is None else read_tag_map(tag_map, run.detector.tags),
        bus=bus,
        period=scan_period(run, period),
        stale=stale,
        print_scans=print_scans,
        network=network,
        keep_state=keep_state,
        save_every=save_every,
        maintenance_hours=maintenance_hours,
    )


def write_node(
    run: Run, node: Node, board: Board, optimize: Goal, compiler: Compiler | None, out: Path | str | None
) -> FirmwareResult:
    folder = run.path / FIRMWARE / board.name if out is None else Path(out)
    if board.linux:
        if compiler == "gcc":
            raise DkdcError("Zig builds the Linux node, so leave out --compiler.")
        firmware, files = link_program(run.detector, node, board, optimize)
        images = write_program(run, folder, firmware, files)
    else:
        built = link_node(run.detector, node, board, optimize, compiler)
        firmware, images = built.firmware, write_firmware(run, folder, built)
    return FirmwareResult(
        firmware, node, tuple(images), _period_notes(run, node) + _state_notes(node, firmware)
    )


def _state_notes(node: Node, firmware: Firmware) -> tuple[str, ...]:
    if firmware.storage is None and node.keep_state:
        return (f"The board.toml of {firmware.board.name} has no [state], so a restart clears the detector.",)
    if firmware.storage and firmware.storage.years < LIFE_YEARS:
        return (f"Saved so often, the state wears its flash out in {firmware.storage.years:.2g} years.",)
    return ()


def _period_notes(run: Run, node: Node) -> tuple[str, ...]:
    trained = run.manifest.period_seconds
    if node.mode == "rows" or trained == node.period:
        return ()
    if trained is None:
        return (
            f"The training log had no times. If its rows were not {node.period:g} s apart, set --period.",
        )
    return (
        f"The training log's rows were {trained:g} s apart. The guard and the alarm's delays count scans, "
        "so the measured scores hold only at that period.",
    )


def with_memory(board: Board, memory: str | None) -> Board:
    """The board with another of the memories that code can be tuned for."""
    if memory is None:
        return board
    if board.linux:
        raise DkdcError(f"--memory is for microcontrollers, and {board.name} is none.")
    return msgspec.structs.replace(board, memory=memory_named(memory).name)


def limited(board: Board, flash: int | None, ram: int | None) -> Board:
    """The board with no more than so many bytes of each memory."""
    if board.linux and (flash, ram) != (None, None):
        raise DkdcError(f"--flash-limit and --ram-limit are for microcontrollers, and {board.name} is none.")

    def within(memory: Memory, limit: int | None) -> Memory:
        if limit is not None and not 0 < limit <= memory.size:
            raise DkdcError(f"A limit of {limit:,} bytes is not within the {memory.size:,} of {board.name}.")
        return Memory(memory.start, limit or memory.size)

    return msgspec.structs.replace(board, flash=within(board.flash, flash), ram=within(board.ram, ram))
