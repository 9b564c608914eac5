"""Takes away only as much of a foreseen echo as does good, so that the output is never louder than the input."""

import numpy as np
from scipy import fft
from scipy.ndimage import binary_opening

from roomears.bss.echo._grid import TINY, Grid, power
from roomears.dsp.units import Flags, Floats

_ENOUGH = 0.01  # trust, for the whole echo to be taken away
_LEAST_TRUST, _MOST_TRUST = -0.05, 0.2  # one hop of plain success or failure outweighs either
_GAP = 16  # samples
_LATELY_S = 0.25
_CHANCE = 1.12  # 0.5 dB: for so short a time, a talker and an echo may have cancelled each other a little


class Guard:
    """Each channel's output has never had more energy than its input, nor lately more than chance explains."""

    def __init__(self, grid: Grid, mics: int) -> None:
        self._memory = grid.fading(_LATELY_S)
        self._window = np.hanning(grid.hop).astype(np.float32)
        self._voice = slice(2, grid.voice.stop * grid.hop // grid.frame)
        self._fade = np.maximum(1 - np.arange(grid.hop, dtype=np.float32) / (grid.hop / 8), 0)
        self._trust, self._shares = np.zeros(mics), np.zeros((mics, 1), np.float32)
        self._lately, self._ever = np.zeros(mics), np.zeros(mics)  # energy saved

    def subtract(self, mic: Floats, echo: Floats) -> Floats:
        """One hop (channel, sample) of each."""
        echo = self._trusted(mic, echo * _is_live(mic)) if echo.any() else echo
        pair = np.array([mic, echo], float).transpose(1, 0, 2)
        before, both, _, own = (pair @ pair.mT).reshape(-1, 4).T
        self._lately = self._memory * self._lately + (_CHANCE - 1) * before
        saved, spare = 2 * both - own, np.maximum(np.minimum(self._lately, self._ever), 0)
        if (saved < -spare).any():
            shares = np.minimum((both + np.sqrt(both**2 + own * spare)) / (own + TINY), 1)  # that use up what is spare
            saved, echo = shares * (2 * both - shares * own), shares.astype(np.float32)[:, None] * echo
        self._lately, self._ever = self._lately + saved, self._ever + saved
        return mic - echo

    def _trusted(self, mic: Floats, echo: Floats) -> Floats:
        """Each bin has one vote on the echo, so that a talker who is loud in a few cannot sway it.

        A plain fall in the energy counts too. The echo is faded in, but dropped at once.
        """
        powers = power(fft.rfft(np.array([mic, mic - echo]) * self._window)[..., self._voice])
        benefit = np.maximum(_benefit(powers).sum(axis=1) / powers.shape[2], _benefit(powers.sum(axis=2)) - 0.1)
        self._trust = np.minimum(np.maximum(self._trust + benefit, _LEAST_TRUST), _MOST_TRUST)
        if min(self._trust.min() / _ENOUGH, self._shares.min()) >= 1:
            return echo
        before, self._shares = self._shares, np.clip(self._trust / _ENOUGH, 0, 1).astype(np.float32)[:, None]
        return np.asarray(echo * (self._shares + np.minimum(before - self._shares, 0) * self._fade))


def _is_live(mic: Floats) -> Flags | bool:
    """A run of zeros is a muted microphone, a lost buffer or a file's end. It holds no echo."""
    is_zero = mic == 0
    return True if np.count_nonzero(is_zero) < _GAP else ~binary_opening(is_zero, np.ones((1, _GAP)))


def _benefit(powers: Floats) -> Floats:
    """Near 1 if all is cancelled, 0 if nothing is, and below 0 if harm is done."""
    heard, left = powers
    return np.asarray((heard - left) / (heard + left + TINY))
