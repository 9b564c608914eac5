"""A live node's standing faults. Microphones die and come back, so they are surveyed again every few seconds."""

from collections.abc import Hashable

import numpy as np

from roomears.common.faults import Fault
from roomears.dsp.units import RATE, Floats
from roomears.node.checks import Finding, scales_of
from roomears.node.surveyor import Surveyor

_FIRST_SURVEY, _EARLY_SURVEY, _SURVEY = RATE // 2, 2 * RATE, 3 * RATE
_CLEAN_SURVEYS = {"clipped": 5}  # with speech, before a fault is over; for the others, two
_SILENT = "it is silent: every sample is the same", "Check that it is unmuted, and records the right device."


class Watch:
    """A fault that needs speech to show must show in two surveys running, and it stands through any silence.

    The first speech is believed at once, before the coordinator learns from channels that are wrong.
    """

    def __init__(self, channels: list[int], places: Floats | None) -> None:
        self.scales = np.ones(len(channels), np.float32)
        self.mains_hz: int | None = None
        self._channels, self._places = channels, places
        self._standing: dict[Hashable, Finding] = {}
        self._suspected: set[Hashable] = set()
        self._absences: dict[Hashable, int] = {}
        self._silences, self._has_compared = 0, False
        self._begin(_FIRST_SURVEY)

    @property
    def faults(self) -> list[Fault]:
        if self._silences > 1:  # many devices begin with a moment of zeros
            return [Fault(kind="silent", node="", what=_SILENT[0], fix=_SILENT[1])]
        return [finding.fault for finding in self._standing.values()]

    def hear(self, own: Floats, audio: Floats) -> bool:
        """Take the same samples at the device's rate and at 16 kHz, and say whether a survey was made."""
        self._own.append(own)
        self._heard.append(audio)
        self._awaited -= audio.shape[1]
        if self._awaited > 0:
            return False
        self._survey()
        self._begin(_SURVEY if self._has_compared else _EARLY_SURVEY)
        return True

    def _begin(self, samples: int) -> None:
        self._awaited, self._own, self._heard = samples, list[Floats](), list[Floats]()

    def _survey(self) -> None:
        surveyor = Surveyor("", self._channels, self._places)
        surveyor.rails.hear(np.hstack(self._own))
        surveyor.hear(np.hstack(self._heard))
        verdict = surveyor.verdict()
        self._silences = 0 if verdict.live else self._silences + 1
        if not verdict.live:
            return
        found = {_key(finding): finding for finding in verdict.findings}
        had_speech = verdict.has_compared or (bool(verdict.sound) and len(verdict.live) == 1)
        left_out = set(np.flatnonzero(self.scales == 0).tolist())
        self._drop_absent(found, had_speech)
        for key, finding in found.items():
            has_resumed = finding.fault.kind == "playback" and key in left_out
            is_first = verdict.has_compared and not self._has_compared and finding.scale != 1
            if finding.is_plain or key in self._suspected or has_resumed or is_first:
                self._admit(key, finding)
        self._has_compared |= had_speech
        doubts = {key for key, finding in found.items() if not finding.is_plain}
        self._suspected = doubts if had_speech else self._suspected | doubts
        hums = any(finding.fault.kind == "hum" for finding in self._standing.values())
        self.mains_hz = (verdict.mains_hz or self.mains_hz) if hums else None
        self.scales = scales_of(self._standing.values(), len(self._channels))
        if not self.scales.any():  # old verdicts and new ones have left nothing between them
            self._standing, self.scales = found, scales_of(found.values(), len(self._channels))

    def _drop_absent(self, found: dict[Hashable, Finding], had_speech: bool) -> None:
        for key, finding in list(self._standing.items()):
            self._absences[key] = 0 if key in found else self._absences.get(key, 0) + had_speech
            if finding.is_plain:
                is_over = key not in found or not found[key].is_plain
            else:
                is_over = self._absences[key] >= _CLEAN_SURVEYS.get(finding.fault.kind, 2)
            if is_over:
                del self._standing[key], self._absences[key]

    def _admit(self, key: Hashable, finding: Finding) -> None:
        """Its first wording stands, so that no log fills with changing figures. Playback that pauses is not dead."""
        old = self._standing.setdefault(key, finding)
        if finding.is_plain and not old.is_plain and old.fault.kind != "playback":
            self._standing[key] = finding


def _key(finding: Finding) -> Hashable:
    """A microphone is left out for one reason at a time, and a fault with no scale is the whole node's."""
    if finding.scale == 0:
        return finding.mic
    return finding.fault.kind if finding.scale == 1 else (finding.fault.kind, finding.mic)
