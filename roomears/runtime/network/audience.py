"""The coordinator's clients, and what each has asked for."""

from collections.abc import Iterator

from roomears.common.codec import encode
from roomears.common.updates import Status, Subscribe, Update

MOST_CLIENTS = 64

_GONE_S = 5.0


class Audience:
    def __init__(self, transcribes: bool = False) -> None:
        self._transcribes = transcribes
        self._clients: dict[bytes, tuple[Subscribe, float]] = {}

    def admit(self, route: bytes, wish: Subscribe, now_s: float) -> bool:
        if route not in self._clients and len(self._clients) >= MOST_CLIENTS:
            return False
        self._clients[route] = wish, now_s
        return True

    def copies(self, news: Status | Update, now_s: float) -> Iterator[tuple[bytes, bytes]]:
        """Each client's route, and the bytes for it."""
        self._clients = {route: own for route, own in self._clients.items() if now_s - own[1] < _GONE_S}
        if self._transcribes and isinstance(news, Status):
            news = news.model_copy(update={"transcribes": True})
        forms: dict[tuple[str, ...], bytes] = {}
        for route, (wish, _) in self._clients.items():
            if isinstance(news, Update) and not wish.updates:
                continue
            unwanted = tuple(key for key in ("audio", "uncertainty", "words") if not getattr(wish, key))
            if unwanted not in forms:
                forms[unwanted] = encode(_without(news, unwanted), compact=True)
            yield route, forms[unwanted]


def _without(news: Status | Update, keys: tuple[str, ...]) -> Status | Update:
    if "words" in keys:
        news = news.model_copy(update={"words": []} if isinstance(news, Update) else {"transcribes": False})
    blanks = dict.fromkeys(set(keys) - {"words"})
    return news.model_copy(update={"talkers": [talker.model_copy(update=blanks) for talker in news.talkers]})
