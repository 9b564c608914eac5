"""Echo cancellation as the sound arrives."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from roomears.bss.echo._tape import Tape
from roomears.dsp.kalman import Covariance
from roomears.dsp.units import RATE, Floats


class EchoCanceller:
    """Takes from microphones what they hear of loudspeakers, block by block. The output is `latency` samples late."""

    def __init__(
        self, mics: int, references: int, rate: float = RATE, *, update: str = "kalman", tail_s: float = 0.25
    ) -> None:
        self._hop = hop = 16 * round(rate * 0.024 / 16)
        self._ahead = int(rate * 0.032) - hop
        self.latency = hop + self._ahead
        self._parts = round(tail_s * rate / hop) + 2
        self._mic, self._reference, self._out = Tape(mics), Tape(references), Tape(mics)
        self._paths = np.zeros((mics, references, self._parts * hop), np.float32)
        self._window = np.hanning(3 * hop + 1)[:-1].astype(np.float32)
        self._prior = np.tile(0.5 ** np.arange(self._parts), references)[:, None] * np.ones(3 * hop // 2)
        self._covariance = Covariance(self._prior)

    def process(self, mic: ArrayLike, reference: ArrayLike) -> Floats:
        """(channel, n) and (reference, n) to (channel, n)."""
        start = self._mic.end
        self._mic.add(np.asarray(mic))
        self._reference.add(np.asarray(reference))
        while self._out.end + self.latency <= self._mic.end:
            self._step(self._out.end + self._hop)
        out = self._out.read(start - self.latency, self._mic.end - self.latency)
        for tape in self._mic, self._reference, self._out:
            tape.forget(self._mic.end - (self._parts + 8) * self._hop)
        return out

    def flush(self) -> Floats:
        """The last `latency` samples."""
        return self.process(np.zeros((len(self._mic), self.latency)), np.zeros((len(self._reference), self.latency)))

    def _step(self, end: int) -> None:
        hop, size = self._hop, (self._parts + 3) * self._hop
        played = self._reference.read(end + self._ahead - size, end + self._ahead)
        echo = fft.irfft((fft.rfft(self._paths, size) * fft.rfft(played)).sum(1))[:, -3 * hop :]
        rest = self._mic.read(end - 3 * hop, end) - echo
        self._out.add(rest[:, -hop:])
        frames = np.lib.stride_tricks.sliding_window_view(played, 3 * hop, 1)[:, :0:-hop]
        regressors = fft.rfft(frames * self._window)[..., :-1].reshape(self._prior.shape)
        error = fft.rfft(rest * self._window)[:, :-1]
        gain, _ = self._covariance.observe(
            regressors, 3 * (abs(error) ** 2).mean(0) + 1e-12, self._prior * 1e-6, self._prior
        )
        pieces = fft.fftshift(fft.irfft(error[:, None] * gain, 3 * hop), -1) * self._window
        pieces = pieces.reshape(*self._paths.shape[:2], self._parts, 3, hop)
        change = np.zeros((*self._paths.shape[:2], self._parts + 2, hop), np.float32)
        for part in range(3):
            change[:, :, part : part + self._parts] += pieces[:, :, :, part]
        self._paths += change.reshape(*self._paths.shape[:2], -1)[..., 3 * hop // 2 : -hop // 2]


def cancel_echo(
    mic: ArrayLike, reference: ArrayLike, rate: float = RATE, *, update: str = "kalman", tail_s: float = 0.25
) -> Floats:
    """`mic` (channel, sample) without the echo of `reference` (reference, sample)."""
    mic, reference = np.asarray(mic), np.asarray(reference)[:, : np.shape(mic)[1]]
    reference = np.pad(reference, ((0, 0), (0, mic.shape[1] - reference.shape[1])))
    canceller = EchoCanceller(len(mic), len(reference), rate, update=update, tail_s=tail_s)
    canceller.process(mic, reference)
    return np.hstack([canceller.process(mic, reference), canceller.flush()])[:, canceller.latency :]
