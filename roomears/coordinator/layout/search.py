"""Steps of a search for poses that are not known, or not believed."""

from dataclasses import replace

import numpy as np

from roomears.coordinator.layout.problem import SLACKS, TAPE, UNKNOWN, Problem
from roomears.dsp.adjust import Guess
from roomears.dsp.field import row_normal
from roomears.dsp.units import Flags, Floats

FROM_AFAR = ((40.0, 150.0), (8.0, 30.0), *SLACKS[1:])

_TRIES = 10
_REACH_M = 2.0
_MIRRORED = 0.2
_ALIKE_M = 0.15


def with_node(problem: Problem, guess: Guess, among: Flags, at: int, mirrors: bool) -> tuple[Guess, Floats]:
    """Guesses that fit the nodes `among`, made to fit one more, which is tried in many poses."""
    alone, starts = np.arange(len(among)) == at, len(guess.nodes)
    guess = guess.take(np.arange(starts).repeat(_TRIES))
    guess = problem.resect(
        scattered(problem, guess, alone, guess.places[..., :2].mean(axis=1), mirrors), at, FROM_AFAR[:2]
    )
    return problem.solve(
        distinct(problem.solve(guess, among | alone, SLACKS[1:2])[0], 3 * starts), among | alone, SLACKS[2:]
    )


def scattered(problem: Problem, guess: Guess, nodes: Flags, middles: Floats, mirrors: bool) -> Guess:
    """With what is unknown of these nodes drawn at random, round each start's middle, and perhaps mirrored."""
    shape, drawn = guess.poses.shape[:2], guess.poses.copy()
    drawn[..., :2] = middles[:, None] + problem.random.normal(0, _REACH_M, (*shape, 2))
    drawn[..., 3] = problem.random.uniform(-np.pi, np.pi, shape)
    poses = np.where(nodes[:, None], np.where(guess.pose_errors < UNKNOWN, guess.poses, drawn), guess.nodes[..., :4])
    hands = guess.hands
    if mirrors:
        has_hands = [len(mics) > 2 and row_normal(mics) is None for mics in problem.layouts.values()]
        flips = (problem.random.random(shape) < _MIRRORED) & has_hands
        hands = np.where(nodes & (guess.pose_errors[..., 3] != TAPE[3]), 1.0 - 2 * flips, hands)
    return replace(guess, hands=hands, nodes=np.concatenate([poses, guess.nodes[..., 4:]], axis=-1))


def distinct(guess: Guess, most: int) -> Guess:
    """The first few that differ."""
    kept = [0]
    for start in range(1, len(guess.nodes)):
        apart_m = (abs(own[start, :, :2] - own[kept, :, :2]).max(axis=(1, 2)) for own in (guess.places, guess.nodes))
        if len(kept) < most and np.maximum(*apart_m).min() > _ALIKE_M:
            kept.append(start)
    return guess.take(np.array(kept))
