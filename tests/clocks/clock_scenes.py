"""Quick rooms heard by free-running nodes, and the two passes that find their clocks."""

from functools import cache
from importlib.resources import files

import numpy as np
import soundfile
import soxr
from scipy.signal import oaconvolve

from roomears.common.messages import Letter, SurveyOrder
from roomears.common.rig import NodeSpec, Rig
from roomears.coordinator.clocks import ClockFinder
from roomears.coordinator.coordinator import Coordinator
from roomears.coordinator.options import Options
from roomears.dsp.sync import Outliner
from roomears.dsp.units import RATE
from roomears.runtime import in_process
from roomears.runtime.recordings import open_inputs

MOST_DELAY_S = 0.008


@cache
def voices():
    clips = sorted(str(path) for path in (files("roomears.sim") / "clips").iterdir() if path.name.endswith(".ogg"))
    return [voice / voice.std() for voice in (soundfile.read(clip, dtype="float32")[0] for clip in clips)]


def speech(rng, talker, length):
    """Scraps of one voice in random order, so that a long recording never repeats."""
    voice, scrap = voices()[talker], 3 * RATE // 2
    starts = rng.integers(len(voice) - scrap, size=length // scrap + 1)
    return np.concatenate([voice[start : start + scrap] for start in starts])[:length]


def responses(rng, mics, t60_s):
    """A direct path within MOST_DELAY_S, then a stronger diffuse tail."""
    taps = np.arange(round(t60_s * RATE / 2))
    delay = rng.integers(MOST_DELAY_S * RATE - 3) + rng.integers(3, size=(mics, 1))
    tail = rng.standard_normal((mics, len(taps))) * 10 ** (-3 * taps / (t60_s * RATE)) * (taps > delay)
    return ((taps == delay) + np.sqrt(8 * t60_s) * tail / np.linalg.norm(tail, axis=1, keepdims=True)).astype("f")


def room(seed, mics, seconds=12, talkers=(0, 1, 2), t60_s=0.35, snr_db=25, turn_s=None):
    """Each node's audio on one clock. Talkers all speak at once, or in turns of `turn_s`."""
    rng, length = np.random.default_rng(seed), round(seconds * RATE)
    nodes = [np.zeros((count, length), np.float32) for count in mics]
    for place, talker in enumerate(talkers):
        dry = speech(rng, talker, length)
        if turn_s:
            dry *= np.arange(length) // round(turn_s * RATE) % len(talkers) == place
        for node in nodes:
            node += oaconvolve(dry[None], responses(rng, len(node), t60_s), axes=1)[:, :length]
    noises = [node.std() * 10 ** (-snr_db / 20) * rng.standard_normal(node.shape, np.float32) for node in nodes]
    return [0.02 * (node + noise) for node, noise in zip(nodes, noises, strict=True)]


def recorded(audio, start_s=0.0, drift_ppm=0.0, stop_s=None):
    kept = audio[:, round(start_s * RATE) : stop_s and round(stop_s * RATE)]
    return soxr.resample(kept.T, RATE, RATE * (1 + 1e-6 * drift_ppm), "VHQ").T if drift_ppm else kept


def outline(audio):
    outliner = Outliner()
    outliner.hear(audio)
    return outliner.outline()


def finder_for(**nodes):
    return ClockFinder({n: outline(audio) for n, audio in nodes.items()}, {n: a.shape[1] for n, a in nodes.items()})


def find(**nodes):
    finder = finder_for(**nodes)
    wanted = finder.wanted()
    for name, audio in nodes.items():
        for start, stop in wanted[name]:
            finder.hear(name, start, audio[:2, start:stop])
    return finder.maps()


class _UpToTheClocks(Coordinator):
    def _run(self):
        reports = yield [Letter(node.name, SurveyOrder()) for node in self._rig.nodes]
        clocks = yield from self._clocks({node.name: reports[node.name] for node in self._rig.nodes})
        return clocks, self._faults


def line_up(nodes, stated_rates=None):
    """The maps and the faults of time that `separate` would find."""
    rig = Rig(nodes=[NodeSpec(name=name) for name in nodes])
    recordings = {name: open_inputs(own, (stated_rates or {}).get(name, RATE))[1][0] for name, own in nodes.items()}
    return in_process.run(_UpToTheClocks(rig, Options(), lambda stage, fraction: None, None), recordings)
