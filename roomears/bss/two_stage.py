"""The thesis's real-time system for two microphones (Nesta, 2010, section 9.2).

Each block of sound is separated by itself, so talkers may change place from one block to the next. At most two speak at
once, and both are on one side of the pair, which cannot tell front from back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks, demixing, ica, sct, stft
from roomears.bss.rr_ica import rr_ica
from roomears.common.errors import InputError
from roomears.dsp.units import RATE, Complexes, Floats, Integers

Solver = Callable[..., Integers]

_FADE = 256  # samples over which one block's filters give way to the next's
_HEARD = 0.25  # of a block's power: an output with less may hold only the other's echoes


@dataclass(frozen=True)
class Block:
    """What one block teaches: the `demixing` (bin, 2, 2), and each source's `tdoas_s` and `shares` of the power.

    A TDOA is how much later the second microphone hears the source. The outputs are as the first one hears them.
    """

    demixing: Complexes
    tdoas_s: Floats
    shares: Floats


def learn(
    audio: ArrayLike,
    mics: ArrayLike | None = None,
    *,
    rate: float = RATE,
    frames: tuple[int, int] = (2048, 8192),
    iterations: int = 20,
    solver: Solver | None = None,
) -> Block:
    """Both stages, on one block of audio (2, sample): sections 9.2.2 to 9.2.5.

    RR-ICA runs at the first of `frames`, and the SCT orders its bins, unless another permutation `solver` is given.
    Each matrix is then held over the bins of the second frame size, where it takes `iterations` steps of the scaled
    natural gradient. The result is scaled by minimal distortion and smoothed. `mics` (2, 3) narrows the SCT's search.
    """
    samples = checks.audio(audio, channel=2)
    if np.shape(frames) != (2,) or frames[0] > frames[1]:
        raise InputError(f"frames should be two frame sizes, the shorter first (found {frames!r}).")
    coarse, fine = (stft.forward(samples, frame) for frame in frames)
    hz, first = stft.frequencies(frames[0], rate), rr_ica(coarse)
    mixing = demixing.to_mixing(first)
    tdoas_s = sct.tdoas(mixing, hz, mics=mics)
    order = sct.order_by_tdoas(mixing, hz, tdoas_s)
    if solver:
        own = checks.order(solver(demixing.apply(first, coarse), mixing, hz, mics), "What the solver gave", len(hz), 2)
        order = own if np.mean(own == order) >= 0.5 else own[:, ::-1]
    held = demixing.reordered(first, order)[np.rint(np.linspace(0, len(coarse) - 1, len(fine))).astype(int)]
    second = ica.scaled_natural_gradient(fine, start=held, iterations=iterations)
    scaled = demixing.smoothed(demixing.minimal_distortion(second, 0))
    power = np.square(np.abs(demixing.apply(scaled, fine)), dtype=float).sum(axis=(0, 2))
    return Block(scaled, tdoas_s[:, 1], power / (power.sum() or 1))


class TwoStage:
    """Separates a stream: `push` audio as it comes, and `flush` at its end.

    Every `hop_s` seconds of output has FIR filters of its own, learnt on the `block_s` seconds round it. The thesis's
    blocks do not overlap, which is the default. Longer ones separate talkers who sit still better, and follow a change
    later. `settings` go to `learn`. Output lags input by up to `latency_s`.

    The thesis leaves each block's order to chance. Here the source whose TDOA is nearest to one that an output last had
    stays on that output, and a newcomer takes the other. In a room that echoes, talkers who are near each other
    still change outputs now and then. `last` is the latest block, in that order.
    """

    def __init__(
        self,
        mics: ArrayLike | None = None,
        *,
        block_s: float = 1.0,
        hop_s: float | None = None,
        rate: float = RATE,
        **settings: Any,
    ) -> None:
        rate, block_s = checks.number(rate, "rate", 4000, 384_000), checks.number(block_s, "block_s", 0.25, 600)
        self._hop = round(rate * (block_s if hop_s is None else checks.number(hop_s, "hop_s", 0.1, block_s)))
        self._learn: Callable[[Floats], Block] = lambda audio: learn(audio, mics, rate=rate, **settings)
        taps = 2 * len(self._learn(np.zeros((2, 1))).demixing) - 2  # bad settings are refused now, not a block later
        self._block = round(rate * block_s)
        self._extra = (self._block - self._hop + 1) // 2
        self._margin = max(self._extra, taps // 2 + _FADE)
        self.latency_s = max(self._hop + self._margin, self._block) / rate
        self._held: Floats
        self._reset()

    def push(self, audio: ArrayLike) -> Floats:
        """Take the next audio (2, sample), and return the samples (2, sample) that are now ready, if any."""
        if checks.regular(audio, "audio").shape != (2, 0):
            self._held = np.concatenate([self._held, checks.audio(audio, channel=2)], axis=1)
        return self._run(self._hop + self._margin, self._block)

    def flush(self) -> Floats:
        """The rest, so that the output is as long as the input. What is pushed after this is a new stream."""
        tracks = self._run(1, 0)
        self._reset()
        return tracks

    def _reset(self) -> None:
        self.last: Block | None = None
        self._held = np.zeros((2, 0), np.float32)
        self._tail = self._held
        self._done = 0  # how many of the held samples have been given out
        self._tdoas_s = np.full(2, np.nan)

    def _run(self, waiting: int, in_all: int) -> Floats:
        """Go on while so many samples are waiting, and so many are held."""
        pieces = [np.zeros((2, 0), np.float32)]
        while self._held.shape[1] - self._done >= waiting and self._held.shape[1] >= in_all:
            pieces.append(self._next())
        return np.concatenate(pieces, axis=1)

    def _next(self) -> Floats:
        start, stop = self._done, min(self._done + self._hop, self._held.shape[1])
        end = min(max(start - self._extra, 0) + self._block, self._held.shape[1])  # whole, even at a stream's ends
        self.last = self._in_order(self._learn(self._held[:, max(end - self._block, 0) : end]))
        tracks = demixing.filtered(demixing.filters(self.last.demixing), self._held[:, : stop + self._margin])
        piece, shared = tracks[:, start:stop], min(self._tail.shape[1], stop - start)
        piece[:, :shared] += (self._tail[:, :shared] - piece[:, :shared]) * (1 - np.arange(shared) / _FADE)
        forgotten = max(stop - self._hop - 2 * self._margin, 0)
        self._tail, self._held, self._done = tracks[:, stop : stop + _FADE], self._held[:, forgotten:], stop - forgotten
        return piece

    def _in_order(self, block: Block) -> Block:
        is_heard = block.shares > _HEARD
        apart_s = np.where(is_heard[:, None], np.abs(block.tdoas_s[:, None] - self._tdoas_s), np.nan)
        source, output = divmod(int(np.nan_to_num(apart_s, nan=np.inf).argmin()), 2)
        order = [0, 1] if source == output else [1, 0]
        self._tdoas_s = np.where(is_heard[order], block.tdoas_s[order], self._tdoas_s)
        return Block(block.demixing[:, order], block.tdoas_s[order], block.shares[order])


def two_stage(audio: ArrayLike, mics: ArrayLike | None = None, **settings: Any) -> Floats:
    """Two tracks (2, sample) from a whole recording (2, sample). `settings` are those of `TwoStage`."""
    stream = TwoStage(mics, **settings)
    return np.concatenate([stream.push(audio), stream.flush()], axis=1)
