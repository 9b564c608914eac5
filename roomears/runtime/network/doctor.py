"""Checking a running network. Its nodes and its coordinator make the checks; this listens for what they find."""

import math
import os
import time
from collections.abc import Callable
from contextlib import closing

from roomears.common.checkup import Checkup, Hearing
from roomears.common.errors import InputError
from roomears.common.faults import Fault
from roomears.common.rig import NodeSpec, Rig, load_rig
from roomears.common.soundings import AskLayout, Layout
from roomears.common.tomlfile import did_you_mean
from roomears.common.updates import NodeStatus, Status, Subscribe
from roomears.runtime.network.client import Client

LISTEN_S, LONGEST_S = 20.0, 600.0

_MOST_LOSS = 0.05
_MOST_LOST_S = 0.02
_ABSENCES = {
    "expected": "it has not joined",
    "down": "it has stopped answering",
    "no audio": "it sends no audio",
    "muted": "it is muted",
}


def doctor_live(
    rig: Rig | str | os.PathLike[str] | None = None,
    *,
    coordinator: str | None = None,
    key: str | os.PathLike[str] | None = None,
    seconds: float = LISTEN_S,
    progress: Callable[[str, float], None] | None = None,
) -> Checkup:
    """Listen to a running network while people talk, and find what is wrong with it.

    Args:
        rig: Names the nodes that should be there. The poses that are checked are those of the coordinator's own rig.
        coordinator: HOST[:PORT]. By default this machine is tried, and mDNS.
        key: The network's key file. By default $ROOMEARS_KEY, or ~/.config/roomears/network.key.
        seconds: How long to listen.
        progress: Called with the stage's name and the fraction of the time that has passed.

    Raises:
        InputError: The rig or the key is wrong, or no node has joined a network that has no rig.
        ConnectionError: No coordinator answers.
    """
    if not 0 < seconds <= LONGEST_S:
        raise InputError(f"The time to listen should be above 0 and up to {LONGEST_S:g} seconds (found {seconds:g}).")
    rig = rig if rig is None or isinstance(rig, Rig) else load_rig(rig)
    statuses: list[Status] = []
    parts: list[NodeSpec] = []
    began_s = math.inf
    with closing(Client(coordinator, key).ask([AskLayout(), Subscribe()])) as answers:
        for news in answers:
            if isinstance(news, Layout):
                parts = news.nodes
            elif isinstance(news, Status):
                began_s = min(began_s, time.monotonic())
                statuses.append(news)
                if (passed := (time.monotonic() - began_s) / seconds) >= 1:
                    break
                if progress:
                    progress("listening: please talk", passed)
    return checkup_of(statuses, parts, rig, seconds)


def checkup_of(statuses: list[Status], parts: list[NodeSpec], rig: Rig | None, heard_s: float) -> Checkup:
    """`parts` are the coordinator's nodes. The faults are those that stand at the end, and any loss on the way."""
    nodes = {node.name: node for node in statuses[-1].nodes}
    wanted = [own.name for own in (*rig.nodes, *rig.loudspeakers)] if rig else list(nodes)
    nodes |= {name: NodeStatus(name=name, state="expected") for name in wanted if name not in nodes}
    if not nodes:
        raise InputError("No node has joined the coordinator. Start `roomears node` on each array's machine.")
    missing = [name for name, node in nodes.items() if node.state == "expected"]
    faults = []
    for name, node in nodes.items():
        own = [Fault.of_sentence(name, sentence) for sentence in node.faults]
        if name not in wanted and node.state != "expected" and all(fault.kind != "unknown node" for fault in own):
            fix = f"Add it to the rig, or correct its --name.{did_you_mean(name, missing)}"
            own.append(Fault(kind="unknown node", node=name, what="it is not in the rig", fix=fix))
        history = [past for status in statuses for past in status.nodes if past.name == name]
        faults += own + _absence(node, is_explained=bool(own)) + _losses(history)
    known = {part.name: part for part in parts}
    loudspeakers = {own.name for own in rig.loudspeakers} if rig else nodes.keys() - known.keys() if parts else set()
    nodes = {name: node for name, node in nodes.items() if name not in loudspeakers}
    hearing = Hearing(
        nodes=[known.get(name, NodeSpec(name=name)) for name in nodes],
        absent={name: _ABSENCES[node.state] for name, node in nodes.items() if node.state != "live"},
        mics={part.name: len(mics) for part in parts if (mics := part.mics or part.channels)},
        talkers=len({talker.id for status in statuses for talker in status.talkers if talker.speaking}),
        heard_s=heard_s,
    )
    return hearing.checkup(faults)


def _absence(node: NodeStatus, is_explained: bool) -> list[Fault]:
    """A mute is somebody's wish, and no fault."""
    what = _ABSENCES.get(node.state, "")
    if node.state in ("expected", "down"):
        fix = "Start `roomears node` on its machine with this --name, and check its network and its key."
        return [Fault(kind="missing node", node=node.name, what=what, fix=fix)]
    if node.state == "no audio" and not is_explained:
        return [Fault(kind="device", node=node.name, what=what, fix="Check its input with `roomears devices`.")]
    return []


def _losses(history: list[NodeStatus]) -> list[Fault]:
    live, faults = [node for node in history if node.state == "live"], []
    if not live or history[-1].state != "live":
        return []
    if (lost_s := live[-1].lost_s - live[0].lost_s) > _MOST_LOST_S:
        what, fix = f"its device lost {lost_s:.2f} s of sound", "Give its machine less else to do, or another USB port."
        faults.append(Fault(kind="dropped buffer", node=live[0].name, what=what, fix=fix))
    if (loss := sum(node.loss for node in live) / len(live)) > _MOST_LOSS:
        what, fix = (
            f"{loss:.0%} of its audio came too late or never",
            "Use a cable, or move it nearer the access point.",
        )
        faults.append(Fault(kind="network", node=live[0].name, what=what, fix=fix))
    return faults
