"""Each function yields the heading of a table, and then its rows."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy import fft
from scipy.signal.windows import tukey

from benchmarks.echo import peers
from roomears.bss.echo import EchoCanceller, cancel_echo
from roomears.common.errors import InputError
from roomears.dsp.units import RATE, Floats
from roomears.dsp.warp import warp
from roomears.reproduce.support.loudspeakers import LEVEL, Call, call, live, near_room, ratio_db
from roomears.reproduce.support.rooms import noise
from roomears.reproduce.trials import Trials, images
from roomears.sim.bsseval import Scorer

Canceller = Callable[[Floats, Floats], Floats]
Rows = Iterator[list[str]]

_OURS: dict[str, Canceller] = {"roomears, files": cancel_echo, "roomears, live": live}
_SECONDS = 20


def worst_case(trials: Trials, seeds: Sequence[int]) -> Rows:
    yield ["True ERLE (dB)", "After 10 s", "20-25 s", "25-30 s, after the swap"]
    scenes = [call(trials, seed, 50, talkers=1) for seed in seeds]
    printed = {f"`{name}`, live": partial(live, update=name) for name in ("batch", "online", "nlms")}
    for name, cancel in (_OURS | printed).items():
        outputs = [(own, cancel(own.mic, own.reference)) for own in scenes]
        yield [
            name,
            *(_spread([own.erle_db(out, *span) for own, out in outputs]) for span in ((10,), (20, 25), (25, 30))),
        ]


def beside_peers(trials: Trials, seeds: Sequence[int], music: list[str]) -> Rows:
    """The talker's SDR in the second half. It allows a filter of 512 taps, since the peers colour the sound."""
    cancellers = _everyone()
    yield ["Talker's SDR (dB)", *cancellers]
    for name, source in {"Speech": None, **({"Music": Trials(voices=music)} if music else {})}.items():
        for echo_db in 0, 10:
            scenes = [_one_loudspeaker(trials, seed, source) for seed in seeds]
            scenes = [replace(own, near=own.near * 10 ** (-echo_db / 20)) for own in scenes]
            sdrs = ([_sdr_db(own, cancel) for own in scenes] for cancel in cancellers.values())
            yield [f"{name}, echo at {echo_db:+} dB", *map(_spread, sdrs)]


def faults(trials: Trials, seeds: Sequence[int]) -> Rows:
    """A change comes after 10 of 20 s."""
    yield ["True ERLE (dB)", "Files, all", "Live, 5-10 s", "Live, 10-13 s", "Live, 13-20 s"]
    scenes = [_faulty(_one_loudspeaker(trials, seed), seed) for seed in seeds]
    for name in scenes[0]:
        figures = []
        for scene in (own[name] for own in scenes):
            whole, streamed = cancel_echo(scene.mic, scene.reference), live(scene.mic, scene.reference)
            figures.append(
                [scene.erle_db(whole), *(scene.erle_db(streamed, *own) for own in ((5, 10), (10, 13), (13,)))]
            )
        yield [name, *(f"{own:.1f}" for own in np.median(figures, axis=0))]


def recordings(folder: Path) -> Rows:
    cancellers, falls = _everyone(), []
    cancellers.pop("webrtc", None)  # its suppressor takes the talker out too
    yield ["Fall of the GCC-PHAT peak, and of the level (dB)", *cancellers]
    for path in sorted(folder.glob("*-mic.wav")):
        name = path.name.removesuffix("-mic.wav")
        mic, reference = (
            soundfile.read(own, dtype="float32")[0][None] for own in (path, folder / f"{name}-reference.wav")
        )
        reference = np.pad(reference, ((0, 0), (0, mic.shape[1])))[:, : mic.shape[1]]
        outputs = [cancel(mic, reference) for cancel in cancellers.values()]
        falls.append([20 * np.log10(_peak(mic, reference) / _peak(own, reference)) for own in outputs])
        yield [name, *(f"{fall:.1f}, {ratio_db(mic, own):.1f}" for fall, own in zip(falls[-1], outputs, strict=True))]
    if not falls:
        raise InputError(f"{folder}: holds no NAME-mic.wav.")
    yield ["Median", *(f"{own:.1f}" for own in np.median(falls, axis=0))]


