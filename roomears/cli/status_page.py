"""A network's status as plain text."""

from datetime import timedelta

from roomears.cli.text import table
from roomears.common.updates import LiveTalker, NodeStatus, Status

_NODE_HEADS = ["Node", "State", "Host", "Level", "Drift", "Loss", "Device lost", "Load", "Round trip"]


def status_page(status: Status) -> str:
    running = "waiting for audio" if status.zero_utc_s is None else timedelta(seconds=max(round(status.time_s), 0))
    ring = f"{' > '.join(status.ring)}, a lap in {_figure(status.lap_ms, '.0f', ' ms')}" if status.ring else "none"
    summary = [
        ["Running", f"{running} ({status.method}, {status.output}), load {status.load:.0%}"],
        ["Ring", ring],
        ["Delay", _figure(status.delay_ms, ".0f", " ms")],
        ["Recording", status.recording or "-"],
    ]
    nodes = table([_NODE_HEADS, *map(_node_row, status.nodes)]) if status.nodes else "No node has joined."
    faults = [f"Node {node.name}: {fault.removesuffix('.')}." for node in status.nodes for fault in node.faults]
    talkers = table([["Talker", "Now", "Where"], *map(_talker_row, status.talkers)]) if status.talkers else ""
    return "\n\n".join(filter(None, [table(summary), nodes, "\n".join(faults), talkers or "Nobody has spoken."]))


def _node_row(node: NodeStatus) -> list[str]:
    figures = [
        _figure(node.level_db, ".0f", " dB"),
        _figure(node.drift_ppm, "+z.1f", " ppm"),
        f"{node.loss:.1%}",
        f"{node.lost_s:.1f} s",
        f"{node.load:.0%}",
        _figure(node.round_trip_ms, ".1f", " ms"),
    ]
    is_there = node.state not in ("down", "expected")
    return [node.name, node.state, node.host or "-", *(figure if is_there else "-" for figure in figures)]


def _talker_row(talker: LiveTalker) -> list[str]:
    where = ", ".join(f"{degrees:.0f} deg from {node}" for node, degrees in talker.bearings_deg.items())
    if talker.position:
        where = f"{', '.join(f'{metres:.2f}' for metres in talker.position)} m"
    return [str(talker.id), "speaking" if talker.speaking else "quiet", where or "-"]


def _figure(value: float | None, form: str, unit: str) -> str:
    return "-" if value is None else f"{value:{form}}{unit}"
