"""Puts the nodes' responses on one time axis, as a room."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from roomears.common.errors import InputError
from roomears.common.limits import MAX_MICS_IN_ALL
from roomears.common.measured_room import LEAD, About, MeasuredRoom, NodeReading, Place
from roomears.common.rig import NodeSpec, Rig
from roomears.dsp.chirp import Chirp
from roomears.dsp.units import RATE, SOUND_SPEED, Floats
from roomears.runtime.measuring.hearing import BEFORE_DIRECT, Hearing, hear
from roomears.runtime.recordings import Recording

_UNKNOWN_DISTANCE_M = 2.0
_FADE_OUT = RATE // 100

Hearings = dict[str, Hearing]  # of one place, by node


@dataclass(frozen=True)
class Measurement:
    room: MeasuredRoom
    hearings: list[Hearings]  # for each place, with the noise and the decay curves that the room does not keep


def hear_places(rig: Rig, recordings: Sequence[Recording], chirp: Chirp) -> list[Hearings]:
    """Each playing of the chirps in the recordings is one place."""
    if (mics := sum(own.channels for own in recordings)) > MAX_MICS_IN_ALL:
        raise InputError(f"The nodes have {mics} microphones, and the limit is {MAX_MICS_IN_ALL}. Leave some out.")
    heard = {node.name: hear(node.name, own, chirp) for node, own in zip(rig.nodes, recordings, strict=True)}
    if len({len(own) for own in heard.values()}) > 1:
        counts = ", ".join(f"{name!r} {len(own)}" for name, own in heard.items())
        raise InputError(
            f"The nodes heard the chirps played different numbers of times: {counts}. "
            "Cut the recordings to the places that all have, or play louder."
        )
    return [dict(zip(heard, place, strict=True)) for place in zip(*heard.values(), strict=True)]


def measurement_of(rig: Rig, places: Sequence[Place], hearings: list[Hearings]) -> Measurement:
    """`places` gives each one's name and position."""
    described = [_described(place, heard) for place, heard in zip(places, hearings, strict=True)]
    responses = [_responses(rig, place, heard) for place, heard in zip(places, hearings, strict=True)]
    counts = [len(own.responses) for own in hearings[0].values()]
    return Measurement(MeasuredRoom(About(rig=rig, microphones=counts, places=described), responses), hearings)


def _described(place: Place, heard: Hearings) -> Place:
    nodes = {
        name: NodeReading(
            t60_s=_rounded(own.decay.t60_s, 3),
            octaves_t60_s={hz: _rounded(decay.t60_s, 3) for hz, decay in own.octaves.items()},
            range_db=round(own.decay.range_db, 1),
            drift_ppm=_rounded(own.drift_ppm, 2),
        )
        for name, own in heard.items()
    }
    warnings = [f"Node {name!r}: {warning}" for name, own in heard.items() for warning in own.warnings]
    return place.model_copy(update={"nodes": nodes, "warnings": place.warnings + warnings})


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


def _responses(rig: Rig, place: Place, heard: Hearings) -> Floats:
    flights = {node.name: round(_flight_s(node, rig, place, heard) * RATE) for node in rig.nodes}
    parts = [_delayed(_without_noise(own), LEAD + flights[name] - BEFORE_DIRECT) for name, own in heard.items()]
    taps = max(part.shape[1] for part in parts)
    return np.concatenate([np.pad(part, ((0, 0), (0, taps - part.shape[1]))) for part in parts])


def _flight_s(node: NodeSpec, rig: Rig, place: Place, heard: Hearings) -> float:
    """A recorder's start is unknown, so this comes from the positions. Nodes in one file keep their measured delays."""
    mates = [other for other in rig.nodes if other is node or (node.paths and other.paths == node.paths)]
    distances_m = [
        math.dist(own.position, place.position) if own.position and place.position else _UNKNOWN_DISTANCE_M
        for own in mates
    ]
    arrivals_s = [heard[own.name].arrival_s for own in mates]
    sent_s = min(fmean(arrivals_s) - fmean(distances_m) / SOUND_SPEED, *arrivals_s)
    return heard[node.name].arrival_s - sent_s


def _without_noise(hearing: Hearing) -> Floats:
    """Noise that stayed in a response would sound as endless reverberation."""
    kept = hearing.responses[:, : max(hearing.decay.end, BEFORE_DIRECT + _FADE_OUT) + _FADE_OUT]
    taps = np.arange(kept.shape[1])
    return np.asarray(kept * np.minimum(np.minimum(taps / LEAD, taps[::-1] / _FADE_OUT), 1), np.float32)


def _delayed(responses: Floats, taps: int) -> Floats:
    return np.pad(responses, ((0, 0), (max(taps, 0), 0)))[:, max(-taps, 0) :]
