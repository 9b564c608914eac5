"""The search for poses that are not known, or not believed."""

from dataclasses import replace

import numpy as np

from roomears.coordinator.layout.problem import SLACKS, TAPE, UNKNOWN, Problem, best_first
from roomears.coordinator.layout.solution import Solution, best_of
from roomears.dsp.adjust import Guess
from roomears.dsp.field import row_normal
from roomears.dsp.units import Flags, Floats

_FROM_AFAR = ((40.0, 150.0), (8.0, 30.0), *SLACKS[1:])
_FIRST_NODES, _FIRST_STARTS = 3, 600
_KEPT = 16
_TRIES = 10
_REACH_M = 2.0
_MIRRORED = 0.2
_ALIKE_M = 0.15


def search(problem: Problem) -> Solution:
    """A few nodes are tried at random, and the rest are added one by one: the known and the best heard first."""
    is_known = problem.base.pose_errors[0] < UNKNOWN
    is_placed, heard = is_known[:, 0], problem.paths.freedoms.sum(axis=0).clip(max=3 * len(problem.places))
    order = np.lexsort((-heard, -is_known.sum(axis=1)))
    among = np.isin(np.arange(len(order)), order[: max(_FIRST_NODES, is_placed.sum())])
    middle = problem.base.poses[:, is_placed, :2].mean(axis=1)
    guess = _scattered(problem, problem.copies(_FIRST_STARTS), among, middle, mirrors=True)
    guess, costs = problem.solve(problem.seated(guess, among), among, _FROM_AFAR)
    for at in order[among.sum() :]:
        guess, costs = with_node(problem, distinct(guess, _KEPT), among, at, mirrors=True)
        among[at] = True
    if len(order) <= 2 * _FIRST_NODES:  # the first few may have settled on a near miss
        for at in order:
            others = np.arange(len(order)) != at
            without = problem.solve(distinct(guess, _KEPT), others, SLACKS[1:])[0]
            guess, costs = best_first([(guess, costs), with_node(problem, without, others, at, mirrors=True)])
    return best_of(problem, guess, costs)


def with_node(problem: Problem, guess: Guess, among: Flags, at: int, mirrors: bool) -> tuple[Guess, Floats]:
    """Guesses that fit the nodes `among`, made to fit one more, which is tried in many poses."""
    alone, starts = np.arange(len(among)) == at, len(guess.nodes)
    guess = guess.take(np.arange(starts).repeat(_TRIES))
    guess = _scattered(problem, guess, alone, guess.places[..., :2].mean(axis=1), mirrors)
    guess = problem.resect(guess, at, _FROM_AFAR[:2])
    guess = problem.solve(guess, among | alone, SLACKS[1:2])[0]
    return problem.solve(distinct(guess, 3 * starts), among | alone, SLACKS[2:])


def _scattered(problem: Problem, guess: Guess, nodes: Flags, middles: Floats, mirrors: bool) -> Guess:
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
