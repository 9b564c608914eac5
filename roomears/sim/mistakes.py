"""Mistakes that people make in a set-up, put into a scene's recordings or its rig. Audio is (channel, sample)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import soundfile
import soxr
from scipy import ndimage, signal

from roomears.common.faults import Fault, Kind
from roomears.common.rig import NodeSpec, Rig, load_rig
from roomears.common.wavfile import native_path
from roomears.dsp.stft import SHORT
from roomears.dsp.units import RATE, Floats
from roomears.sim.scene import Scene
from roomears.sim.voices import clip_names, load_voice

_STEP = 2.0**-15  # of a 16-bit recording
_WRONG_RATES_HZ = ((44100, 48000), (48000, 44100), (48000, 16000), (16000, 48000), (16000, 44100))  # true, stated


@dataclass
class SetUp:
    """A rig and its recordings at 16 kHz, of which `node` is to be spoiled. `channels` are those that were.

    `stated_hz` is the rate that the node's file would state.
    """

    rig: Rig
    audio: dict[str, Floats]
    node: str
    rng: np.random.Generator
    channels: set[int] = field(default_factory=set)
    stated_hz: int = RATE

    @classmethod
    def of(cls, scene: Scene, node: str, seed: int) -> Self:
        audio = {}
        for own, path in zip(scene.scenario.nodes, scene.recordings, strict=True):
            samples, rate = soundfile.read(native_path(path), dtype="float32", always_2d=True)
            audio[own.name] = soxr.resample(samples, rate, RATE).T.copy() if rate != RATE else samples.T.copy()
        return cls(load_rig(scene.rig), audio, node, np.random.default_rng(seed))

    def write(self, folder: Path) -> Rig:
        """Saves the recordings, and returns the rig that names them."""
        nodes = [node.model_copy(update={"file": folder / f"{at}.wav"}) for at, node in enumerate(self.rig.nodes)]
        for node in nodes:
            rate_hz = self.stated_hz if node.name == self.node else RATE
            soundfile.write(native_path(node.paths[0]), self.audio[node.name].T, rate_hz, "FLOAT")
        return self.rig.model_copy(update={"nodes": nodes})

    @property
    def own(self) -> Floats:
        return self.audio[self.node]

    @own.setter
    def own(self, audio: Floats) -> None:
        self.audio[self.node] = audio.astype(np.float32)

    @property
    def part(self) -> NodeSpec:
        return next(node for node in self.rig.nodes if node.name == self.node)

    def pick(self) -> int:
        """A channel to spoil."""
        channel = int(self.rng.choice([at for at in range(len(self.own)) if at not in self.channels]))
        self.channels.add(channel)
        return channel

    def noise(self, level_db: float) -> Floats:
        return np.asarray(self.rng.normal(0, self.own.std() * 10 ** (level_db / 20), self.own.shape[1]))

    def misplace(self, **pose: object) -> None:
        nodes = [node.model_copy(update=pose) if node.name == self.node else node for node in self.rig.nodes]
        self.rig = self.rig.model_copy(update={"nodes": nodes})


@dataclass(frozen=True)
class Mistake:
    """`kinds` are its right names. It needs a node with `mics` microphones, in a rig of `nodes` nodes."""

    make: Callable[[SetUp], None]
    kinds: tuple[Kind, ...]
    mics: int = 1
    nodes: int = 1

    def is_named(self, set_up: SetUp, fault: Fault) -> bool:
        return fault.node == set_up.node and fault.kind in self.kinds and set_up.channels <= set(fault.channels)


def _zeros(set_up: SetUp) -> None:
    set_up.own[set_up.pick()] = set_up.rng.choice([0, 0.01])


def _hiss(set_up: SetUp) -> None:
    set_up.own[set_up.pick()] = set_up.noise(set_up.rng.uniform(-40, -5))


def _dying(set_up: SetUp) -> None:
    set_up.own[set_up.pick(), round(set_up.rng.uniform(0.3, 0.7) * set_up.own.shape[1]) :] = 0


def _copy(set_up: SetUp) -> None:
    set_up.own[set_up.pick()] = set_up.own[set_up.pick()]


def _noisy_copy(set_up: SetUp) -> None:
    copy = set_up.own[set_up.pick()] + set_up.noise(set_up.rng.uniform(-50, -25))
    set_up.own[set_up.pick()] = set_up.rng.uniform(0.5, 1.2) * copy


def _clip(set_up: SetUp, channels: list[int]) -> None:
    rail = np.quantile(abs(set_up.own[channels]), 0.99)
    set_up.own[channels] = set_up.own[channels].clip(-rail, rail)


def _invert(set_up: SetUp) -> None:
    set_up.own[set_up.pick()] *= -1


def _beamformed(set_up: SetUp) -> Floats:
    return np.asarray(set_up.own.mean(axis=0))


def _gain_controlled(sound: Floats) -> Floats:
    power = ndimage.uniform_filter1d(np.square(sound, dtype=float), RATE // 2)
    return np.asarray(sound * (sound.var() / (power + 0.01 * sound.var())) ** 0.4)


def _denoised(sound: Floats) -> Floats:
    """Spectral subtraction, down to -20 dB."""
    spectra = SHORT.forward(sound[None])
    power = abs(spectra) ** 2 + 1e-20
    noise = 8 * np.quantile(power, 0.15, axis=2, keepdims=True)
    return np.asarray(SHORT.inverse(spectra * np.maximum(1 - noise / power, 0.1), len(sound))[0])


def _delayed(sound: Floats, rng: np.random.Generator) -> Floats:
    return np.pad(sound, (round(RATE * 10 ** rng.uniform(-2.7, -1)), 0))[: len(sound)]


def _process(*steps: str) -> Callable[[SetUp], None]:
    def make(set_up: SetUp) -> None:
        channel = set_up.pick()
        sound = _beamformed(set_up) if "beam" in steps else set_up.own[channel]
        sound = _denoised(sound) if "denoise" in steps else sound
        sound = _gain_controlled(sound) if "gain" in steps else sound
        set_up.own[channel] = _delayed(sound, set_up.rng) if "delay" in steps else sound

    return make


def _playback(set_up: SetUp) -> None:
    """A voice that is sent to a loudspeaker, which half the time is on. It runs backwards, to be no talker's."""
    rng, length = set_up.rng, set_up.own.shape[1]
    voice = np.resize(load_voice(str(rng.choice(clip_names())))[::-1], length)
    voice = voice * set_up.own.std() / voice.std()
    if rng.random() < 0.5:
        room = rng.normal(0, 0.02, RATE // 4) * np.exp(-np.arange(RATE // 4) / 700)
        room[:400], room[400] = 0, 0.4
        set_up.own += signal.fftconvolve(voice, room)[:length]
    set_up.own[set_up.pick()] = voice


def _hum(set_up: SetUp) -> None:
    """10 dB below the speech, from mains that are a little off their frequency and wander."""
    rng, time_s = set_up.rng, np.arange(set_up.own.shape[1]) / RATE
    cycles = (rng.choice([50, 60]) + rng.uniform(-0.05, 0.05)) * time_s + 0.05 * np.sin(time_s / 5)
    hum = sum(np.sin(2 * np.pi * (order * cycles + rng.random())) / order for order in range(1, 13))
    set_up.own += rng.uniform(0.8, 1.2, (len(set_up.own), 1)) * hum * set_up.own.std() / np.std(hum) / np.sqrt(10)


def _offset(set_up: SetUp) -> None:
    set_up.own += set_up.rng.uniform(-0.2, 0.2, (len(set_up.own), 1))


def _not_numbers(set_up: SetUp) -> None:
    set_up.own[set_up.pick(), set_up.rng.integers(set_up.own.shape[1], size=10)] = np.nan


def _turn_down(set_up: SetUp, channels: list[int]) -> None:
    set_up.own[channels] = np.round(set_up.own[channels] * 10 ** (-30 / 20) / _STEP) * _STEP


def _silence(set_up: SetUp) -> None:
    set_up.own[:] = 0


def _swap(set_up: SetUp) -> None:
    first = set_up.pick()
    set_up.channels.add(second := (first + 1) % len(set_up.own))
    set_up.own[[first, second]] = set_up.own[[second, first]]


def _rotate(set_up: SetUp) -> None:
    set_up.own = np.roll(set_up.own, set_up.rng.integers(1, len(set_up.own)), axis=0)


def _mirror(set_up: SetUp) -> None:
    set_up.own = np.roll(set_up.own[::-1], set_up.rng.integers(len(set_up.own)), axis=0)


def _turn(set_up: SetUp) -> None:
    set_up.misplace(yaw_deg=(set_up.part.yaw_deg or 0) + set_up.rng.choice([-1, 1]) * set_up.rng.uniform(25, 45))


def _move(set_up: SetUp) -> None:
    x, y, z = set_up.part.position or (0, 0, 0)
    while True:
        step = set_up.rng.uniform(0.8, 1.5) * np.exp(2j * np.pi * set_up.rng.random())
        place = (float(x + step.real), float(y + step.imag), z)
        if not set_up.rig.room or set_up.rig.room.holds(place):
            return set_up.misplace(position=place)


def _wrong_rate(set_up: SetUp) -> None:
    true_hz, set_up.stated_hz = set_up.rng.choice(_WRONG_RATES_HZ).tolist()
    set_up.own = soxr.resample(set_up.own.T, RATE, true_hz).T


def _other_room(set_up: SetUp) -> None:
    """Backwards, it is as lively as the room, and shares nothing with it."""
    set_up.own = set_up.own[:, ::-1]


def _every(set_up: SetUp) -> list[int]:
    return list(range(len(set_up.own)))


MISTAKES = {
    "dead": Mistake(_zeros, ("dead",), mics=2),
    "hiss": Mistake(_hiss, ("dead",), mics=2),
    "dying": Mistake(_dying, ("dead",), mics=2),
    "copy": Mistake(_copy, ("doubled",), mics=2),
    "noisy-copy": Mistake(_noisy_copy, ("doubled",), mics=2),
    "clipped-channel": Mistake(lambda set_up: _clip(set_up, [set_up.pick()]), ("clipped",)),
    "clipped-node": Mistake(lambda set_up: _clip(set_up, _every(set_up)), ("clipped",)),
    "inverted": Mistake(_invert, ("inverted",), mics=2),
    "beamformed": Mistake(_process("beam"), ("processed",), mics=4),
    "gain-controlled": Mistake(_process("gain"), ("processed",), mics=3),
    "denoised": Mistake(_process("denoise"), ("processed",), mics=3),
    "delayed": Mistake(_process("delay"), ("processed",), mics=2),
    "processed": Mistake(_process("beam", "denoise", "gain", "delay"), ("processed",), mics=2),
    "playback": Mistake(_playback, ("playback",), mics=2),
    "hum": Mistake(_hum, ("hum",)),
    "offset": Mistake(_offset, ()),
    "not-numbers": Mistake(_not_numbers, ("not numbers",)),
    "quiet-channel": Mistake(lambda set_up: _turn_down(set_up, [set_up.pick()]), ("gain",), mics=2),
    "quiet-node": Mistake(lambda set_up: _turn_down(set_up, _every(set_up)), ()),
    "silent": Mistake(_silence, ("silent",)),
    "swapped": Mistake(_swap, ("swapped",), mics=4, nodes=3),
    "rotated": Mistake(_rotate, ("rotated",), mics=4, nodes=3),
    "mirrored": Mistake(_mirror, ("mirrored",), mics=4, nodes=3),
    "turned": Mistake(_turn, ("pose",), mics=3, nodes=3),
    "moved": Mistake(_move, ("pose",), mics=3, nodes=3),
    "wrong-rate": Mistake(_wrong_rate, ("sample rate",), nodes=3),
    "other-room": Mistake(_other_room, ("other room",), nodes=3),
}
