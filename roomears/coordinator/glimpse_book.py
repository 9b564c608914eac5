"""The glimpses of a whole recording, block by block. The mapper takes its soundings with them."""

import os

import numpy as np

from roomears.common.membership import spaced
from roomears.common.states import KEPT_SPAN_S, REST, Glimpse, States, total
from roomears.coordinator.geometry import Geometry
from roomears.coordinator.glimpser import LEAD, MOST_MICS, Glimpser
from roomears.coordinator.layout.mapper import Mapper
from roomears.coordinator.schedule import Block
from roomears.dsp.compiled import each
from roomears.dsp.stft import SHORT
from roomears.dsp.units import RATE, Flags, Floats

_SPAN = round(KEPT_SPAN_S * RATE)


class GlimpseBook:
    """Until `finish`, the labels are the caller's own, and times are on the first node's clock."""

    def __init__(self, geometry: Geometry, mapper: Mapper, spool: os.PathLike[str] | str | None) -> None:
        self._geometry, self._mapper, self._spool, self._states = geometry, mapper, spool, States(spool)

    def add(self, block: Block, audio: dict[str, Floats], labels: list[int], tracks: Floats, speaking: Flags) -> None:
        """`speaking` is by frame of the short STFT."""
        layouts, used = self._geometry.mics, self._geometry.used
        rows = {name: list(spaced(range(len(own)), MOST_MICS)) for name, own in audio.items() if name in layouts}
        if not rows:
            return
        glimpser = Glimpser({(name, spaced(used[name], MOST_MICS)): layouts[name][own] for name, own in rows.items()})

        def take(start: int) -> Glimpse | None:
            span = slice(start - LEAD - block.start, min(start + _SPAN, block.kept[1]) - block.start)
            heard = np.concatenate([audio[name][rows[name], span] for name, _ in glimpser.arrays])
            frames = (np.arange(span.start, span.stop) + SHORT.hop // 2) // SHORT.hop
            return glimpser.take(start, heard, labels, tracks[:, span], speaking[:, frames])

        starts = range(max(block.kept[0], block.start + LEAD), block.kept[1] - LEAD, _SPAN)
        glimpses = [glimpse for glimpse in each(take, starts) if glimpse]
        for glimpse in glimpses:
            self._states.append(glimpse.packed())
        kept = slice(block.kept[0] - block.start, block.kept[1] - block.start)
        heard = {
            (name, spaced(used[name], MOST_MICS)): own[rows.get(name, slice(MOST_MICS)), kept]
            for name, own in audio.items()
        }
        self._mapper.hear(total(glimpses), labels, tracks[:, kept], heard, self._geometry.doubted)

    def finish(self, ids: dict[int, int], zero_s: float) -> States | None:
        """With the talkers' ids for labels, on the result's timeline. None if no array has a layout."""
        if not self._geometry.mics:
            return None
        glimpses = (own.unpacked().shifted(-zero_s) for own in self._states if own.stop_s > zero_s)
        named = (own.relabelled({label: ids.get(label, REST) for label in own.labels}) for own in glimpses)
        return States(self._spool, (own.packed() for own in named))
