"""What is wrong with a node's channels, judged from a sample of their sound. docs/doctor.md lists the checks.

Microphones are counted from 0 here. Only a `Fault` has the channels' numbers, as the user knows them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from roomears.common.checkup import CLOSE_M
from roomears.common.faults import Fault, Kind, listed
from roomears.dsp.likeness import LEAST_SAMPLES, Likeness
from roomears.dsp.units import RATE, SOUND_SPEED, Floats

LEFT_OUT = "was left out"

_STEADY_DB, _LIVELY_DB = 5.0, 10.0
_SOUNDLESS_DB = 55.0  # no room is this much quieter than its speech
_COPY_SHARE, _COPY_RISE_DB = 10**-1.8, 1.5
_ALIKE = 0.55  # in the bass; pairs 20 cm apart reach 0.7, and those a metre apart 0.2
_VERY_ALIKE = 0.78
_HAND_M = 0.12
_FURTHEST_LAG = RATE // 100  # that a pair with no `mics` may owe to its spacing
_ONE_ROOM = 0.5
_UNSTEADY_DB = 2.5
_DENOISED_DB = 5.5
_BEAM_EACH_DB, _BEAM_DB = 2.0, 6.5  # a mean of four microphones has 6 dB less noise, and as much less treble
_GAIN_DB, _FAR_GAIN_DB = 10.0, 20.0

_UNLIST = "List only raw microphones in the rig's 'channels'."
_UNLIST_PLAYBACK = "Move it from the rig's 'channels' to 'reference_channels'."
_REVIVE = "Check its wiring and its gain. If it is a playback channel or a spare input, leave it out of 'channels'."


@dataclass(frozen=True)
class Finding:
    """A fault, and its remedy: microphone `mic` is multiplied by `scale`, or left out if that is 0.

    One that `is_plain` shows in any sound. The others need speech, and a moment of it can mislead.
    """

    fault: Fault
    mic: int = 0
    scale: float = 1.0
    is_plain: bool = False


def scales_of(findings: Iterable[Finding], count: int) -> Floats:
    """What each microphone is multiplied by."""
    scales = np.ones(count, np.float32)
    for finding in findings:
        scales[finding.mic] *= finding.scale
    return scales


class Checks:
    """Each check adds to `findings`, and takes from `live` what it leaves out. `places` are the rig's `mics`."""

    def __init__(self, node: str, channels: list[int], places: Floats | None) -> None:
        self.findings: list[Finding] = []
        self.live = list(range(len(channels)))
        self.has_compared = False
        self._node, self._channels = node, channels
        self._apart_m = None if places is None else np.linalg.norm(places[:, None] - places, axis=-1)

    def note(
        self,
        kind: Kind,
        mics: Sequence[int],
        what: str,
        fix: str,
        done: str | None = None,
        scale: float = 1.0,
        is_plain: bool = False,
    ) -> None:
        """`what` names the channels as {0}, {1}, or all of them as {all}. `scale` is for the first."""
        channels = tuple(self._channels[mic] for mic in mics)
        what = what.format(*channels, all=listed("channel", channels))
        fault = Fault(kind=kind, node=self._node, channels=channels, what=what, fix=fix, done=done)
        self.findings.append(Finding(fault, mics[0], scale, is_plain))
        if scale == 0:
            self.live.remove(mics[0])

    def leave_out(self, kind: Kind, mics: Sequence[int], what: str, fix: str, is_plain: bool = False) -> None:
        self.note(kind, mics, what, fix, LEFT_OUT, 0, is_plain)

    def dead(self, mic: int, how: str, is_plain: bool = False) -> None:
        self.leave_out("dead", [mic], f"channel {{0}} is dead{how}", _REVIVE, is_plain)

    def doubled(self, mic: int, other: int, is_plain: bool = False) -> None:
        fix = "Record from the device itself, with all its channels, and not from a mix of them."
        self.leave_out("doubled", [mic, other], "channel {0} is a copy of channel {1}", fix, is_plain)

    def compare(self, audio: Floats) -> list[list[int]]:
        """Run the checks that need speech. Returns the arrays: the groups of microphones that hear alike."""
        if audio.shape[1] < LEAST_SAMPLES or len(self.live) < 2:
            return []
        self._likeness = likeness = Likeness(audio)
        if likeness.swings_db[self.live].max() < _LIVELY_DB:
            return []
        self.has_compared = True
        self._find_hiss()
        self._find_copies()
        if len(self.live) < 2 or likeness.is_a_mix(self.live):
            return []
        groups = self._groups()
        self._find_strangers(groups)
        for group in groups:
            self._find_processing(group)
        groups = [own for group in groups if (own := [mic for mic in group if mic in self.live])]
        for group in groups:
            self._find_inversions(group)
        return groups

    def balance(self, groups: list[list[int]]) -> None:
        """Bring microphones whose gain is far out to the level of the rest."""
        if not groups or len(self.live) < 2:
            return
        levels_db = self._likeness.levels_db
        usual = sorted(self.live, key=levels_db.__getitem__)[len(self.live) // 2]
        beside = next(group for group in groups if usual in group)
        for mic in self.live:
            if abs(off_db := levels_db[mic] - levels_db[usual]) > (_GAIN_DB if mic in beside else _FAR_GAIN_DB):
                what = f"channel {{0}} is {abs(off_db):.0f} dB {'louder' if off_db > 0 else 'fainter'} than the rest"
                fix = "Give all the node's channels the same gain."
                self.note("gain", [mic], what, fix, "was levelled", float(10 ** (-off_db / 20)))

    def _find_hiss(self) -> None:
        swings_db, bass = self._likeness.swings_db, self._likeness.bass
        steady = [mic for mic in self.live if swings_db[mic] < _STEADY_DB]
        lively = [mic for mic in self.live if mic not in steady]
        if len(steady) > len(lively) and self._likeness.depths_db[lively].min() > _SOUNDLESS_DB:
            for mic in lively:  # the room is quiet
                self._playback(mic)
            return
        for mic in steady:
            if all(abs(bass[mic, other]) < _ALIKE for other in self.live if other != mic):
                self.dead(mic, " but for its own noise")

    def _find_copies(self) -> None:
        """Two microphones differ by more when there is more sound. A copy differs only by its noise."""
        (shares, rises_db), floors_db = self._likeness.residues, self._likeness.floors_db
        kept: list[int] = []
        for mic in sorted(self.live, key=lambda mic: floors_db[mic].round()):
            are_same = (shares[mic, kept] < _COPY_SHARE) & (rises_db[mic, kept] < _COPY_RISE_DB)
            if are_same.any():
                self.doubled(mic, kept[are_same.argmax()])
            else:
                kept.append(mic)

    def _groups(self) -> list[list[int]]:
        """The largest comes first."""
        reach_m = CLOSE_M if self._apart_m is None else 1.5 * self._apart_m.max()
        are_alike = (abs(self._likeness.bass) > _ALIKE) & (abs(self._likeness.lags) <= reach_m / SOUND_SPEED * RATE + 2)
        groups: list[list[int]] = []
        for mic in self.live:
            joined = [group for group in groups if are_alike[mic, group].any()]
            groups = [group for group in groups if group not in joined]
            groups.append(sorted([mic, *(other for group in joined for other in group)]))
        return sorted(groups, key=lambda group: (-len(group), group))

    def _find_strangers(self, groups: list[list[int]]) -> None:
        """Channels that do not hear what the array hears. They may be microphones that stand elsewhere."""
        array, strangers = groups[0], [mic for group in groups[1:] for mic in group]
        if len(self.live) == 2 and strangers:
            return self._judge_pair(*self.live)
        for mic in strangers if len(array) > 1 else ():
            near = array[0] if self._apart_m is None else min(array, key=self._apart_m[mic].__getitem__)
            lag, bass = self._likeness.delay(mic, near)
            is_beside = self._is_beside(mic, near)
            if lag > self._longest_lag(mic, near, len(array)) and abs(bass) > (_ALIKE if is_beside else _VERY_ALIKE):
                self._delayed(mic, lag)
            elif (is_beside and abs(self._likeness.bass[mic, near]) < _ALIKE) or (
                self._likeness.company(mic, near) < _ONE_ROOM
            ):
                self._playback(mic)
        return None

    def _judge_pair(self, first: int, second: int) -> None:
        """There is no majority to say which of two is wrong."""
        (lag, bass), depths_db = self._likeness.delay(second, first), self._likeness.depths_db
        has_places = self._apart_m is not None
        if abs(lag) > self._longest_lag(first, second, 1) and abs(bass) > (_ALIKE if has_places else _VERY_ALIKE):
            self._delayed(second if lag > 0 else first, abs(lag))
        elif self._likeness.company(second, first) < _ONE_ROOM:
            drier, other = sorted((first, second), key=lambda mic: -depths_db[mic])
            if depths_db[drier] > _SOUNDLESS_DB > depths_db[other] or depths_db[drier] > depths_db[other] + 20:
                self._playback(drier)
            elif has_places:
                what = "{all} do not hear the same room, so one is playback and not a microphone"
                self.note("playback", [first, second], what, _UNLIST_PLAYBACK)

    def _is_beside(self, mic: int, other: int) -> bool:
        return self._apart_m is not None and bool(self._apart_m[mic, other] <= _HAND_M)

    def _longest_lag(self, mic: int, other: int, witnesses: int) -> float:
        """That sound could take between two microphones. Two that hear alike are taken for the whole array."""
        if self._apart_m is None:
            return CLOSE_M / SOUND_SPEED * RATE if witnesses > 1 else _FURTHEST_LAG
        return float(1.5 * self._apart_m[mic, other] / SOUND_SPEED * RATE + 2)

    def _delayed(self, mic: int, lag: int) -> None:
        self._processed(mic, f"it comes {1000 * lag / RATE:.3g} ms late")

    def _processed(self, mic: int, sign: str) -> None:
        self.leave_out("processed", [mic], f"channel {{0}} is processed, not a raw microphone ({sign})", _UNLIST)

    def _playback(self, mic: int) -> None:
        what = "channel {0} is playback, not a microphone (it does not hear the room)"
        self.leave_out("playback", [mic], what, _UNLIST_PLAYBACK)

    def _find_processing(self, group: list[int]) -> None:
        """It takes two other microphones to show what is usual."""
        for mic in group:
            others = [other for other in group if other != mic and other in self.live]
            if mic in self.live and len(others) > 1 and (sign := self._sign_of_processing(mic, others)):
                self._processed(mic, sign)

    def _sign_of_processing(self, mic: int, others: list[int]) -> str | None:
        likeness = self._likeness
        if abs(likeness.bass[mic, others]).max() < _VERY_ALIKE:
            return None
        unsteady_db = likeness.unsteadiness_db([mic, *others])
        usual_db = np.median(np.sort(unsteady_db[1:, 1:], axis=1)[:, 1])
        if unsteady_db[0, 1:].min() > max(_UNSTEADY_DB, 2.2 * usual_db):
            return "its gain keeps changing"
        quieter_db = likeness.floors_db[others].min() - likeness.floors_db[mic]
        duller_db = likeness.tilts_db[others].min() - likeness.tilts_db[mic]
        if min(quieter_db, duller_db) > _BEAM_EACH_DB and quieter_db + duller_db > _BEAM_DB:
            return "it is a beam of several"
        # With more gain, a channel is further above its converter's noise.
        louder_db = max(likeness.levels_db[mic] - likeness.levels_db[others].max(), 0)
        return "its noise has been removed" if quieter_db - louder_db > _DENOISED_DB else None

    def _find_inversions(self, group: list[int]) -> None:
        """Each takes its sign from the one that is most like it. Most are taken to be upright."""
        bass, signs = self._likeness.bass, {group[0]: 1}
        while waiting := [(mic, known) for mic in group if mic not in signs for known in signs]:
            mic, known = max(waiting, key=lambda pair: abs(bass[pair]))
            signs[mic] = -signs[known] if bass[mic, known] < -_ALIKE else signs[known]
        upright = 1 if sum(signs.values()) >= 0 else -1
        for mic in (mic for mic in group if signs[mic] != upright):
            fix = "Swap its two signal wires, or switch its polarity."
            if sum(signs.values()):
                self.note("inverted", [mic], "channel {0} is inverted", fix, "was turned back", -1)
            else:
                what = "channel {0} is inverted against channel {1}"
                self.note("inverted", [mic, group[0]], what, fix, "was turned back", -1)
