"""Random scenarios of a few standard kinds. One kind and one seed always give the same scenario."""

import math
import os
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from roomears.common.errors import InputError
from roomears.common.rig import Point
from roomears.common.tomlfile import did_you_mean
from roomears.sim.scenario import MAX_SECONDS, MIN_SECONDS, QUIET_ENDS_S, Scenario, Turn
from roomears.sim.voices import clip_names, voice_seconds, voices_in

TALKER_GAP_M = 1.0
TALKER_TO_NODE_M = 0.8
TALKER_TO_WALL_M = 0.7
NODE_TO_WALL_M = 0.6
TELEVISION_TO_WALL_M = 0.3
TURN_S = (3.0, 8.0)
PAUSE_S = (-2.5, 0.5)  # mostly negative: the next talker cuts in

Table = dict[str, Any]
Random = np.random.Generator


@dataclass(frozen=True, kw_only=True)
class Kind:
    """What all scenarios of one kind share."""

    mics_by_node: tuple[int, ...]
    array_radius_m: float
    talkers: int
    t60_s: float
    snr_db: float
    seconds: float = 12.0
    room_size: Point = (6.0, 5.0, 2.7)
    has_turns: bool = False
    has_free_clocks: bool = True
    adds_loudspeaker_to: str | None = None  # the kind whose scenes these otherwise are

    @property
    def is_a_row(self) -> bool:
        """One or two nodes stand by a wall and face the talkers, since a row cannot tell front from back."""
        return len(self.mics_by_node) < 3


KINDS = {
    "office": Kind(mics_by_node=(4,) * 3, array_radius_m=0.032, talkers=3, t60_s=0.35, snr_db=25),
    "pairs": Kind(mics_by_node=(2,) * 4, array_radius_m=0.05, talkers=4, t60_s=0.3, snr_db=25),
    "hall": Kind(mics_by_node=(4,) * 4, array_radius_m=0.045, talkers=4, t60_s=0.7, snr_db=15, room_size=(9, 7, 3.5)),
    "mixed": Kind(mics_by_node=(6, 4, 2, 1), array_radius_m=0.04, talkers=3, t60_s=0.4, snr_db=25),
    "meeting": Kind(
        mics_by_node=(4,) * 4, array_radius_m=0.032, talkers=5, t60_s=0.4, snr_db=20, seconds=90, has_turns=True
    ),
    "crowd": Kind(mics_by_node=(4,) * 12, array_radius_m=0.032, talkers=6, t60_s=0.4, snr_db=20, room_size=(10, 8, 3)),
    "thesis": Kind(
        mics_by_node=(2, 2), array_radius_m=0.1, talkers=2, t60_s=0.3, snr_db=40, seconds=10, has_free_clocks=False
    ),
    "stereo": Kind(mics_by_node=(2,), array_radius_m=0.02, talkers=2, t60_s=0.3, snr_db=40, seconds=9),
}
KINDS["television"] = replace(KINDS["office"], adds_loudspeaker_to="office")


def scenario_of_kind(
    kind: str, seed: int, seconds: float | None = None, voices: str | os.PathLike[str] | None = None
) -> Scenario:
    """`voices` is a folder with an audio file for each voice. Neither it nor `seconds` changes where things stand."""
    spec = _find_kind(kind)
    seconds = spec.seconds if seconds is None else seconds
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise InputError(f"a scene should last {MIN_SECONDS} to {MAX_SECONDS} seconds (found {seconds:g}).")
    if seed < 0:
        raise InputError(f"the seed should be 0 or more (found {seed}).")
    rng = np.random.default_rng([seed, *(spec.adds_loudspeaker_to or kind).encode()])
    layout_rng, clock_rng, speech_rng = rng.spawn(3)
    nodes = _nodes(spec, layout_rng)
    if spec.has_free_clocks:
        nodes[1:] = [node | _free_clock(seconds, clock_rng) for node in nodes[1:]]
    places = _talker_places(spec, [node["position"] for node in nodes], layout_rng)
    cast = _choose_voices(spec.talkers + bool(spec.adds_loudspeaker_to), voices, speech_rng)
    talkers = _talkers(spec, places, cast[: spec.talkers], seconds, speech_rng)
    taken = [*places, *(node["position"] for node in nodes)]
    sources = {"talker": talkers, "loudspeaker": [_television(spec, own, taken, rng) for own in cast[spec.talkers :]]}
    room, noise = {"size": spec.room_size, "t60_s": spec.t60_s}, {"snr_db": spec.snr_db}
    return Scenario.model_validate(
        {"seconds": seconds, "seed": seed, "room": room, "noise": noise, "node": nodes} | sources
    )


def _find_kind(kind: str) -> Kind:
    if kind not in KINDS:
        raise InputError(f"no kind of scene is called {kind!r}.{did_you_mean(kind, [*KINDS])} Use: {', '.join(KINDS)}.")
    return KINDS[kind]


def _nodes(kind: Kind, rng: Random) -> list[Table]:
    poses = _poses_in_a_row(kind) if kind.is_a_row else _poses_round_the_room(kind, rng)
    return [
        {
            "name": f"n{number}",
            "position": position,
            "yaw_deg": yaw_deg,
            "mics": _circle_of_mics(mics, kind.array_radius_m),
            "gain_db": _draw(rng, -6, 6),
            "mic_gain_spread_db": 1.0,
            "survey_error_m": 0.015,
            "survey_error_deg": 1.5,
        }
        for number, (mics, (position, yaw_deg)) in enumerate(zip(kind.mics_by_node, poses, strict=True), 1)
    ]


