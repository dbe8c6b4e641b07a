"""The C that every runtime shares: all of a detector but the definition of `detector_invoke`."""

from dataclasses import replace

from dkdc.detector.check_ids import check_ids
from dkdc.detector.detector import Detector
from dkdc.detector.latest import Latest
from dkdc.export.c_text import render
from dkdc.export.header import header_sources, names_flash_bound
from dkdc.export.options import ExportOptions, Files
from dkdc.export.scan_c import PrintedScan
from dkdc.export.self_test import self_test_flash_bound, self_test_sources

_EXPLAIN_AND_SAVE_BYTES, _ID_BYTES = 300, 2
_printed: Latest[Files] = Latest()


def scan_sources(detector: Detector, options: ExportOptions) -> Files:
    """The header, the names, the encoder and the scan."""
    scan = PrintedScan(detector, options)
    key = replace(options, period_seconds=None)  # only the header tells the period
    sources = _printed.get(detector, key, scan.sources)
    return header_sources(detector, options, scan.public_types(), scan.most_cycles()) | sources


def common_sources(detector: Detector, options: ExportOptions) -> Files:
    prefix, saved = options.prefix, PrintedScan(detector, options).saved_state
    return {
        **scan_sources(detector, options),
        **self_test_sources(detector, prefix),
        f"{prefix}_explain.c": render("explain.c.j2", prefix, ids=check_ids(detector)),
        f"{prefix}_saved_state.c": render(
            "saved_state.c.j2", prefix, identity=saved.identity, size=saved.size
        ),
    }


def common_flash_bound(detector: Detector, options: ExportOptions) -> int:
    scan = PrintedScan(detector, options)
    small_files = _EXPLAIN_AND_SAVE_BYTES + _ID_BYTES * len(check_ids(detector))
    return names_flash_bound(detector) + scan.flash_bound() + self_test_flash_bound(detector) + small_files


def no_network_sources(prefix: str) -> Files:
    """What stands for the network in a detector that is a guard alone."""
    return {f"{prefix}_network.c": render("no_network.c.j2", prefix)}
