"""A node that seems to share no sound may have a wrong sample rate in its header, or the others may."""

from dataclasses import dataclass

from roomears.common.faults import Fault
from roomears.common.messages import Survey
from roomears.dsp.sync import match, slowness, stretched
from roomears.dsp.units import USUAL_RATES_HZ

_LARGEST_FACTOR = 6
_LEAST_SCORE = 5.0
_AUDIBLE_FACTOR = 1.9  # from here on, the pace of the speech tells who is wrong
_HURRIED = -0.2
_NATIVE_RATES_HZ = (16_000, 48_000)


@dataclass(frozen=True)
class Guess:
    """These nodes were truly recorded at `rate_hz`. Or else, less likely, the `rival` is right."""

    nodes: list[str]
    rate_hz: int
    rival: "Guess | None" = None

    def fault(self, name: str, stated_hz: int) -> Fault:
        fix = f"Correct the rate without resampling, for example with: sox -r {self.rate_hz} IN.wav OUT.wav"
        if self.rival:
            others, rate_hz = ", ".join(self.rival.nodes), self.rival.rate_hz
            fix = f"If the tracks sound too fast or slow, it is {others} whose true rate is {rate_hz} Hz. {fix}"
        what = (
            f"its sample rate is given as {stated_hz} Hz, but its sound matches the other nodes' at {self.rate_hz} Hz"
        )
        return Fault(kind="sample rate", node=name, what=what, done="it was read at that rate", fix=fix)


def guess(alone: Survey, group: list[Survey]) -> Guess | None:
    """The usual rate, of the node or of the whole group, at which their outlines match best; if they do at any."""
    partner = max(group, key=lambda survey: survey.length)
    choices: dict[float, list[Guess]] = {}  # by how much longer the node's recording should last
    for rate_hz in USUAL_RATES_HZ:
        choices.setdefault(round(alone.rate_hz / rate_hz, 6), []).append(Guess([alone.node], rate_hz))
        if len({survey.rate_hz for survey in group}) == 1:
            choices.setdefault(round(rate_hz / partner.rate_hz, 6), []).append(
                Guess([own.node for own in group], rate_hz)
            )
    factors = [factor for factor in choices if 1 < round(max(factor, 1 / factor), 3) <= _LARGEST_FACTOR]
    score, factor = max(((_score(alone, partner, factor), factor) for factor in factors), default=(0, 1))
    if score < _LEAST_SCORE:
        return None
    fast, slow = (alone, partner) if factor > 1 else (partner, alone)
    is_hurried = slowness(fast.outline) + slowness(slow.outline) < _HURRIED
    by_pace = None if max(factor, 1 / factor) < _AUDIBLE_FACTOR else (fast if is_hurried else slow).node

    def merit(own: Guess) -> tuple[float, bool]:
        return 1.5 * (by_pace in own.nodes) - len(own.nodes) + 0.25 * (
            own.rate_hz in _NATIVE_RATES_HZ
        ), alone.node in own.nodes

    best, *others = sorted(choices[factor], key=merit, reverse=True)
    return Guess(best.nodes, best.rate_hz, next((own for own in others if merit(best)[0] - merit(own)[0] < 1), None))


def _score(alone: Survey, partner: Survey, factor: float) -> float:
    """The longer outline is the one to be squeezed, which takes less work."""
    fast, slow = (alone, partner) if factor > 1 else (partner, alone)
    squeezed = stretched(slow.outline, min(factor, 1 / factor)) if slow.outline.size else slow.outline
    return match(fast.outline, squeezed).score if squeezed.size and fast.outline.size else 0.0
