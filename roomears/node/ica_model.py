"""The local model of Cooperative Wiener-ICA (Nesta, 2010, Table 8.1): a mixing matrix for each bin."""

import numpy as np

from roomears.common.messages import RoundOrder, States, Token
from roomears.dsp import count, ica
from roomears.dsp.algebra import TINY
from roomears.dsp.cells import lane_means, powers, scaled
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import THESIS, Stft
from roomears.dsp.tiles import analyse, tile_real, untile_real
from roomears.dsp.units import Floats

_LIVE = Stft(THESIS.frame, 512)
_LIVE_STEPS = 2  # in each turn


class IcaModel:
    """At its turn a node takes one step, weighted by its predecessor's Ψ, and replaces Ψ with its own."""

    _stft, _steps = THESIS, 1

    def load(self, audio: Floats) -> None:
        spectra = analyse(self._stft, audio)
        level = np.sqrt(powers(spectra).mean(axis=(1, 2), keepdims=True) + np.float32(TINY))
        self._spectra = scaled(spectra, 1 / level)

    def begin(self, order: RoundOrder) -> tuple[int, ...]:
        self._epoch, self._learner = order.epoch, ica.Learner(self._spectra, order.classes)
        return *self._learner.outputs.shape[:3], WIDTH

    def turn(self, token: Token | None, starts_lap: bool) -> tuple[Floats, None]:
        return self._stepped(None if token is None else token.psi), None

    def report(self, node: str, token: Token, ends_round: bool) -> States:
        return States(node=node, epoch=self._epoch, vectors=self._learner.state_vectors())

    def _stepped(self, weights: Floats | None) -> Floats:
        for _ in range(self._steps):
            self._learner.step(weights)
        return self._learner.weights()


class WarmIcaModel(IcaModel):
    """The same on a sliding window. It goes on from its last state vectors, and rests while it hears only noise.

    Ψ is smooth over bins and frames, so the token has one value for each tile of eight bins and two frames.
    """

    _stft = _LIVE

    def __init__(self) -> None:
        self._learnt: Floats | None = None

    def load(self, audio: Floats) -> None:
        super().load(audio)
        self._steps = 0 if count.is_steady(audio[:1]) else _LIVE_STEPS

    def begin(self, order: RoundOrder) -> tuple[int, ...]:
        tiles, classes, frames, _ = super().begin(order)
        if self._learnt is not None and self._learnt.shape[1:3] == (self._spectra.shape[1], classes):
            self._learner.resume(self._learnt)
        else:
            self._learnt = None
        return tiles // WIDTH, classes, -(-frames // 2), WIDTH

    def turn(self, token: Token | None, starts_lap: bool) -> tuple[Floats, None]:
        if token is None:
            weights = self._learner.weights()
        else:
            coarse = untile_real(token.psi.clip(0, 1)).repeat(2, axis=2)[:, :, : self._learner.outputs.shape[2]]
            weights = coarse[..., None].repeat(WIDTH, axis=-1)
        psi = self._stepped(weights)
        if self._steps:
            self._learnt = self._learner.state_vectors()
        return tile_real(lane_means(psi)[:, :, ::2, 0]), None
