"""The default local model: for each bin and class, the spread of directions from which the node hears it."""

import numpy as np

from roomears.common.messages import RoundOrder, States, Token
from roomears.dsp import angular, field, gsct
from roomears.dsp.algebra import diagonal, identity
from roomears.dsp.cells import covariances, directions, outer
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import BRIEF, SHORT, Stft
from roomears.dsp.tiles import analyse, tile, tile_real, untile_real
from roomears.dsp.units import Floats

_REVERBERATION = 0.7  # of the direct path's power, in a model that starts from a point
_ANCHOR = 0.6  # the direct path's weight in a warm model, in blocks of a class that has every cell
_FORGETTING = 0.6  # in such a block
_MOST_LABELS = 16
_LEAST_EVIDENCE = np.float32(-32)


class AngularModel:
    """The token holds the sum of all nodes' evidence. At its turn a node swaps its old share for a new one."""

    def __init__(self) -> None:
        self._learnt: dict[int, Floats] = {}

    def load(self, audio: Floats) -> None:
        self._audio, self._spectra = audio, analyse(SHORT, audio)

    def begin(self, order: RoundOrder) -> tuple[int, ...]:
        """Returns the shape of the round's tokens."""
        self._order = order
        self._own: Floats | None = None
        self._tiles = gsct.band(SHORT) if order.for_states else slice(None)
        self._directions = directions(self._spectra[self._tiles])
        tiles, mics, frames, _ = self._directions.shape
        if order.warm:
            blank = np.zeros((tiles, mics, mics, 2 * WIDTH), np.float32)
            self._learnt = {label: own for label, own in self._learnt.items() if own.shape == blank.shape}
            self._carried = np.stack([self._learnt.get(label, blank) for label in order.labels], axis=1)
            self._anchors = self._direct_paths() * np.float32(_ANCHOR / mics)
        return tiles, order.classes, frames, WIDTH

    def turn(self, token: Token | None, starts_lap: bool) -> tuple[Floats, Floats | None]:
        """The next token's evidence and prior. The node that starts a round has no token."""
        if token is None:
            self._own = angular.evidence(self._directions, self._first_models(None))
            return self._passed_on(self._own), None
        log_prior, old = token.log_prior, self._own
        if starts_lap and not self._order.blind:  # the classes are the same in all bins, so they share their pauses
            presence = angular.posterior(token.psi[angular.SPEECH], log_prior).mean(axis=0).mean(axis=-1)
            log_prior = np.log2(presence**2 + np.float32(1e-6))
        if old is not None and not self._order.warm:
            return angular.step(self._directions, token.psi, log_prior, old), log_prior
        models = self._first_models(token) if old is None else self._refitted(token.psi, log_prior, old)
        self._own = angular.evidence(self._directions, models)
        total = token.psi + self._own
        if old is not None:
            total -= old
        return self._passed_on(total), log_prior

    def report(self, node: str, token: Token, ends_round: bool) -> States:
        order = self._order
        weights = angular.posterior(token.psi, token.log_prior)
        matrices, squares = None, list[float]()
        if order.warm:
            spectra = analyse(BRIEF, self._audio)
            matrices, squares = gsct.onset_sums(
                spectra, _in_brief_cells(weights, spectra.shape[2]), self._aperture(BRIEF)
            )
        elif order.for_states and order.mics is not None:
            matrices = gsct.states(SHORT, self._spectra, weights, self._aperture(SHORT))
        return States(
            node=node, epoch=order.epoch, matrices=matrices, squares=squares, weights=weights if ends_round else None
        )

    def _refitted(self, total: Floats, log_prior: Floats | None, old: Floats) -> Floats:
        """A warm class forgets only as fast as it is given new cells, so it lasts through its talker's silence."""
        models = angular.refit(self._directions, total, log_prior, old)
        shares = diagonal(models).sum(axis=(0, 2, 3))
        models += (1 - _FORGETTING * shares / (shares.sum() + np.float32(1e-9)))[:, None, None, None] * self._carried
        older = [(label, own) for label, own in self._learnt.items() if label not in self._order.labels]
        self._learnt = dict([*older, *zip(self._order.labels, models.swapaxes(0, 1), strict=True)][-_MOST_LABELS:])
        return models + self._anchors

    def _passed_on(self, total: Floats) -> Floats:
        """Ψ depends only on the evidence's differences, and a live token has eight bits to hold them."""
        return np.maximum(total - total.max(axis=1, keepdims=True), _LEAST_EVIDENCE) if self._order.warm else total

    def _first_models(self, token: Token | None) -> Floats:
        order = self._order
        if order.warm:
            return self._carried + self._anchors
        if order.delays_s is not None and order.mics is not None:
            return self._direct_paths()
        if token is not None:
            return covariances(self._directions, angular.posterior(token.psi))
        if order.weights is not None:
            return covariances(self._directions, order.weights + np.float32(1e-3))
        shape = (len(self._spectra), order.classes, self._spectra.shape[2], WIDTH)
        noise = np.random.default_rng(order.seed).standard_normal(shape, np.float32)[self._tiles]
        return covariances(self._directions, angular.posterior(2 * noise))

    def _direct_paths(self) -> Floats:
        """A class for each row of delays, and a last one for what comes from everywhere."""
        aperture, delays_s = self._aperture(SHORT), self._order.delays_s
        diffuse = identity(*self._spectra.shape[:2])[:, None]
        if aperture:
            diffuse = tile(field.diffuse(aperture.mics, SHORT.hz, 0.01)[:, None].astype(np.complex64))
        if delays_s is None:
            return diffuse.repeat(self._order.classes, axis=1)
        direct = outer(gsct.steering(SHORT, delays_s))
        return np.concatenate([direct + np.float32(_REVERBERATION) * diffuse, diffuse], axis=1)

    def _aperture(self, stft: Stft) -> gsct.Aperture | None:
        return None if self._order.mics is None else gsct.Aperture(self._order.mics, stft)


def _in_brief_cells(weights: Floats, frames: int) -> Floats:
    ratio = SHORT.frame // BRIEF.frame
    by_bin = untile_real(weights)
    wide = tile_real(by_bin.reshape(-1, ratio, *by_bin.shape[1:]).mean(axis=1))[gsct.band(BRIEF)]
    return wide[:, :, np.round(np.arange(frames) * BRIEF.hop / SHORT.hop).astype(int)]
