"""How clean the tracks are, over the whole scene or after its first seconds."""

from dataclasses import dataclass
from statistics import fmean

from roomears.common.errors import InputError
from roomears.common.track import Track
from roomears.dsp.units import RATE, Floats
from roomears.sim import Scene
from roomears.sim.listening import listen


@dataclass(frozen=True)
class Quality:
    sdr_gain_db: float
    sir_db: float
    found: int
    true: int


@dataclass(frozen=True)
class Tail(Scene):
    """A scene without its first `skipped` samples. `talkers` are those of the whole scene who speak in it."""

    whole: Scene
    skipped: int
    talkers: list[int]

    def mixture(self, start: int = 0, stop: int | None = None) -> Floats:
        return self.whole.mixture(*self._span(start, stop))

    def image(self, talker: int, start: int = 0, stop: int | None = None, mics: slice = slice(None)) -> Floats:
        loudspeakers = range(len(self.whole.scenario.talkers), len(self.whole.scenario.sources))
        return self.whole.image([*self.talkers, *loudspeakers][talker], *self._span(start, stop), mics)

    def _span(self, start: int, stop: int | None) -> tuple[int, int]:
        return start + self.skipped, (self.scenario.length if stop is None else stop) + self.skipped


def tail_of(scene: Scene, after_s: float) -> Tail:
    whole, talkers = scene.scenario, {}
    for number, talker in enumerate(whole.talkers):
        if turns := [(max(a - after_s, 0), b - after_s) for a, b in whole.turns_of(talker) if b > after_s]:
            talkers[number] = talker.model_copy(update={"turns": turns})
    if not talkers or after_s < 0:
        raise InputError(f"--after {after_s:g} leaves no speech to score. Give a time within the scene's speech.")
    scenario = whole.model_copy(update={"seconds": whole.seconds - after_s, "talkers": list(talkers.values())})
    return Tail(scene.folder, scenario, scene.gains, scene, round(after_s * RATE), list(talkers))


def quality(tail: Tail, tracks: list[Track], lead_s: float) -> Quality:
    """The first node's first sample is `lead_s` into the tracks."""
    heard = listen(tail, tracks, lead_s - tail.scenario.nodes[0].offset_s + tail.skipped / RATE)
    gain_db, sir_db = fmean(one.sdr_gain_db for one in heard), fmean(one.sir_db for one in heard)
    return Quality(gain_db, sir_db, len(tracks), len(tail.whole.scenario.talkers))
