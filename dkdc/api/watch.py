"""Runs a detector beside a live PLC: to check a tag map, or as a service."""

from collections.abc import Callable, Generator
from pathlib import Path

from dkdc.base.output import write_generated
from dkdc.detector.alarm import MAINTENANCE_HOURS
from dkdc.firmware.endpoints import Network
from dkdc.firmware.node import scan_period
from dkdc.firmware.plan import Bus
from dkdc.firmware.registers import register_list as list_registers
from dkdc.firmware.tagmap import MapSource
from dkdc.gateway.controls import Controls
from dkdc.gateway.events import Event
from dkdc.gateway.link import choose_link
from dkdc.gateway.options import Mqtt, OpcUa
from dkdc.gateway.outputs.dispatch import Outputs
from dkdc.gateway.watch import Poll, Watch
from dkdc.run.folder import Run


def watch(
    run: Run | Path | str,
    tag_map: MapSource | None = None,
    *,
    host: str | None = None,
    port: str | None = None,
    opcua: OpcUa | None = None,
    bus: Bus | None = None,
    period: float | None = None,
    name: str | None = None,
    events: Path | str | None = None,
    on_event: Callable[[Event], object] | None = None,
    print_scans: bool = False,
    mqtt: Mqtt | str | None = None,
    syslog: str | None = None,
    serve: str | int | None = None,
    register_list: Path | str | None = None,
    state: Path | str | bool = True,
    controls: Controls | None = None,
    maintenance_hours: float = MAINTENANCE_HOURS,
) -> Generator[Poll, None, None]:
    """Polls over Modbus TCP to `host`, RTU on `port`, or `opcua`, until it is closed or `controls` stops it.

    It only ever reads. Values come at least every two seconds. The detector counts scans, so it judges only
    one poll a period. The arguments are the options of `dkdc watch`; `state=False` is `--no-state`.
    `on_event` is called with each event, in a thread of its own.
    """
    run, controls = Run.open(run), controls or Controls()
    run.manifest.check_fit_for_service()
    link = choose_link(run.detector.tags, tag_map, host, port, opcua, bus or Bus(), controls.stopping)
    if register_list is not None:
        path = Path(register_list)
        write_generated(path.parent, {path.name: list_registers(run.detector)}, path.name)
    broker = Mqtt(mqtt) if isinstance(mqtt, str) else mqtt
    outputs = Outputs(events, on_event, print_scans, broker, syslog, Network.of(None, serve).server)
    period = scan_period(run, period)
    yield from Watch(run, link, period, name or link.address, outputs, controls, maintenance_hours).polls(
        state
    )