def _poses_in_a_row(kind: Kind) -> list[tuple[Point, float]]:
    count = len(kind.mics_by_node)
    return [((kind.room_size[0] / 2 + step, 1.0, 1.4), 0.0) for step in range(1 - count, count, 2)]


def _poses_round_the_room(kind: Kind, rng: Random) -> list[tuple[Point, float]]:
    middle_x, middle_y = kind.room_size[0] / 2, kind.room_size[1] / 2
    sector, first_angle, poses = math.tau / len(kind.mics_by_node), rng.uniform(0, math.tau), []
    for number in range(len(kind.mics_by_node)):
        angle, outwards = first_angle + sector * (number + rng.uniform(-0.2, 0.2)), rng.uniform(0.7, 1)
        x = middle_x + outwards * (middle_x - NODE_TO_WALL_M) * math.cos(angle)
        y = middle_y + outwards * (middle_y - NODE_TO_WALL_M) * math.sin(angle)
        poses.append(((round(x, 3), round(y, 3), _draw(rng, 0.9, 1.5)), _draw(rng, -180, 180)))
    return poses


def _circle_of_mics(count: int, radius_m: float) -> list[Point]:
    points = (radius_m if count > 1 else 0) * np.exp(1j * math.tau * np.arange(count) / count)
    return [(round(point.real, 4) + 0.0, round(point.imag, 4) + 0.0, 0.0) for point in points]


def _free_clock(seconds: float, rng: Random) -> Table:
    return {
        "offset_s": _draw(rng, -1.5, 0.4, decimals=5),
        "stop_s": _draw(rng, seconds - 0.2, seconds + 1.5),
        "drift_ppm": _draw(rng, -80, 80),
    }


def _talker_places(kind: Kind, nodes: list[Point], rng: Random) -> list[Point]:
    across, along = ((TALKER_TO_WALL_M, side - TALKER_TO_WALL_M) for side in kind.room_size[:2])
    if kind.is_a_row:
        across, along = (1.5, 4.5), (1.8, 2.8)
    while True:
        places = [(_draw(rng, *across), _draw(rng, *along), _draw(rng, 1.2, 1.7)) for _ in range(kind.talkers)]
        are_apart = all(math.dist(a[:2], b[:2]) >= TALKER_GAP_M for a, b in combinations(places, 2))
        if are_apart and all(math.dist(a[:2], node[:2]) >= TALKER_TO_NODE_M for a in places for node in nodes):
            return places


def _television(kind: Kind, voice: str, taken: list[Point], rng: Random) -> Table:
    """By a wall, clear of the talkers and the nodes. It plays speech, which is the hardest to tell from a talker."""
    while True:
        place = [_draw(rng, TELEVISION_TO_WALL_M, side - TELEVISION_TO_WALL_M) for side in kind.room_size[:2]]
        axis = int(rng.integers(2))
        place[axis] = round(float(rng.choice([TELEVISION_TO_WALL_M, kind.room_size[axis] - TELEVISION_TO_WALL_M])), 3)
        if all(math.dist(place, other[:2]) >= TALKER_GAP_M for other in taken):
            return {
                "name": "television",
                "sound": voice,
                "position": (*place, _draw(rng, 0.8, 1.3)),
                "node": "n1",
                "sound_start_s": _draw(rng, 0, voice_seconds(voice)),
                "delay_s": _draw(rng, 0.01, 0.15),
            }


def _choose_voices(count: int, folder: str | os.PathLike[str] | None, rng: Random) -> list[str]:
    voices = clip_names() if folder is None else voices_in(Path(folder))
    if len(voices) < count:
        raise InputError(f"{folder}: holds {len(voices)} audio files, and this kind needs {count}: one for each voice.")
    return [voices[index] for index in rng.permutation(len(voices))[:count]]


def _talkers(kind: Kind, places: list[Point], voices: list[str], seconds: float, rng: Random) -> list[Table]:
    talkers: list[Table] = [
        {
            "voice": voice,
            "position": place,
            "level_db": _draw(rng, -2.5, 2.5),
            "voice_start_s": _draw(rng, 0, voice_seconds(voice)),
        }
        for place, voice in zip(places, voices, strict=True)
    ]
    if not kind.has_turns:
        return talkers
    turns = _conversation(len(talkers), seconds, rng)
    return [talker | {"turns": own} for talker, own in zip(talkers, turns, strict=True) if own]


def _conversation(talkers: int, seconds: float, rng: Random) -> list[list[Turn]]:
    """Rounds in which each speaks once, and nobody twice running. A short scene may end before all have spoken."""
    turns: list[list[Turn]] = [[] for _ in range(talkers)]
    waiting: list[int] = []
    start, speaker = QUIET_ENDS_S, -1
    while start < seconds - TURN_S[0] or speaker < 0:
        waiting = waiting or [int(other) for other in rng.permutation(talkers) if other != speaker]
        speaker = waiting.pop(0)
        start = max(start, turns[speaker][-1][1] if turns[speaker] else QUIET_ENDS_S)
        end = min(_draw(rng, start + TURN_S[0], start + TURN_S[1]), seconds - QUIET_ENDS_S)
        if start < end:
            turns[speaker].append((start, end))
        start = _draw(rng, end + PAUSE_S[0], end + PAUSE_S[1])
    return turns


def _draw(rng: Random, low: float, high: float, decimals: int = 3) -> float:
    """Rounded, so that the scenario's file is easy to read and edit."""
    return round(rng.uniform(low, high), decimals)
