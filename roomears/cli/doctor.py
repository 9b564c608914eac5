"""`roomears doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomears.cli.options import CoordinatorAt, KeyFile
from roomears.cli.service import json_line
from roomears.cli.text import say
from roomears.common.errors import InputError

if TYPE_CHECKING:
    from roomears.common.checkup import Check, Checkup
    from roomears.common.faults import Fault

_MOST_IN_SUMMARY = 5


def doctor(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="One RIG.toml, or one audio file for each node. With none, the running network."),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Check the running network, even if the rig has files.")] = False,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="How long to listen live. By default 20.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object, on one line.")] = False,
    key: KeyFile = None,
    coordinator: CoordinatorAt = None,
) -> None:
    """Check a set-up, and name the node, the channel and the fix for each fault.

    It needs speech, best from three places or more. The exit status is 0 with no fault, and 2 with any.
    """
    paths = [Path(name) for name in inputs or ()]
    is_live = live or not paths or (seconds, key, coordinator) != (None, None, None) or _has_only_devices(paths)
    checkup = _listen(paths, seconds, key, coordinator) if is_live else _read(paths)
    say(json_line(checkup) if json else page(checkup))
    if checkup.faults:
        raise InputError(_summary(checkup.faults))


def _has_only_devices(paths: list[Path]) -> bool:
    from roomears.common.rig import load_rig
    from roomears.runtime.recordings import is_rig_path

    nodes = load_rig(paths[0]).nodes if len(paths) == 1 and is_rig_path(paths[0]) else []
    return any(node.device for node in nodes) and not any(node.paths for node in nodes)


def _read(paths: list[Path]) -> "Checkup":
    from roomears.cli.report import progress_bar

    with progress_bar() as progress:
        from roomears.runtime.doctor import doctor

        return doctor(paths, progress=progress)


def _listen(paths: list[Path], seconds: float | None, key: Path | None, coordinator: str | None) -> "Checkup":
    from roomears.cli.report import progress_bar
    from roomears.runtime.network.doctor import LISTEN_S, doctor_live
    from roomears.runtime.recordings import is_rig_path

    if len(paths) > 1 or not all(map(is_rig_path, paths)):
        raise InputError("--live, --seconds, --key and --coordinator are for a running network. Give a rig or nothing.")
    seconds = LISTEN_S if seconds is None else seconds
    with progress_bar() as progress:
        return doctor_live(
            next(iter(paths), None), coordinator=coordinator, key=key, seconds=seconds, progress=progress
        )


def page(checkup: "Checkup") -> str:
    heard = f"{_counted(len(checkup.nodes), 'node')}, {checkup.heard_s:g} s, {_counted(checkup.talkers, 'talker')}"
    parts = [f"Found {_counted(len(checkup.faults), 'fault')} ({heard})."]
    if not checkup.talkers:
        parts[0] += " Most checks need speech, so try again while people talk."
    parts += map(_paragraph, checkup.faults)
    checked = [f"  {check.name}{_whose(check.checked, checkup)}" for check in checkup.checks if check.checked]
    unchecked = [line for check in checkup.checks for line in _reasons(check, checkup)]
    parts += [
        "\n".join([head, *lines]) for head, lines in (("Checked:", checked), ("Not checked:", unchecked)) if lines
    ]
    return "\n\n".join(parts)


def _paragraph(fault: "Fault") -> str:
    bare = fault.model_copy(update={"fix": ""}).warning
    return f"{bare}\n  Fix: {fault.fix}" if fault.fix else bare


def _reasons(check: "Check", checkup: "Checkup") -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for node, reason in check.unchecked.items():
        by_reason.setdefault(reason, []).append(node)
    return [f"  {check.name}{_whose(nodes, checkup)}: {reason}" for reason, nodes in by_reason.items()]


def _whose(nodes: list[str], checkup: "Checkup") -> str:
    return "" if nodes == checkup.nodes else f" ({', '.join(nodes)})"


def _summary(faults: "list[Fault]") -> str:
    from roomears.common.faults import listed

    named = [
        f"{fault.node}{', ' + listed('channel', fault.channels) if fault.channels else ''} ({fault.kind})"
        for fault in faults
    ]
    if len(named) > _MOST_IN_SUMMARY:
        named[_MOST_IN_SUMMARY - 1 :] = ["and more"]
    return f"the set-up has {_counted(len(faults), 'fault')}: {'; '.join(named)}."


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