def speed(trials: Trials) -> Rows:
    """In CPU time, as the best of three, with live blocks of 20 ms."""
    yield ["4 microphones, 2 references", "Times real time"]
    pairs = [call(trials, 501, 30, talkers=1, moved_m=own) for own in (0.0, 0.2)]
    mic, reference = np.vstack([own.mic for own in pairs]), pairs[0].reference

    def in_blocks() -> None:
        canceller, size = EchoCanceller(4, 2), RATE // 50
        for at in range(0, mic.shape[1], size):
            canceller.process(mic[:, at : at + size], reference[:, at : at + size])

    jobs: dict[str, Callable[[], object]] = {"Live": in_blocks, "Files": partial(cancel_echo, mic, reference)}
    for name, job in jobs.items():
        yield [name, f"{30 / min(_cpu_s(job) for _ in range(3)):.0f}"]


def _everyone() -> dict[str, Canceller]:
    both = {"speex": peers.speex, "webrtc": peers.webrtc}
    return _OURS | {name: own for name, own in both.items() if name not in peers.missing()}


def _one_loudspeaker(trials: Trials, seed: int, music: Trials | None = None) -> Call:
    """One microphone in a room with a T60 of 0.3 s. The talker never stops, and there is noise 40 dB down."""
    sounds, room = trials.speech(2, _SECONDS, seed), near_room(seed, 0.3)[1:3, :1]
    sounds[:1] = music.speech(1, _SECONDS, seed) if music else sounds[:1]
    echo, near = images(sounds * LEVEL, room)
    gain, near = LEVEL / echo.std(), near * (LEVEL / near.std())
    return Call(sounds[:1] * LEVEL, echo * gain, near + noise(near, -40, seed), room[:1] * gain)


def _faulty(scene: Call, seed: int) -> dict[str, Call]:
    samples, reference = np.arange(_SECONDS * RATE, dtype=float), scene.reference
    is_late, peak = samples >= _SECONDS * RATE / 2, np.abs(reference).max()
    elsewhere = images(reference, near_room(seed, 0.3)[:1, :1])[0]
    echoes = {
        "None": scene.echo,
        "500 ms late": warp(scene.echo, samples - RATE / 2),
        "Delay jumps from 100 to 400 ms": warp(scene.echo, samples - RATE * np.where(is_late, 0.4, 0.1)),
        "100 ppm of drift": warp(scene.echo, samples * (1 - 100e-6)),
        "-500 ppm, from 200 ms late": warp(scene.echo, samples * (1 + 500e-6) - RATE / 5),
        "Loudspeaker moves 2 m": np.where(is_late, elsewhere * (LEVEL / elsewhere.std()), scene.echo),
        "Volume falls 10 dB": scene.echo * np.where(is_late, np.float32(10**-0.5), np.float32(1)),
        "Distortion, tanh(2x / peak)": images(np.tanh(2 * reference / peak) * peak / 2, scene.paths)[0],
    }
    return {name: replace(scene, echo=echo) for name, echo in echoes.items()}


def _sdr_db(scene: Call, cancel: Canceller) -> float:
    half = _SECONDS * RATE // 2
    return Scorer(scene.near[:, half:]).sdr_and_sir_db(cancel(scene.mic, scene.reference)[0, half:], 0)[0]


def _peak(heard: Floats, reference: Floats) -> float:
    """After 3 s, and at any lag. The ends are faded, or they would correlate too."""
    both = np.vstack([heard, reference])[:, 3 * RATE :]
    one, other = fft.rfft(both * tukey(both.shape[1], 0.01), 2 * both.shape[1])
    return float(np.abs(fft.irfft(np.exp(1j * np.angle(one * other.conj())))).max())


def _cpu_s(job: Callable[[], object]) -> float:
    started = time.process_time()
    job()
    return time.process_time() - started


def _spread(values: list[float]) -> str:
    return f"{np.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"
