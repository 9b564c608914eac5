"""Cutting the timeline into short blocks, each heard by one set of nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roomears.dsp.units import RATE

Span = tuple[int, int]

_SLACK = 4 * RATE  # a node may miss this much of a block's start or end
_MARGIN = 3 * RATE
_SHORTEST = 18 * RATE  # in less, a talker may say too little to be found
_LONGEST = 24 * RATE  # in more, talkers shift too far for one filter
_FADE = 256
_LEAST_PART = 0.3  # of a short recording, for a node to be of use


@dataclass(frozen=True)
class Block:
    """The span `start` to `stop` is analysed, and the result is used for `kept`."""

    start: int
    stop: int
    kept: Span
    nodes: list[str]
    fades: tuple[bool, bool]

    def gaps(self, span: Span, holes: list[Span]) -> tuple[Span, ...]:
        """What a node lacks, in the block's own samples, given when it recorded and what it dropped."""
        missing = np.clip([(self.start, span[0]), *holes, (span[1], self.stop)], self.start, self.stop) - self.start
        return tuple((start, stop) for start, stop in missing.tolist() if start < stop)

    def window(self) -> np.ndarray:
        """A gain for each analysed sample. Those of neighbouring blocks add up to one."""
        at = np.arange(self.start, self.stop) + 0.5
        edges = zip((at - self.kept[0], self.kept[1] - at), self.fades, strict=True)
        rise, fall = (np.clip(inside / (2 * _FADE) + 0.5, 0, 1) if fades else inside > 0 for inside, fades in edges)
        return np.asarray(rise * fall, np.float32)


def plan(whole: Span, spans: dict[str, Span]) -> list[Block]:
    """Blocks that cover `whole`, given when each node recorded."""
    if nodes := _enough_for_one(whole, spans):
        return [Block(*whole, whole, nodes, (False, False))]
    blocks = []
    for first, last in pairwise(_cuts(whole, spans)):
        nodes = _present((first, last), spans)
        earliest = max(min(first, max(spans[name][0] for name in nodes)), whole[0])
        latest = min(max(last, min(spans[name][1] for name in nodes)), whole[1])
        count = 1 if latest - earliest <= _LONGEST else -(-(last - first) // (_LONGEST - 2 * _MARGIN))
        for start, stop in pairwise(first + (last - first) * part // count for part in range(count + 1)):
            length = max(stop - start + 2 * _MARGIN, _SHORTEST)
            early = max(min((start + stop - length) // 2, latest - length), earliest)
            fades = start > whole[0], stop < whole[1]
            span = min(early, start - _FADE * fades[0]), max(min(early + length, latest), stop + _FADE * fades[1])
            blocks.append(Block(*span, (start, stop), nodes, fades))
    return blocks


def sample(blocks: list[Block], most: int, worth: Callable[[Block], float]) -> list[Block]:
    """The worthiest block of each of `most` stretches."""
    edges = sorted({len(blocks) * part // most for part in range(most + 1)})
    return [max(blocks[first:last], key=worth) for first, last in pairwise(edges)]


def lengths(blocks: list[Block], spans: dict[str, Span]) -> dict[str, int]:
    """For how much of the blocks' time each node recorded."""
    return {name: max(own, 1) for name, own in _heard((blocks[0].start, blocks[-1].stop), spans).items()}


def _enough_for_one(whole: Span, spans: dict[str, Span]) -> list[str]:
    """A short recording that most nodes heard all of is not cut: it is better to guess what the others missed."""
    length, heard = whole[1] - whole[0], _heard(whole, spans)
    if length > _LONGEST or 2 * sum(own >= length - _SLACK / 2 for own in heard.values()) < len(spans):
        return []
    return [name for name in spans if heard[name] >= _LEAST_PART * length]


def _heard(piece: Span, spans: dict[str, Span]) -> dict[str, int]:
    return {name: min(stop, piece[1]) - max(start, piece[0]) for name, (start, stop) in spans.items()}


def _cuts(whole: Span, spans: dict[str, Span]) -> list[int]:
    cuts = [whole[0]]
    for edge in sorted(edge for span in spans.values() for edge in span):
        if cuts[-1] + _SLACK < edge < whole[1] - _SLACK:
            cuts.append(edge)
    return [*cuts, whole[1]]


def _present(piece: Span, spans: dict[str, Span]) -> list[str]:
    heard = _heard(piece, spans)
    return [name for name in spans if heard[name] >= min(0.6 * (piece[1] - piece[0]), max(heard.values()))]
