"""What a loudspeaker played, as the coordinator asks for it: surveyed, excerpted and put on the timeline."""

import numpy as np

from roomears.common.messages import SurveyOrder
from roomears.dsp.playback import is_playing
from roomears.dsp.units import Floats
from roomears.node.checks import Checks
from roomears.node.node import Node
from roomears.node.surveyor import Surveyor, Verdict, find_exact_copies


class _ReferenceSurveyor(Surveyor):
    """Nothing that would be a microphone's fault is a reference's. Silent and doubled channels are left out."""

    _is_playing = False

    def hear(self, audio: Floats) -> None:
        super().hear(audio)
        self._is_playing |= is_playing(audio)

    def verdict(self, invalid: np.ndarray | None = None) -> Verdict:
        if not self._is_playing:
            return Verdict([], [])
        checks = Checks(self._node, self._channels, None)
        checks.live = np.flatnonzero(self._energies > 1e-5 * self._energies.max()).tolist()
        find_exact_copies(checks, np.hstack([audio for *_, audio in self._loudest]))
        return Verdict([], checks.live)


class ReferenceNode(Node):
    """It answers as a node does, and takes no part in the ring."""

    def _surveyor_for(self, order: SurveyOrder) -> Surveyor:
        return _ReferenceSurveyor(self.name, self._channels, None)
