"""The detector as C that needs no runtime."""

from dataclasses import replace
from functools import partial

from dkdc.base.errors import DkdcError
from dkdc.detector.detector import Detector
from dkdc.detector.latest import Latest
from dkdc.export.common import common_flash_bound, common_sources, no_network_sources
from dkdc.export.kernels import network_sources
from dkdc.export.kernels.choice import FlashLimitError
from dkdc.export.options import ExportOptions, Files
from dkdc.export.tuning import bytes_beside_network, scan_options

_networks: Latest[Files] = Latest()


def export_c(detector: Detector, options: ExportOptions) -> Files:
    """Under a flash limit, the encoder and the guard shrink only if no network code fits beside them."""
    scan = scan_options(detector, options)
    if options.flash_limit is None:
        return common_sources(detector, scan) | _network_sources(detector, options)
    for goal in dict.fromkeys((scan.optimize, "size")):
        around = replace(options, optimize=goal)
        needed = common_flash_bound(detector, around)
        try:
            network = _network_sources(detector, replace(options, flash_limit=options.flash_limit - needed))
        except FlashLimitError as error:
            needed += error.smallest
            continue
        if needed <= options.flash_limit:
            return common_sources(detector, around) | network
    raise DkdcError(
        f"The detector does not fit in {options.flash_limit:,} bytes of flash on {options.core.name}: "
        f"its smallest form can take {needed:,}. Raise the limit, or train a narrower student."
    )


def _network_sources(detector: Detector, options: ExportOptions) -> Files:
    if detector.network is None:
        return no_network_sources(options.prefix)
    make = partial(network_sources, detector.network, options, bytes_beside_network(detector, options))
    return _networks.get(detector, replace(options, period_seconds=None), make)
