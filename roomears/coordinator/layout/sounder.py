"""Takes soundings from some seconds of separated speech."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from roomears.common.rig import MAX_NODES, Rig
from roomears.common.soundings import Sounding
from roomears.common.states import HZ, REST, Array, Glimpse
from roomears.coordinator.fusion.lookup import Lookup
from roomears.dsp import field, flight
from roomears.dsp.compiled import each
from roomears.dsp.units import SOUND_SPEED, Floats

_WIDE_M, _NEAR_M = 0.25, (0.7, 1.5, 4.0)  # a wide array hears how near a talker is
_LEAST_SCORE = 4.0  # standard deviations
_LEAST_COHERENCE, _LEAST_MARGIN = 0.27, 1.1
_MIXED_ERROR_M, _DIRECT_ERROR_M, _MICS_ERROR_M = 1.5e-3, 0.18e-3, 0.25e-3
_DOUBTED_ERROR_M = 0.02
_RANGE_ERROR_M = 0.004


def layout_of(rig: Rig, array: Array) -> Floats | None:
    """The microphones in the node's own frame, if the rig has them. A node's only one needs no layout."""
    name, mics = array
    if not (node := next((own for own in rig.nodes if own.name == name), None)):
        return None
    listed = node.mics
    if listed is None:
        return np.zeros((1, 3)) if len(mics) == 1 else None
    return np.array(listed)[list(mics)] if max(mics) < len(listed) else None


def sound(
    rig: Rig, glimpse: Glimpse, labels: list[int], tracks: Floats, audio: dict[Array, Floats], doubted: Collection[str]
) -> list[Sounding]:
    """`glimpse` is of the same time as the talkers' tracks and the audio. Each talker counts as one place.

    The `doubted` nodes had an inverted channel. It may have passed through other electronics, and be 20 µs late.
    """
    layouts = {array: own for array in audio if (own := layout_of(rig, array)) is not None}
    heard = [row for row, label in enumerate(labels) if label in glimpse.labels and label != REST]
    if len(layouts) < 2 or not heard:
        return []
    rough = [_rough_delays(glimpse, array, mics) for array, mics in layouts.items()]
    array_of_mic = np.repeat(np.arange(len(layouts)), [len(mics) for mics in layouts.values()])
    crossed = flight.crossed(tracks, np.concatenate([audio[array] for array in layouts]))

    def of_talker(row: int) -> list[Sounding]:
        talker = labels[row]
        label_at = glimpse.labels.index(talker)
        rough_s = [delays_s[label_at] for delays_s, _ in rough]
        if not (found := flight.follow(crossed[row], array_of_mic, np.concatenate(rough_s))):
            return []
        soundings = []
        for at, (array, (_, scores)) in enumerate(zip(layouts, rough, strict=True)):
            direct_s = found.delays_s[array_of_mic == at]
            if own := _sounding(talker, array, rough_s[at], scores[label_at], found, at, direct_s):
                soundings.append(_doubted(own) if own.node in doubted else own)
        return soundings

    return [sounding for own in each(of_talker, heard) for sounding in own]


def compass(mics: Floats) -> tuple[Lookup, Floats]:
    """A look-up in all directions, and each one's delays from the array's mean: (point, microphone)."""
    return _compass(np.asarray(mics, float).tobytes())


@lru_cache(maxsize=MAX_NODES)
def _compass(layout: bytes) -> tuple[Lookup, Floats]:
    mics = np.frombuffer(layout).reshape(-1, 3)
    points = field.far_points(mics, 1).reshape(-1, 3)
    if len(mics) > 2 and np.ptp(mics, axis=0).max() > _WIDE_M:
        towards = (points - mics[0]) / np.linalg.norm(points - mics[0], axis=1, keepdims=True)
        points = np.concatenate([points, *(mics.mean(axis=0) + metres * towards for metres in _NEAR_M)])
    elif not field.hears_azimuth(mics):
        points = mics[0] + 100 * np.array([(np.cos(up), 0, np.sin(up)) for up in np.radians(np.arange(-90, 91))])
    delays_s = field.delays_s(mics, points)
    return Lookup(mics, points), delays_s - delays_s.mean(axis=1, keepdims=True)


def _rough_delays(glimpse: Glimpse, array: Array, mics: Floats) -> tuple[Floats, Floats]:
    """By label, the delays of the best direction, and its score."""
    if array not in glimpse.arrays:
        return np.zeros((len(glimpse.labels), len(mics))), np.zeros(len(glimpse.labels))
    lookup, delays_s = compass(mics)
    coherence, scores = lookup.scored(glimpse, array, HZ > 0)
    return delays_s[coherence.argmax(axis=1)], scores


def _doubted(sounding: Sounding) -> Sounding:
    return sounding.model_copy(update={"path_error_m": _DOUBTED_ERROR_M})


def _sounding(
    talker: int, array: Array, rough_s: Floats, score: float, found: flight.Flight, at: int, direct_s: Floats
) -> Sounding | None:
    coherence, is_ranged = found.coherences[at], found.margins[at] > _LEAST_MARGIN
    if is_direct := bool(coherence > _LEAST_COHERENCE and is_ranged):
        delays_s, error_m = direct_s, np.hypot(_DIRECT_ERROR_M / coherence**1.6, _MICS_ERROR_M)
    elif score > _LEAST_SCORE:
        delays_s, error_m = rough_s, _MIXED_ERROR_M * np.hypot(1, 2 * _LEAST_SCORE / score)
    else:
        return None
    return Sounding(
        place=talker,
        talker=talker,
        node=array[0],
        mics=array[1],
        paths_m=((delays_s - delays_s.mean()) * SOUND_SPEED).tolist(),
        path_error_m=error_m,
        is_direct=is_direct,
        range_m=found.arrivals_s[at] * SOUND_SPEED if is_ranged else None,
        range_error_m=np.hypot(_RANGE_ERROR_M, found.sways_s[at] * SOUND_SPEED / 2),
    )
