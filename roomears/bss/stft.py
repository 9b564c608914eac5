"""The short-time Fourier transform and its inverse, with any window and hop.

Frame t is centred on sample `t * hop`, and the audio is taken as silent beyond its ends.
"""

import numpy as np
from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.common.errors import InputError
from roomears.dsp.stft import Stft
from roomears.dsp.units import RATE, Complexes, Floats

Window = str | tuple[str, float] | ArrayLike

_LONGEST_FRAME = 1 << 18
_MOST_OVERLAP = 256  # frames over one sample; the spectra take this many times the audio's memory
_LEAST_COVER = 1e-8  # of the summed squared windows' peak: below it, single precision cannot bring a sample back


def forward(audio: ArrayLike, frame: int = 2048, hop: int | None = None, window: Window = "hann") -> Complexes:
    """Audio (channel, sample) to spectra (bin, channel, frame), with `frame // 2 + 1` bins.

    `frame` is an even number of samples. `hop` defaults to a quarter of it. `window` is a name that
    `scipy.signal.get_window` knows, such as "hamming" or ("kaiser", 8.0), or `frame` values of your own.
    """
    return _transform(frame, hop, window).forward(checks.audio(audio))


def inverse(spectra: ArrayLike, length: int, hop: int | None = None, window: Window = "hann") -> Floats:
    """Spectra (bin, channel, frame) to the audio (channel, sample) whose transform is nearest to them.

    `length` is the number of samples wanted; `hop` and `window` are those given to `forward`.
    """
    found = checks.spectra(spectra)
    stft = _transform(2 * (len(found) - 1), hop, window)
    _check_cover(stft)
    length = checks.whole(length, "length", 1, 1 << 40)
    if stft.frames(length) > found.shape[2]:
        raise InputError(
            f"{found.shape[2]} frames at a hop of {stft.hop} hold at most {(found.shape[2] - 1) * stft.hop} samples "
            f"(found the length {length}). Give the hop that `forward` was given."
        )
    return stft.inverse(found, length)


def frequencies(frame: int, rate: float = RATE) -> Floats:
    """The frequency of each bin (bin,), in hertz, for frames of `frame` samples at `rate` samples a second."""
    return np.fft.rfftfreq(_even(frame), 1 / checks.number(rate, "rate", 1, 1e7))


def _even(frame: int) -> int:
    frame = checks.whole(frame, "frame", 2, _LONGEST_FRAME)
    if frame % 2:
        raise InputError(f"frame should be an even number of samples (found {frame}).")
    return frame


def _transform(frame: int, hop: int | None, window: Window) -> Stft:
    frame = _even(frame)
    hop = max(frame // 4, 1) if hop is None else checks.whole(hop, "hop", max(frame // _MOST_OVERLAP, 1), frame)
    return Stft(frame, hop, _taper(window, frame))


def _taper(window: Window, frame: int) -> Floats | None:
    is_named = isinstance(window, str) or (isinstance(window, tuple) and bool(window) and isinstance(window[0], str))
    if is_named and window == "hann":
        return None
    if is_named:
        from scipy.signal import get_window  # slow to import

        try:
            window = get_window(window, frame)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"window {window!r} is not one that scipy.signal.get_window makes. "
                'Try "hann", "hamming", "blackman", "boxcar" or ("kaiser", 8.0).'
            ) from error
    return checks.array(window, "window", "sample", np.float32, sample=frame).real


def _check_cover(stft: Stft) -> None:
    cover = np.bincount(np.arange(stft.frame) % stft.hop, stft.window**2)
    if cover.min() <= _LEAST_COVER * cover.max():
        raise InputError(
            f"At a hop of {stft.hop}, this window of {stft.frame} samples leaves some samples out of every frame, "
            "so they cannot be brought back. Use a shorter hop."
        )
