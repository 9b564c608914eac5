"""When each talker spoke, in samples of the timeline. It spans the parts, so that no turn is lost where two meet."""

from bisect import bisect_left
from collections import defaultdict

from roomears.common.transcript import union
from roomears.dsp.activity import turns
from roomears.dsp.units import RATE

Turns = dict[int, list[tuple[float, float]]]

_CONTEXT = 5 * RATE  # speech this long before a part has no bearing on its turns


class Speech:
    def __init__(self) -> None:
        self._stretches: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def replace(self, talker_id: int, start: int, stop: int, speech_s: list[tuple[float, float]]) -> None:
        """From `start` to `stop`, the talker spoke in these stretches and in no others."""
        stretches = self._stretches[talker_id]
        first = bisect_left(stretches, start, key=lambda stretch: stretch[1])
        recent = stretches[first:]
        pieces = [(began, min(ended, start)) for began, ended in recent]
        pieces += [(max(round(began * RATE), start), min(round(ended * RATE), stop)) for began, ended in speech_s]
        pieces += [(max(began, stop), ended) for began, ended in recent]
        stretches[first:] = union(pieces)

    def turns_within(self, start: int, stop: int) -> Turns:
        """The turns of all who have any, cut to the span, in seconds from its start."""
        found, length_s = {}, (stop - start) / RATE
        for talker_id, stretches in sorted(self._stretches.items()):
            whole = turns([((began - start) / RATE, (ended - start) / RATE) for began, ended in stretches])
            cut = [(max(began, 0.0), min(ended, length_s)) for began, ended in whole]
            if kept := [(began, ended) for began, ended in cut if began < ended]:
                found[talker_id] = kept
        return found

    def forget_before(self, start: int) -> None:
        for talker_id, stretches in list(self._stretches.items()):
            stretches[:] = [stretch for stretch in stretches if stretch[1] > start - _CONTEXT]
            if not stretches:
                del self._stretches[talker_id]
