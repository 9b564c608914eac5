"""Moving arrays into and out of the tiled layout that the kernels work on (see `lanes`)."""

import math
from collections.abc import Callable

import numpy as np

from roomears.dsp.compiled import CORES, each, kernel
from roomears.dsp.lanes import WIDTH
from roomears.dsp.stft import Stft
from roomears.dsp.units import Complexes, Floats

COMPLEX = 2 * WIDTH
_BAND_CELLS = 3000  # tiles times frames
_PIECE_SAMPLES = 2**16  # in the frames that are transformed together, which then stay in the cache


def empty(*shape: int) -> Floats:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + 16, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    return memory[skip : skip + size].reshape(shape)


def analyse(stft: Stft, audio: Floats) -> Floats:
    """(channel, sample) to tiled spectra (tile, channel, frame, 16), without the Nyquist bin."""
    spectra = empty(stft.frame // COMPLEX, len(audio), stft.frames(audio.shape[1]), COMPLEX)
    step = max(_PIECE_SAMPLES // stft.frame, 1)

    def fill_channel(at: int) -> None:
        padded = stft.padded(audio[at, None])
        for first in range(0, spectra.shape[2], step):
            piece = padded[:, first * stft.hop :][:, : (step - 1) * stft.hop + stft.frame]
            _pack(stft.whole_frames(piece)[:, 0].T, spectra, at, first)

    each(fill_channel, range(len(audio)))
    return spectra


def analyse_whole(stft: Stft, audio: Floats) -> Floats:
    """`analyse` for a few frames of a stream: no padding, and the t-th frame starts at sample `t * hop`."""
    values = stft.whole_frames(audio)
    spectra = empty(stft.frame // COMPLEX, *values.shape[1:], COMPLEX)
    for at in range(len(audio)):
        _pack(values[:, at].T, spectra, at, 0)
    return spectra


def synthesise(stft: Stft, spectra: Floats, length: int) -> Floats:
    """The inverse of `analyse`."""
    spectra = np.ascontiguousarray(spectra)
    audio = np.empty((spectra.shape[1], length), np.float32)

    def fill_channel(at: int) -> None:
        values = np.zeros((spectra.shape[2], len(stft.hz)), np.complex64)
        _unpack(spectra, at, values)
        audio[at] = stft.inverse(values.T[:, None], length)[0]

    each(fill_channel, range(len(audio)))
    return audio


def in_bands(job: Callable[..., Floats], *arrays: Floats, out: Floats) -> Floats:
    """`job(*arrays)`, a few tiles at a time on all cores, so that what it makes on the way stays in the cache.

    `out` may be one of the arrays.
    """
    step = max(min(_BAND_CELLS // arrays[0].shape[2], len(out) // CORES), 1)

    def one_band(start: int) -> None:
        out[start : start + step] = job(*(array[start : start + step] for array in arrays))

    each(one_band, range(0, len(out), step))
    return out


def tile(values: Complexes) -> Floats:
    """(bin, ...) to (tile, ..., 16). Bins past the last whole tile are left out."""
    return np.concatenate([tile_real(values.real), tile_real(values.imag)], axis=-1)


def untile(tiled: Floats) -> Complexes:
    return untile_real(tiled[..., :WIDTH]) + np.complex64(1j) * untile_real(tiled[..., WIDTH:])


def tile_real(values: Floats) -> Floats:
    """(bin, ...) to (tile, ..., 8)."""
    whole = values[: len(values) // WIDTH * WIDTH].reshape(len(values) // WIDTH, WIDTH, *values.shape[1:])
    return np.ascontiguousarray(np.moveaxis(whole, 1, -1), np.float32)


def untile_real(tiled: Floats) -> Floats:
    return np.moveaxis(tiled, -1, 1).reshape(len(tiled) * WIDTH, *tiled.shape[1:-1])


@kernel
def _pack(values: Complexes, tiled: Floats, channel: int, start: int) -> None:
    for first in range(0, len(values), 8):  # a few frames at a time keeps both sides in the cache
        for at in range(len(tiled)):
            for frame in range(first, min(first + 8, len(values))):
                t = np.uint64(start + frame)  # unsigned indices need no test for a count from the end
                for lane in range(WIDTH):
                    value = values[np.uint64(frame), np.uint64(at * WIDTH + lane)]
                    tiled[at, channel, t, lane], tiled[at, channel, t, WIDTH + lane] = value.real, value.imag


@kernel
def _unpack(tiled: Floats, channel: int, values: Complexes) -> None:
    for first in range(0, len(values), 8):
        for at in range(len(tiled)):
            for frame in range(first, min(first + 8, len(values))):
                for lane in range(WIDTH):
                    value = complex(tiled[at, channel, frame, lane], tiled[at, channel, frame, WIDTH + lane])
                    values[frame, at * WIDTH + lane] = value
