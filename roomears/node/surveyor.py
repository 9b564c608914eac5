"""What a node learns from hearing a recording once: its level, its outline and its faulty microphones."""

from dataclasses import dataclass

import numpy as np

from roomears.common.messages import Survey
from roomears.dsp import hum
from roomears.dsp.clipping import Rails
from roomears.dsp.units import RATE, Floats
from roomears.node.checks import Checks, Finding, scales_of

_SILENT_POWER = 1e-20
_DEAD_POWER = 1e-4  # of the node's middle microphone
_COPY_LIKENESS = 1 - 1e-6
_SPAN = RATE // 10
_LEAST_SWING_DB = 3.0
_SAMPLE = 12 * RATE  # of the loudest blocks, on which the channels are compared
_OUT_POWER, _OUT_SPANS = 1e-3, 5
_FEW_CLIPPED, _TOO_CLIPPED = 2e-4, 0.05
_FAINT_HUM_DB = -20.0


@dataclass(frozen=True)
class Verdict:
    """`sound` is as in a `Survey`. `limits` are the rails (microphone, 2), and `mains_hz` is set if it hums."""

    findings: list[Finding]
    live: list[int]
    has_compared: bool = False
    sound: tuple[int, int] | None = None
    limits: Floats | None = None
    mains_hz: int | None = None


