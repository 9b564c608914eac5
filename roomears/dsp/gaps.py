"""Standing in for microphones that started late, stopped early or lost a buffer, so that one filter serves a block."""

import numpy as np

from roomears.dsp.algebra import multiply, regress
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import LONG
from roomears.dsp.tiles import analyse, synthesise
from roomears.dsp.units import Floats

Gaps = tuple[tuple[int, int], ...]

_QUIET = 0.02  # of the mean power: a gap with nothing louder may stay silent


def fill(audio: Floats, gaps: list[Gaps]) -> None:
    """In its gaps, replace each channel by the best linear guess from the channels that go on."""
    for own in sorted(set(gaps)):
        rows = [row for row in range(len(audio)) if gaps[row] == own]
        for start, stop in own:
            others = [row for row in range(len(audio)) if not any(a < stop and start < b for a, b in gaps[row])]
            audio[rows, start:stop] = 0
            if others and _sounds(audio[others[0]], slice(start, stop)):
                unknown = tuple({gap for row in rows + others for gap in gaps[row]})
                audio[rows, start:stop] = guess(audio[rows], audio[others], unknown)[:, start:stop]


def guess(targets: Floats, others: Floats, unknown: Gaps) -> Floats:
    """The targets as the others predict them, by filters that are fitted outside the unknown spans."""
    length = others.shape[1]
    centres = np.arange(LONG.frames(length)) * LONG.hop
    known = np.ones(len(centres), np.float32)
    for start, stop in (*unknown, (0, 0), (length, length)):
        known[(centres > start - LONG.hop) & (centres < stop + LONG.hop)] = 0
    return predicted(targets, others, known)


def predicted(targets: Floats, others: Floats, known: Floats) -> Floats:
    """The same, with a weight for each long frame."""
    regressors, length = analyse(LONG, others), others.shape[1]
    weights = np.broadcast_to(known[:, None], (len(regressors), len(known), WIDTH))
    return synthesise(LONG, multiply(regress(analyse(LONG, targets), regressors, weights, 1e-4), regressors), length)


def _sounds(channel: Floats, gap: slice) -> bool:
    return bool(np.square(channel[gap]).mean() > _QUIET * np.square(channel).mean())
