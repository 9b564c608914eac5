"""Separates clean scenes, and the same with one mishap each: `python -m benchmarks.recordings`."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import soundfile
import soxr

import roomears
from roomears.common.rig import NodeSpec, Rig, load_rig
from roomears.dsp.units import RATE, Floats
from roomears.sim import mishaps, render, scenario_of_kind, score


@dataclass(frozen=True)
class Take:
    """One node's recording, and how it is to be written."""

    audio: Floats
    rate: int = RATE
    suffix: str = "wav"
    subtype: str | None = "PCM_16"
    mono_files: bool = False

    def at(self, share: float) -> int:
        return round(share * len(self.audio.T))


Mishap = Callable[[Take], Take]


def at_rate(rate: int, header: int | None = None, subtype: str = "PCM_16") -> Mishap:
    return lambda take: Take(soxr.resample(take.audio.T, RATE, rate).T, header or rate, subtype=subtype)


def coded(suffix: str) -> Mishap:
    """MP3 holds two channels at most, so each microphone gets a file."""
    return lambda take: replace(take, suffix=suffix, subtype=None, mono_files=suffix == "mp3")


def slipped(*slips: tuple[float, int]) -> Mishap:
    """Each slip is a share of the recording, and the samples that are repeated there; if negative, dropped."""

    def spoil(take: Take) -> Take:
        audio = take.audio
        for share, count in sorted(slips, reverse=True):
            audio = (mishaps.repeated if count > 0 else mishaps.dropped)(audio, take.at(share), abs(count))
        return replace(take, audio=audio)

    return spoil


def wandering(mean_ppm: float, swing_ppm: float, period_s: float) -> Mishap:
    def spoil(take: Take) -> Take:
        turns = np.arange(take.at(1)) / (period_s * take.rate)
        return replace(take, audio=mishaps.drifting(take.audio, mean_ppm + swing_ppm * np.sin(2 * np.pi * turns)))

    return spoil


def cut(start: float, stop: float) -> Mishap:
    return lambda take: replace(take, audio=take.audio[:, take.at(start) : take.at(stop)])


CASES: dict[str, dict[int, Mishap]] = {  # by the node's place in the rig
    "clean": {},
    "48, 44.1 and 192 kHz": {0: at_rate(48_000), 1: at_rate(44_100), 2: at_rate(192_000, subtype="PCM_24")},
    "8 kHz": {1: at_rate(8000)},
    "8 kHz, first node": {0: at_rate(8000)},
    "8 kHz, all nodes": dict.fromkeys(range(3), at_rate(8000)),
    "Ogg": {1: coded("ogg")},
    "MP3": {1: coded("mp3")},
    "Ogg, all nodes": dict.fromkeys(range(3), coded("ogg")),
    "512 dropped": {1: slipped((0.5, -512))},
    "512 repeated": {1: slipped((0.5, 512))},
    "512 dropped, first node": {0: slipped((0.5, -512))},
    "512 repeated, first node": {0: slipped((0.5, 512))},
    "16 dropped": {1: slipped((0.4, -16))},
    "8000 dropped": {2: slipped((0.6, -8000))},
    "four slips": {0: slipped((0.62, -256)), 1: slipped((0.3, -1024), (0.75, 480)), 2: slipped((0.45, -512))},
    "220 ppm more": {1: wandering(220, 0, 1)},
    "200 ± 20 ppm in 60 s": {1: wandering(200, 20, 60)},
    "200 ± 20 ppm in 12 s": {1: wandering(200, 20, 12)},
    "100 ± 100 ppm in 24 s": {1: wandering(100, 100, 24)},
    "header 44.1 for 48 kHz": {1: at_rate(48_000, 44_100)},
    "header 16 for 48 kHz, first node": {0: at_rate(48_000, 16_000)},
    "header 8 for 16 kHz": {2: at_rate(RATE, 8000)},
    "header 48 for 16 kHz": {1: at_rate(RATE, 48_000)},
    "late start": {1: cut(0.4, 1)},
    "early stop": {2: cut(0, 0.6)},
}


def spoiled(rig: Rig, case: dict[int, Mishap], folder: Path) -> Rig:
    """The rig, with new recordings in this folder for the nodes that have a mishap."""
    nodes = [_rewritten(node, case[at], folder) if at in case else node for at, node in enumerate(rig.nodes)]
    return rig.model_copy(update={"nodes": nodes})


def _rewritten(node: NodeSpec, mishap: Mishap, folder: Path) -> NodeSpec:
    take = mishap(Take(soundfile.read(node.paths[0], dtype="float32", always_2d=True)[0].T))
    parts = np.split(take.audio, len(take.audio) if take.mono_files else 1)
    paths = [folder / f"{node.name}-{number}.{take.suffix}" for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        soundfile.write(path, part.T, take.rate, take.subtype)
    return node.model_copy(update={"file": None, "files": paths})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", default="office")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=[401, 402, 403, 404, 405])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    arguments = parser.parse_args()
    print("| Case | SDR gain, dB | Worst loss against clean, dB | Count right | Faults named |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        scenarios = [scenario_of_kind(arguments.kind, seed, arguments.seconds) for seed in arguments.seeds]
        scenes = [render(scenario, Path(scratch, str(number))) for number, scenario in enumerate(scenarios)]
        clean: list[float] = []
        for name in dict.fromkeys(["clean", *arguments.cases]):
            results = [roomears.separate(spoiled(load_rig(own.rig), CASES[name], Path(scratch))) for own in scenes]
            scores = [score(scene, result) for scene, result in zip(scenes, results, strict=True)]
            gains = [own.sdr_gain_db or 0.0 for own in scores]
            clean = clean or gains
            right = sum(own.talkers_found == own.talkers_true for own in scores)
            named = ", ".join(sorted({fault.kind for result in results for fault in result.faults})) or "none"
            loss = np.subtract(clean, gains).max()
            print(f"| {name} | {fmean(gains):.1f} | {loss:.1f} | {right} of {len(scores)} | {named} |", flush=True)


if __name__ == "__main__":
    main()