class Surveyor:
    """`channels` are the numbers by which the user knows the microphones, and `places` are the rig's `mics`."""

    def __init__(self, node: str, channels: list[int], places: Floats | None) -> None:
        self._node, self._channels, self._places = node, channels, places
        self.rails = Rails(len(channels))  # for the caller to feed, at the recording's own rate
        self._energies = np.zeros(len(channels))
        self._levels = [np.zeros((len(channels), 0), np.float32)]
        self._starts: list[int] = []
        self._loudest: list[tuple[float, int, Floats]] = []
        self._length = 0

    def hear(self, audio: Floats) -> None:
        """Take the next few seconds, at 16 kHz."""
        if not audio.size:
            return
        centred = audio - audio.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
        self._energies += np.einsum("ct,ct->c", centred, centred)
        slopes = np.diff(centred)  # so that rumble does not pass for a voice
        spans = slopes[:, : slopes.shape[1] // _SPAN * _SPAN].reshape(len(audio), -1, _SPAN)
        self._levels.append(levels := np.einsum("cst,cst->cs", spans, spans))
        self._starts += range(self._length, self._length + spans.shape[1] * _SPAN, _SPAN)
        self._keep(float(np.sqrt(np.median(levels, axis=0)).sum()), centred)
        self._length += audio.shape[1]

    def verdict(self, invalid: np.ndarray | None = None) -> Verdict:
        """`invalid` counts each channel's samples that were not numbers."""
        checks, powers = Checks(self._node, self._channels, self._places), self._energies / max(self._length, 1)
        if invalid is not None and invalid.any():
            _note_invalid(checks, invalid)
        if powers.max() <= _SILENT_POWER:
            return Verdict(checks.findings, [])
        pieces, levels = [audio for *_, audio in sorted(self._loudest, key=lambda own: own[1])], np.hstack(self._levels)
        _find_dead(checks, powers)
        find_exact_copies(checks, sample := np.hstack(pieces))
        _find_outages(checks, levels)
        hz, hum_powers = hum.find(sample) if sample.shape[1] >= hum.LEAST_SAMPLES else (0, 0 * powers)
        hum_db = 10 * np.log10(hum_powers / np.maximum(sample.var(axis=1) - hum_powers, 1e-20) + 1e-20)
        if hum_db.max() > _FAINT_HUM_DB:
            sample = np.hstack([hum.removed(piece, hz) for piece in pieces])
        groups = checks.compare(sample)
        shares, limits = self.rails.found()
        rails = limits if _note_clipping(checks, shares) else None
        checks.balance(groups)
        sound = self._sound(np.square(scales_of(checks.findings, len(powers))) @ levels)
        hums = bool(sound) and _note_hum(checks, hz, hum_db)
        return Verdict(checks.findings, checks.live, checks.has_compared, sound, rails, hz if hums else None)

    def survey(self, verdict: Verdict, outline: Floats) -> Survey:
        scales = scales_of(verdict.findings, len(self._channels))
        powers = (self._energies * scales**2)[verdict.live] / max(self._length, 1)
        return Survey(
            node=self._node,
            length=self._length,
            live=verdict.live,
            inverted=np.flatnonzero(scales < 0).tolist(),
            level=float(np.sqrt(powers.mean())) if verdict.live else 0.0,
            sound=verdict.sound,
            outline=outline,
            faults=sorted((finding.fault for finding in verdict.findings), key=lambda fault: fault.channels),
        )

    def _keep(self, loudness: float, audio: Floats) -> None:
        self._loudest = sorted([*self._loudest, (loudness, self._length, audio)], key=lambda own: -own[0])
        while sum(own.shape[1] for *_, own in self._loudest[:-1]) >= _SAMPLE - RATE:
            self._loudest.pop()

    def _sound(self, levels: Floats) -> tuple[int, int] | None:
        if not levels.size:
            return None
        loud = np.flatnonzero(levels > 10 ** (_LEAST_SWING_DB / 10) * np.quantile(levels, 0.1))
        return (self._starts[loud[0]], self._starts[loud[-1]] + _SPAN) if len(loud) else None


def _note_invalid(checks: Checks, invalid: np.ndarray) -> None:
    what = "samples that are not numbers were found in {all}" + f" ({invalid.sum()} in all)"
    fix = "Check the program that wrote the file."
    checks.note("not numbers", np.flatnonzero(invalid).tolist(), what, fix, "were filled in", is_plain=True)


def _find_dead(checks: Checks, powers: Floats) -> None:
    """Not against the loudest, which may be a playback channel."""
    moving = np.sort(powers[powers > _SILENT_POWER])
    for mic in np.flatnonzero(powers < _DEAD_POWER * moving[len(moving) // 2]):
        checks.dead(int(mic), "", is_plain=True)


def find_exact_copies(checks: Checks, sample: Floats) -> None:
    some = sample[:, :: max(sample.shape[1] // RATE, 1)].astype(float)
    products = some @ some.T
    are_same = products**2 > _COPY_LIKENESS * np.outer(np.diag(products), np.diag(products))
    for mic in list(checks.live):
        if earlier := [other for other in checks.live if other < mic and are_same[mic, other]]:
            checks.doubled(mic, earlier[0], is_plain=True)


def _find_outages(checks: Checks, levels: Floats) -> None:
    if levels.shape[1] < 4 * _OUT_SPANS:
        return
    floors, middles, tops = np.quantile(levels, [0.1, 0.5, 0.99], axis=1)
    are_loud = levels > np.maximum(middles, _OUT_POWER * tops)[:, None]
    for mic in list(checks.live):
        neighbours = sorted(checks.live, key=lambda other: abs(other - mic))[1:3]
        if any(_goes_out(levels[[mic, other]][:, are_loud[other]], floors[other]) for other in neighbours):
            checks.dead(mic, " for part of the time")


def _goes_out(pair: Floats, floor: float) -> bool:
    """Whether the first keeps step with the other, except when it falls even below the other's noise."""
    own, other = pair
    if len(own) < 2 * _OUT_SPANS:
        return False
    ratios = own / other
    usual = np.sort(ratios)[len(own) * 9 // 10]
    is_out = (ratios < _OUT_POWER * usual) & (own <= usual * floor)
    return bool(is_out.sum() >= _OUT_SPANS and np.mean(ratios[~is_out] > usual / 4) > 0.7)


def _note_clipping(checks: Checks, shares: Floats) -> bool:
    """Whether any is to be restored. A few channels that are past restoring are left out."""
    fix = "Lower the gain, or move the node away from the talkers."
    ruined = [mic for mic in checks.live if shares[mic] > _TOO_CLIPPED]
    for mic in ruined if 2 * len(ruined) <= len(checks.live) else ():
        checks.leave_out("clipped", [mic], f"channel {{0}} is clipped in {shares[mic]:.0%} of its samples", fix)
    if not checks.live or shares[checks.live].max() < _FEW_CLIPPED:
        return False
    mics = [mic for mic in checks.live if shares[mic]]
    verb, whose = ("is", "its") if len(mics) == 1 else ("are", "their")
    checks.note("clipped", mics, f"{{all}} {verb} clipped in {100 * shares[mics].mean():.2g}% of {whose} samples", fix)
    return True


def _note_hum(checks: Checks, hz: int, levels_db: Floats) -> bool:
    if mics := [mic for mic in checks.live if levels_db[mic] > _FAINT_HUM_DB]:
        what = f"mains hum at {hz} Hz is in {{all}}"
        fix = "Try another power supply or socket, and keep the cables away from mains leads."
        checks.note("hum", mics, what, fix, "was subtracted")
    return bool(mics)
