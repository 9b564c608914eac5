"""How a talker's first sound arrives at each node, before the echoes. It depends on little but where they are."""

from dataclasses import dataclass, field

import numpy as np

from roomears.coordinator.locator import Locator
from roomears.dsp import activity, gsct
from roomears.dsp.cells import lane_means, powers, shares
from roomears.dsp.compiled import each
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import BRIEF, SHORT
from roomears.dsp.tiles import analyse
from roomears.dsp.units import Floats

_TREBLE = slice(2, None)  # of the states' tiles: from 1.5 kHz, where small arrays tell directions apart
_SEAT_M = 0.3
_ALIKE_AT_ONE_NODE, _ALIKE_AT_ALL_NODES = 0.93, 0.8


@dataclass
class Arrivals:
    """By node, the mean state (tile, 1, microphone, microphone), and the frames of speech that it rests on."""

    states: dict[str, Floats] = field(default_factory=dict)
    frames: dict[str, int] = field(default_factory=dict)
    position: Floats | None = None

    def add(self, other: "Arrivals") -> None:
        if self.position is None or other.position is None:
            self.position = other.position if self.position is None else self.position
        else:
            weights = [max(own.frames.values()) for own in (self, other)]
            self.position = np.average([self.position, other.position], axis=0, weights=weights)
        for node, frames in other.frames.items():
            before = self.frames.get(node, 0)
            self.frames[node] = before + frames
            old = self.states.get(node, other.states[node])
            self.states[node] = old + (other.states[node] - old) * np.float32(frames / (before + frames))

    def sameness(self, other: "Arrivals") -> float:
        """Above one if both are in one seat, or, with no positions, if every node hears both from one direction."""
        if self.position is not None and other.position is not None:
            return _SEAT_M / max(float(np.linalg.norm((self.position - other.position)[:2])), 0.1)
        cosines = [_cosine(own, other.states[node]) for node, own in self.states.items() if node in other.states]
        return min(cosines, default=0.0) / (_ALIKE_AT_ALL_NODES if len(cosines) > 1 else _ALIKE_AT_ONE_NODE)


def of_tracks(tracks: Floats, audio: dict[str, Floats], locator: Locator) -> list[Arrivals]:
    """Each track's arrivals at the nodes that have more than one microphone."""
    # Leaks count too: it is by their arrivals that they are known for another track's voice.
    speaking, spectra = activity.loud_enough(activity.speech_power(analyse(SHORT, tracks))), analyse(BRIEF, tracks)
    spectra = np.ascontiguousarray(spectra[gsct.band(BRIEF)])
    frames = np.round(np.arange(spectra.shape[2]) * BRIEF.hop / SHORT.hop).astype(int)
    weights = shares(spectra) * gsct.onsets(BRIEF, powers(spectra), 1.0) * speaking[:, frames, None]
    nodes = [node for node in audio if len(audio[node]) > 1]
    states = each(
        lambda node: gsct.states(BRIEF, analyse(BRIEF, audio[node]), weights, locator.apertures.get(node)), nodes
    )
    counts = speaking.sum(axis=1).tolist()
    heard = [
        {n: own[:, [track]] for n, own in zip(nodes, states, strict=True) if counts[track]}
        for track in range(len(tracks))
    ]
    positions, _ = locator.positions(heard)
    return [
        Arrivals(own, dict.fromkeys(own, count), at) for own, count, at in zip(heard, counts, positions, strict=True)
    ]


def gathered(arrivals: list[Arrivals]) -> list[list[int]]:
    """Their numbers, grouped by place: a talker who moves their head may have been split in two."""
    groups: list[list[int]] = []
    for number, own in enumerate(arrivals):
        home = next((group for group in groups if any(own.sameness(arrivals[other]) > 1 for other in group)), None)
        if home is None:
            groups.append(home := [])
        home.append(number)
    return groups


def _cosine(first: Floats, second: Floats) -> float:
    rows, columns = np.triu_indices(first.shape[2], 1)
    # The mean over each tile's bins evens out the ripple of the early echoes, which any movement changes.
    a, b = (lane_means(states[_TREBLE, :, rows, columns].reshape(-1, WIDTH)).ravel() for states in (first, second))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))
