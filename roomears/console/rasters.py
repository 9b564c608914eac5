"""Maps and spectrograms, at a byte a value."""

from base64 import b64encode
from collections.abc import Callable
from itertools import groupby

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roomears.console.api import Raster, Span, Spectrogram
from roomears.dsp.units import RATE, Floats

_FRAME, _HOP = 512, 256
_MOST_READ = 30 * RATE
_RANGE_DB = (-100.0, -20.0)
_WINDOW = np.hanning(_FRAME + 1)[:-1].astype(np.float32)
_MOST_FRAMES = 8192  # in all. Past that, each column is judged by its middle frames


def raster(values: Floats) -> Raster:
    """Of rows, or one row, from 0 to 1."""
    levels = (np.clip(np.nan_to_num(np.atleast_2d(values)), 0, 1) * 255 + 0.5).astype(np.uint8)
    return Raster(width=levels.shape[1], height=len(levels), data=b64encode(levels.tobytes()).decode())


def spectrogram(read: Callable[[int, int], Floats], span_s: Span, columns: int) -> Spectrogram:
    """Of the samples that `read` gives. A full-scale sine has 0 dB. The work is bounded, however long the span."""
    width = (span_s[1] - span_s[0]) * RATE / columns
    length = (int(np.clip(round(width / _HOP), 1, _MOST_FRAMES // columns)) + 1) * _HOP
    starts = np.round(span_s[0] * RATE + (np.arange(columns) + 0.5) * width - length / 2).astype(int).tolist()
    pieces = []
    for _, group in groupby(starts, lambda start: (start - starts[0]) // _MOST_READ if width < RATE / 4 else start):
        near = list(group)
        audio = read(near[0], near[-1] + length)
        pieces += [audio[start - near[0] :][:length].copy() for start in near]
    frames = sliding_window_view(np.array(pieces), _FRAME, axis=1)[:, ::_HOP] * _WINDOW
    powers = np.square(np.abs(np.fft.rfft(frames)[..., :-1]) * (4 / _FRAME)).mean(axis=1)
    levels = (10 * np.log10(powers.T + 1e-20) - _RANGE_DB[0]) / (_RANGE_DB[1] - _RANGE_DB[0])
    return Spectrogram(span_s=span_s, top_hz=RATE / 2, range_db=_RANGE_DB, raster=raster(levels))
