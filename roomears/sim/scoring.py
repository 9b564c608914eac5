"""A result's figures against a scene's truth. docs/simulator.md defines each one."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from roomears.common.errors import InputError
from roomears.common.result import NodeClock, Result, load_result
from roomears.dsp.units import Floats
from roomears.sim.listening import Heard, listen
from roomears.sim.measures import LOCATED_WITHIN_M, diarization_error, position_errors_m
from roomears.sim.scenario import Scenario, SimNode
from roomears.sim.scene import Scene, load_scene

MAX_TRACKS = 64

Clocks = list[tuple[SimNode, float, float]]  # each used node, with the offset and the drift found for it


@dataclass(frozen=True)
class TalkerScore:
    """One true talker; `track_id` is the id of the result's talker who sounds most like them."""

    track_id: int | None
    sdr_db: float
    sir_db: float
    sdr_gain_db: float
    sir_gain_db: float
    colouring_db: float | None
    position_error_m: float | None


@dataclass(frozen=True)
class Score:
    """A figure is None where the scene or the result gives nothing to measure."""

    talkers_true: int
    talkers_found: int
    sdr_db: float | None
    sir_db: float | None
    sdr_gain_db: float | None
    sir_gain_db: float | None
    worst_sdr_gain_db: float | None
    colouring_db: float | None
    diarization_error: float | None
    id_changes: int
    position_error_m: float | None
    located: float | None
    nodes_used: float
    drift_error_ppm: float | None
    offset_error_s: float | None
    talkers: list[TalkerScore]


def score(scene: Scene | str | os.PathLike[str], result: Result | str | os.PathLike[str]) -> Score:
    """Each is an object in memory, or its folder."""
    scene = scene if isinstance(scene, Scene) else load_scene(scene)
    result = result if isinstance(result, Result) else load_result(result)
    if len(result.talkers) > MAX_TRACKS:
        raise InputError(f"the result has {len(result.talkers)} talkers, and at most {MAX_TRACKS} can be scored.")
    clocks = _match_clocks(scene.scenario, result.nodes)
    delay_s = clocks[0][1] - clocks[0][0].offset_s if clocks else -scene.scenario.nodes[0].offset_s
    heard = listen(scene, [talker.track for talker in result.talkers], delay_s)
    errors_m = _position_errors_m(scene.scenario, result)
    known_m = errors_m[~np.isnan(errors_m)]
    return Score(
        talkers_true=len(heard),
        talkers_found=len(result.talkers),
        sdr_db=_summary(np.mean, (one.sdr_db for one in heard)),
        sir_db=_summary(np.mean, (one.sir_db for one in heard)),
        sdr_gain_db=_summary(np.mean, (one.sdr_gain_db for one in heard)),
        sir_gain_db=_summary(np.mean, (one.sir_gain_db for one in heard)),
        worst_sdr_gain_db=_summary(min, (one.sdr_gain_db for one in heard)),
        colouring_db=_summary(np.mean, (one.colouring_db for one in heard)),
        diarization_error=_diarization_error(scene.scenario, result, heard, delay_s),
        id_changes=sum(one.id_changes for one in heard),
        position_error_m=_summary(np.median, known_m),
        located=_summary(np.mean, known_m < LOCATED_WITHIN_M),
        nodes_used=len(clocks) / len(scene.scenario.nodes),
        drift_error_ppm=_summary(max, (abs(drift - node.drift_ppm) for node, _, drift in clocks)),
        offset_error_s=_summary(max, (abs(offset - delay_s - node.offset_s) for node, offset, _ in clocks)),
        talkers=[_talker_score(one, float(error_m), result) for one, error_m in zip(heard, errors_m, strict=True)],
    )


def _match_clocks(scenario: Scenario, found: list[NodeClock]) -> Clocks:
    """By name, which a result made without the rig takes from the files."""
    by_name = {clock.name: clock for clock in found}
    pairs = ((node, by_name[node.name]) for node in scenario.nodes if node.name in by_name)
    return [(node, clock.offset_s, clock.drift_ppm or 0.0) for node, clock in pairs if clock.offset_s is not None]


def _position_errors_m(scenario: Scenario, result: Result) -> Floats:
    """NaN for a talker at a measured place whose position is unknown."""
    estimates = [np.array(talker.position[:2]) for talker in result.talkers if talker.position is not None]
    known = [at for at, talker in enumerate(scenario.talkers) if talker.position or talker.path]
    distances = [[scenario.talkers[at].distance_from(estimate) for estimate in estimates] for at in known]
    errors_m = np.full(len(scenario.talkers), np.nan)
    errors_m[known] = position_errors_m(np.reshape(distances, (len(known), len(estimates))))
    return errors_m


def _diarization_error(scenario: Scenario, result: Result, heard: list[Heard], delay_s: float) -> float | None:
    said = [scenario.turns_of(talker) for talker in scenario.talkers]
    reported = [[(start - delay_s, end - delay_s) for start, end in talker.segments] for talker in result.talkers]
    track_of = {talker: one.track for talker, one in enumerate(heard) if one.track is not None}
    return diarization_error(said, reported, track_of)


def _talker_score(heard: Heard, error_m: float, result: Result) -> TalkerScore:
    track_id = None if heard.track is None else result.talkers[heard.track].id
    figures = heard.sdr_db, heard.sir_db, heard.sdr_gain_db, heard.sir_gain_db, heard.colouring_db
    return TalkerScore(track_id, *figures, _finite(error_m))


def _summary(combine: Callable[[list[float]], float | np.floating], values: Iterable[object]) -> float | None:
    known = [float(np.asarray(value)) for value in values if value is not None]
    return _finite(float(combine(known))) if known else None


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
