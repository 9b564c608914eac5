"""A node's recent audio at 16 kHz."""

from collections import deque

import numpy as np
import soxr

from roomears.dsp.units import RATE, Floats

_LOUDEST = 1e12  # far above any sample format's scale, and its square still fits float32


class Tape:
    """Takes a recording block by block, at its own rate, and holds the samples from `start` to `stop`."""

    def __init__(self, rate: float, channels: int) -> None:
        self._rate, self._channels = rate, channels
        self.rewind()

    def rewind(self) -> None:
        """Forget everything: the next block is the recording's first."""
        self.start = self.stop = self.taken = 0
        self.invalid = np.zeros(self._channels, int)  # each channel's samples that were no numbers
        self.ended = False
        self._blocks: deque[Floats] = deque()
        self._resampler = None if self._rate == RATE else soxr.ResampleStream(self._rate, RATE, self._channels)

    def numbers(self, block: Floats) -> Floats:
        """The block, with a line drawn across whatever is no number."""
        if (valid := np.abs(block) < _LOUDEST).all():
            return block
        self.invalid += (~valid).sum(axis=1)
        block, at = np.where(valid, block, np.float32(0)), np.arange(block.shape[1])
        for channel, known in zip(block, valid, strict=True):
            if known.any():
                channel[~known] = np.interp(at[~known], at[known], channel[known])
        return block

    def record(self, block: Floats, last: bool) -> Floats:
        """Add a (channel, sample) block of `numbers`, and return it at 16 kHz."""
        self.taken += block.shape[1]
        if self._resampler:
            block = self._resampler.resample_chunk(np.ascontiguousarray(block.T), last).T
        self._blocks.append(block := np.ascontiguousarray(block))
        self.stop += block.shape[1]
        self.ended = last
        return block

    def forget_before(self, sample: int) -> None:
        while self._blocks and self.start + self._blocks[0].shape[1] <= sample:
            self.start += self._blocks.popleft().shape[1]

    def read(self, channels: list[int], start: int, stop: int) -> Floats:
        """A copy of what it holds of the span."""
        pieces, at = [np.zeros((len(channels), 0), np.float32)], self.stop
        for block in reversed(self._blocks):  # a live node holds many small blocks, and reads the last few
            if at <= start:
                break
            at -= block.shape[1]
            pieces.append(block[channels, max(start - at, 0) : max(stop - at, 0)])
        return np.concatenate(pieces[::-1], axis=1)
