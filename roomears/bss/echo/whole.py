"""Echo cancellation of whole recordings, with one pass forwards and one backwards.

Each pass lags behind a change, on opposite sides of it. So their blend has no time of convergence, even at the start.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter

from roomears.bss.echo._follower import Follower
from roomears.bss.echo._grid import TINY, Grid, power
from roomears.bss.echo._guard import Guard
from roomears.bss.echo._tape import Tape
from roomears.bss.echo._trim import hindsight
from roomears.bss.echo._updates import TAIL_S, block, settle
from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE, Floats

_HOP_S = 0.048  # nothing waits for the output, and long hops are far quicker
_PART_S = 30.0
_RUN_UP_S = 4.0  # of the backward pass, before a part's end
_EDGE = 8  # hops round a part that are blended with it
_PATCH = 65, 5  # bins and frames, over which the passes are compared


def cancel_echo(
    mic: ArrayLike, reference: ArrayLike, rate: float = RATE, *, update: str = "kalman", tail_s: float = TAIL_S
) -> Floats:
    """`mic` (channel, sample) less its echo of `reference` (reference, sample), with the same shape, timing and gain.

    One channel may be a flat array. The two start together, to within -0.3 to 0.8 s, and may differ in length.
    `update` and `tail_s` are as for `EchoCanceller`.
    """
    heard, played = block(mic, "mic"), block(reference, "reference")
    parts = cancel_blocks([heard], [played], len(heard), len(played), rate, update=update, tail_s=tail_s)
    return np.hstack([heard[:, :0], *parts]).reshape(np.shape(mic))


def cancel_blocks(
    mic: Iterable[ArrayLike],
    reference: Iterable[ArrayLike],
    mics: int,
    references: int,
    rate: float = RATE,
    *,
    update: str = "kalman",
    tail_s: float = TAIL_S,
) -> Iterator[Floats]:
    """`cancel_echo` for recordings of any length: it reads blocks (channel, n) as it needs them, and yields others."""
    grid, new_learner = settle(mics, references, rate, update, tail_s, _HOP_S)
    follower = Follower(grid, new_learner)
    return _parts(grid, follower, _Feed(mic, "mic", mics), _Feed(reference, "reference", references))


class _Feed(Tape):
    def __init__(self, blocks: Iterable[ArrayLike], name: str, channels: int) -> None:
        super().__init__(channels)
        self._blocks, self._name = iter(blocks), name

    def fill(self, stop: int) -> None:
        while self.end < stop and (values := next(self._blocks, None)) is not None:
            self.add(block(values, self._name, channel=len(self)))


def _parts(grid: Grid, follower: Follower, mic: _Feed, reference: _Feed) -> Iterator[Floats]:
    hop, guard, forward, start = grid.hop, Guard(grid, len(mic)), Tape(len(mic)), 0
    length, run_up, edge = grid.hops(_PART_S) * hop, grid.hops(_RUN_UP_S) * hop, _EDGE * hop
    while True:
        before, after = follower.reach()
        for tape in mic, reference, forward:
            tape.forget(start - before)
        for feed in mic, reference:
            feed.fill(start + length + run_up + after)
        if start >= mic.end:
            return
        while forward.end < min(start + length + run_up, mic.end):
            forward.add(follower.step(mic, reference))
        stop = forward.end if forward.end >= mic.end else start + length
        low, high = max(start - edge, 0), min(stop + edge, forward.end)
        back = follower.turned()
        backward = np.hstack([back.step(mic, reference) for _ in range(low, forward.end, hop)][::-1])
        rows = zip(mic.read(low, high), forward.read(low, high), backward[:, : high - low], strict=True)
        echo = np.array([_blend(grid, *row) for row in rows])
        out = [guard.subtract(mic.read(at, at + hop), echo[:, at - low :][:, :hop]) for at in range(start, stop, hop)]
        yield np.hstack(out)[:, : mic.end - start]
        start = stop


def _blend(grid: Grid, mic: Floats, one: Floats, other: Floats) -> Floats:
    """The mean of two echoes, moved in each cell towards that which leaves less in the cells round it."""
    stft, middle = Stft(2 * grid.hop, grid.hop), (one + other) / 2
    if not middle.any():
        return middle
    left, echo, apart = stft.forward(np.array([mic - middle, middle, one - middle])).transpose(1, 0, 2)
    talkers = np.abs(uniform_filter(np.minimum(power(left - apart), power(left + apart)), (5, 1)))
    weights = 1 / (talkers + 0.1 * power(apart) + TINY)
    pull, size = (uniform_filter(own * weights, _PATCH) for own in ((left * apart.conj()).real, power(apart)))
    change = apart * np.clip(pull / (size + 1 / np.prod(_PATCH, dtype=np.float32)), -1, 1)
    change += hindsight(grid, left - change, echo + change)
    return np.asarray(middle + stft.inverse(change[:, None], len(mic))[0])
