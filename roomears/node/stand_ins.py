"""Models that take the place of the Wiener-weighted ICA on the ring, on files: its baseline, and the user's own."""

from collections.abc import Callable

from roomears.bss import checks
from roomears.bss.node_model import NodeModel
from roomears.common.messages import RoundOrder, States, Token
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import THESIS
from roomears.dsp.tiles import analyse, tile, tile_real, untile, untile_real
from roomears.dsp.units import Complexes, Floats
from roomears.node.ica_model import IcaModel

MakeModel = Callable[[Complexes, int], NodeModel]


class IndependentIcaModel(IcaModel):
    """It weights nothing, and so learns nothing from the others (Nesta, 2010, section 8.4)."""

    def turn(self, token: Token | None, starts_lap: bool) -> tuple[Floats, None]:
        return super().turn(None, starts_lap)


class OwnModel:
    def __init__(self, make: MakeModel) -> None:
        self._make = make

    def load(self, audio: Floats) -> None:
        self._spectra = untile(analyse(THESIS, audio))

    def begin(self, order: RoundOrder) -> tuple[int, ...]:
        bins, channels, frames = self._spectra.shape
        self._epoch, self._model = order.epoch, self._make(self._spectra, order.classes)
        self._sizes = {"bin": bins, "channel": channels, "source": order.classes, "frame": frames}
        return bins // WIDTH, order.classes, frames, WIDTH

    def turn(self, token: Token | None, starts_lap: bool) -> tuple[Floats, None]:
        weights = self._model.turn(None if token is None else untile_real(token.psi))
        return tile_real(checks.weights(weights, "What the model's turn() returned", **self._sizes)), None

    def report(self, node: str, token: Token, ends_round: bool) -> States:
        mixing = checks.mixing(self._model.mixing(), "What the model's mixing() returned", **self._sizes)
        return States(node=node, epoch=self._epoch, vectors=tile(mixing))
