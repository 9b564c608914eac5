"""Events as a recording that began late must see them: timed from its start, and with no sound from before it."""

import math
from dataclasses import replace

from roomears.common.states import Glimpse
from roomears.common.updates import LiveTalker, NodeStatus, Status, Update
from roomears.coordinator.live.events import Event, Notice, RawAudio, Revision
from roomears.dsp.units import RATE


def since(event: Event, start: int) -> Event | None:
    """`start` is a sample of the timeline. None if nothing of the event is left, or if it is of an unknown kind."""
    start_s = start / RATE
    match event:
        case Update():
            return _update(event, start)
        case Revision():
            return Revision(_update(event.update, start))
        case Status():
            zero_utc_s = None if event.zero_utc_s is None else event.zero_utc_s + start_s
            nodes = [_node(node, start_s) for node in event.nodes]
            return event.model_copy(update={"time_s": event.time_s - start_s, "zero_utc_s": zero_utc_s, "nodes": nodes})
        case RawAudio() if (early := max(math.ceil(start - event.time_s * RATE), 0)) < event.audio.shape[1]:
            time_s = event.time_s + early / RATE - start_s
            return replace(event, start=event.start + early, time_s=time_s, audio=event.audio[:, early:])
        case Glimpse() if event.start_s >= start_s:
            return event.shifted(-start_s)
        case Notice():
            return event
    return None


def _update(update: Update, start: int) -> Update:
    talkers = [_talker(talker, start) for talker in update.talkers]
    return update.model_copy(update={"time_s": update.time_s - start / RATE, "talkers": talkers})


def _talker(talker: LiveTalker, start: int) -> LiveTalker:
    if talker.audio is None:
        return talker
    first, start_s = round(talker.start_s * RATE) - start, start / RATE
    audio = talker.audio[max(-first, 0) :]
    speech = [(max(began - start_s, 0.0), ended - start_s) for began, ended in talker.speech if ended > start_s]
    return talker.model_copy(
        update={"start_s": max(first, 0) / RATE, "audio": audio if len(audio) else None, "speech": speech}
    )


def _node(node: NodeStatus, start_s: float) -> NodeStatus:
    return node if node.offset_s is None else node.model_copy(update={"offset_s": node.offset_s - start_s})
