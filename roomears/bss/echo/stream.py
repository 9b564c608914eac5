"""Echo cancellation as the sound arrives."""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss.echo._follower import Follower
from roomears.bss.echo._guard import Guard
from roomears.bss.echo._tape import Tape
from roomears.bss.echo._trim import Trim
from roomears.bss.echo._updates import TAIL_S, block, settle
from roomears.common.errors import InputError
from roomears.dsp.kalman import warm_up
from roomears.dsp.units import RATE, Floats

_HOP_S = 0.024
_LATENCY_S = 0.032  # a hop, and the rest is how far ahead the references are seen


class EchoCanceller:
    """Takes from microphones what they hear of loudspeakers, given what those were sent, block by block.

    The output is each microphone less a filtered reference, `latency` samples late, however the input is cut into
    blocks. Until an echo is found it is the input itself. The echo may come up to 0.8 s after its reference.
    `update` is "kalman", or the thesis's "batch" (7.4.2), "online" (7.46) or "nlms". `tail_s` is how much of the room's
    reverberation is cancelled; time and memory grow with its square.
    """

    def __init__(
        self, mics: int, references: int, rate: float = RATE, *, update: str = "kalman", tail_s: float = TAIL_S
    ) -> None:
        grid, new_learner = settle(mics, references, rate, update, tail_s, _HOP_S)
        warm_up()
        self.latency = int(_LATENCY_S * rate)
        self._grid, self._follower = grid, Follower(grid, new_learner, self.latency - grid.hop)
        self._trim, self._guard = Trim(grid, mics), Guard(grid, mics)
        self._mic, self._reference, self._out = Tape(mics), Tape(references), Tape(mics)

    @property
    def delays_s(self) -> Floats | None:
        """How long after each reference its strongest echo comes. None while no echo is known."""
        model = self._follower.model
        return model.delays_at(self._out.end) / self._grid.rate if model else None

    @property
    def drift_ppm(self) -> float | None:
        """Positive when the microphones' clock runs faster than the loudspeakers'."""
        model = self._follower.model
        return model.drift * 1e6 if model else None

    def process(self, mic: ArrayLike, reference: ArrayLike) -> Floats:
        """From mic (channel, n) and reference (reference, n) to (channel, n). A refused block changes nothing."""
        heard = block(mic, "mic", channel=len(self._mic))
        played = block(reference, "reference", channel=len(self._reference))
        if heard.shape[1] != played.shape[1]:
            raise InputError(
                f"mic has {heard.shape[1]} samples and reference has {played.shape[1]}. Pass as many of each, "
                "with zeros where nothing was played."
            )
        start, done = self._mic.end, 0
        while done < heard.shape[1]:
            due = self._out.end + self.latency - self._mic.end  # a step must see no further, or blocks would matter
            self._mic.add(heard[:, done : done + due])
            self._reference.add(played[:, done : done + due])
            done += due
            if done <= heard.shape[1]:
                self._step()
        out = self._out.read(start - self.latency, self._mic.end - self.latency)
        self._out.forget(self._mic.end - self.latency)
        return out

    def flush(self) -> Floats:
        """The last `latency` samples, as if silence followed."""
        return self.process(*(np.zeros((len(own), self.latency)) for own in (self._mic, self._reference)))

    def _step(self) -> None:
        start, hop = self._out.end, self._grid.hop
        heard, echo = self._mic.read(start, start + hop), self._follower.step(self._mic, self._reference)
        self._out.add(self._guard.subtract(heard, self._trim.trimmed(self._follower.misfit, heard, echo)))
        if start // hop % 32 == 0:
            for tape in self._mic, self._reference:
                tape.forget(start - self._follower.reach()[0])
