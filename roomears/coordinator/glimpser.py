"""Takes glimpses: each speaking talker's states at each array, with their tracks to say which cells are whose."""

from collections.abc import Mapping

import numpy as np

from roomears.common.states import HZ, REST, Array, Glimpse
from roomears.dsp import gsct
from roomears.dsp.cells import powers, shares
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import BRIEF
from roomears.dsp.tiles import analyse_whole
from roomears.dsp.units import RATE, Flags, Floats

MOST_MICS = 8  # of a node
LEAD = gsct.UNSEEN * BRIEF.hop

_LEAST_SQUARES, _LEAST_OF_REST = 1e-4, 0.15  # at an array in a frame, on average. Steady noise gives up to 0.05


class Glimpser:
    """`layouts` has each array's microphones (microphone, xyz), in any frame."""

    def __init__(self, layouts: Mapping[Array, Floats]) -> None:
        self.arrays = tuple(sorted(layouts, key=lambda array: len(array[1])))
        apertures = [gsct.Aperture(layouts[array], BRIEF) for array in self.arrays]
        sizes = dict.fromkeys(len(mics) for _, mics in self.arrays)
        # Arrays of one size are worked as one, end to end along the tiles.
        self._whitenings = [np.concatenate([own.whitening for own in apertures if len(own.mics) == n]) for n in sizes]

    def take(self, start: int, audio: Floats, labels: list[int], tracks: Floats, speaking: Flags) -> Glimpse | None:
        """From sample `start` on. `audio` has the arrays' microphones, and like `tracks` it begins `LEAD` earlier.

        `speaking` is (track, sample). While nobody speaks, all sound is `REST`. None if nothing stood out.
        """
        spectra = analyse_whole(BRIEF, np.pad(np.concatenate([audio, tracks]), ((0, 0), (BRIEF.hop, BRIEF.hop))))
        spectra, voices = spectra[gsct.band(BRIEF), : len(audio)], spectra[gsct.band(BRIEF), len(audio) :]
        frames = np.minimum(np.arange(spectra.shape[2]) * BRIEF.hop, audio.shape[1] - 1)
        gates = np.vstack([speaking[:, frames], ~speaking[:, frames].any(axis=0)])
        weights = np.ones((len(spectra), len(gates), len(frames), WIDTH), np.float32)
        if labels:
            weights[:, :-1] = shares(voices) * gsct.onsets(BRIEF, powers(voices), 1.0)
        heard = np.flatnonzero(gates.any(axis=1))
        sums, squares = self._sums(spectra, weights[:, heard] * gates[heard, :, None])
        least = np.where(heard < len(labels), _LEAST_SQUARES, _LEAST_OF_REST) * (len(frames) - gsct.UNSEEN - 1)
        if not (kept := squares.mean(axis=1) > least).any():
            return None
        span_s = start / RATE, (start + audio.shape[1] - LEAD) / RATE
        names = tuple([*labels, REST][at] for at in heard[kept])
        return Glimpse(*span_s, self.arrays, names, sums[kept], squares[kept])

    def _sums(self, spectra: Floats, weights: Floats) -> tuple[Floats, Floats]:
        tiles, labels, row = len(spectra), weights.shape[1], 0
        all_sums, all_squares = [], []
        for whitening in self._whitenings:
            count, mics = len(whitening) // tiles, whitening.shape[1]
            own = spectra[:, row : (row := row + count * mics)].reshape(tiles, count, mics, *spectra.shape[2:])
            own = own.swapaxes(0, 1).reshape(count * tiles, mics, *spectra.shape[2:])
            sums, squares = gsct.onset_states(own, np.concatenate([weights] * count), whitening)
            sums = (sums[..., :WIDTH] + sums[..., WIDTH:]).reshape(count, tiles, labels, mics * mics, WIDTH)
            all_sums.append(sums.transpose(2, 0, 3, 1, 4).reshape(labels, -1, len(HZ)))
            all_squares.append(squares.reshape(count, tiles, labels).sum(axis=1).T)
        return np.concatenate(all_sums, axis=1), np.concatenate(all_squares, axis=1)
