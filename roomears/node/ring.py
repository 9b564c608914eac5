"""A node's place on the token ring."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from roomears.common.messages import Letter, RoundOrder, States, Token
from roomears.dsp.units import Floats
from roomears.node.angular_model import AngularModel
from roomears.node.ica_model import IcaModel, WarmIcaModel

_EPOCHS_KEPT = 64
_OVERTAKEN = 4  # an order that is further behind shows that the last one's epoch was wrong


class Model(Protocol):
    def load(self, audio: Floats) -> None: ...

    def begin(self, order: RoundOrder) -> tuple[int, ...]:
        """Returns the shape of the token's Ψ."""

    def turn(self, token: Token | None, starts_lap: bool) -> tuple[Floats, Floats | None]: ...

    def report(self, node: str, token: Token, ends_round: bool) -> States: ...


Kind = Callable[[], Model]


class Member:
    """Takes one turn a lap. It drops a stale or doubled token, and holds one that outran its round's order.

    A `stand_in` makes the model for the rounds of ICA.
    """

    def __init__(self, name: str, stand_in: Kind | None = None) -> None:
        self._name, self._ica = name, stand_in or IcaModel
        self._kind: Kind | None = None
        self._block = -1
        self._order: RoundOrder | None = None
        self._early: Token | None = None
        self._model: Model | None = None
        self._epochs: deque[int] = deque(maxlen=_EPOCHS_KEPT)
        self._lap = 0
        self._is_loaded = False
        self._shape: tuple[int, ...] = ()

    def load(self, block: int, audio: Floats) -> None:
        """Take the audio, on the shared clock, that the next rounds are about."""
        self._block, self._audio, self._is_loaded = block, audio, False

    def begin(self, order: RoundOrder) -> list[Letter]:
        if order.block != self._block or self._is_stale(order.epoch):
            return []
        if not _can_run(order, self._name, len(self._audio)):
            return []
        kind: Kind = AngularModel if order.method == "cacg" else WarmIcaModel if order.warm else self._ica
        if self._model is None or self._kind is not kind:
            self._model, self._kind, self._is_loaded = kind(), kind, False
        if not self._is_loaded:
            self._model.load(self._audio)
        self._is_loaded, self._shape = True, self._model.begin(order)
        self._order, self._lap = order, 0
        self._epochs.append(order.epoch)
        early, self._early = self._early, None
        if order.ring[0] == self._name:
            return self._turn(order, self._model, None)
        return self.take(early) if early else []

    def take(self, token: Token) -> list[Letter]:
        order = self._order
        if order is None or token.epoch > order.epoch:
            self._early = token
            return []
        is_due = (token.block, token.epoch, token.lap) == (self._block, order.epoch, self._lap)
        if self._model and is_due and self._lap < order.laps and _fits(token, self._shape):
            return self._turn(order, self._model, token)
        return []

    def _is_stale(self, epoch: int) -> bool:
        return epoch in self._epochs or bool(self._epochs and 0 < self._epochs[-1] - epoch <= _OVERTAKEN)

    def _turn(self, order: RoundOrder, model: Model, token: Token | None) -> list[Letter]:
        place = order.ring.index(self._name)
        ends_lap, last_turn = place == len(order.ring) - 1, self._lap == order.laps - 1
        psi, log_prior = model.turn(token, starts_lap=place == 0)
        token = Token(block=order.block, epoch=order.epoch, lap=self._lap + ends_lap, psi=psi, log_prior=log_prior)
        self._lap += 1
        letters = [] if ends_lap and last_turn else [Letter(order.ring[(place + 1) % len(order.ring)], token)]
        if last_turn:
            letters.append(Letter(None, model.report(self._name, token, ends_round=ends_lap)))
            if not order.blind and not order.warm:  # no round follows a guided one
                self._model = None
        return letters


def _can_run(order: RoundOrder, name: str, mics: int) -> bool:
    """The kernels do not check their bounds, so an order's shapes are checked here."""
    return (
        name in order.ring
        and (order.method != "cwica" or order.classes <= mics)
        and (order.mics is None or order.mics.shape == (mics, 3))
        and (order.delays_s is None or order.delays_s.shape == (order.classes - 1, mics))
        and (order.blind or not order.for_states)
        and (not order.warm or (order.weights is None and len(order.labels) == order.classes))
    )


def _fits(token: Token, shape: tuple[int, ...]) -> bool:
    return token.psi.shape == shape and (token.log_prior is None or token.log_prior.shape == shape[1:3])
