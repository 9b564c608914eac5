"""Arithmetic on the time-frequency cells of tiled spectra (see `lanes`)."""

from collections.abc import Iterable

import numpy as np

from roomears.dsp.algebra import TINY
from roomears.dsp.compiled import kernel, spread
from roomears.dsp.lanes import WIDTH, add_product, complexes, conj, fill, imag, power, real, reals, sqrt
from roomears.dsp.sums import SETS, add_products, no_sums, product, totals
from roomears.dsp.tiles import COMPLEX, empty
from roomears.dsp.units import Floats


def powers(spectra: Floats) -> Floats:
    """|x|², as a real tiled array."""
    result = empty(*spectra.shape[:-1], WIDTH)
    spread(_powers, len(spectra), np.ascontiguousarray(spectra), result)
    return result


def lane_means(tiled: Floats) -> Floats:
    """The mean over each tile's bins, on a last axis of length one."""
    return (tiled.reshape(-1, WIDTH) @ np.full(WIDTH, 1 / WIDTH, np.float32)).reshape(*tiled.shape[:-1], 1)


def scaled(spectra: Floats, gains: Floats) -> Floats:
    """Spectra times real tiled gains (tile, channel, frame), of which the last two axes may have length one."""
    result = empty(*spectra.shape)
    spread(_scaled, len(spectra), np.ascontiguousarray(spectra), np.ascontiguousarray(gains, np.float32), result)
    return result


def phases(spectra: Floats) -> Floats:
    """x / |x|."""
    return scaled(spectra, 1 / np.sqrt(powers(spectra) + np.float32(TINY)))


def shares(spectra: Floats, power_gains: Floats | None = None) -> Floats:
    """Each channel's part of each cell's power."""
    power = powers(spectra)
    if power_gains is not None:
        power *= power_gains
    power /= power.sum(axis=1, keepdims=True) + np.float32(TINY)
    return power


def outer(columns: Floats) -> Floats:
    """a aᴴ for each column of (tile, channel, column): (tile, column, channel, channel)."""
    count = columns.shape[2]
    return covariances(
        columns,
        np.broadcast_to(count * np.eye(count, dtype=np.float32)[..., None], (len(columns), count, count, WIDTH)),
    )


def directions(spectra: Floats) -> Floats:
    """Each cell's vector over the channels, at unit length."""
    result = empty(*spectra.shape)
    spread(_directions, len(spectra), np.ascontiguousarray(spectra), result)
    return result


def delayed(spectra: Floats, lags: Iterable[int]) -> Floats:
    """Each channel at each lag in frames: (tile, channel * lag, frame), a channel's lags side by side."""
    lags = list(lags)
    tiles, channels, frames, _ = spectra.shape
    result = empty(tiles, channels, len(lags), frames, COMPLEX)
    for at, lag in enumerate(lags):
        early, late = min(max(lag, 0), frames), min(max(-lag, 0), frames)
        result[:, :, at, :early] = result[:, :, at, frames - late :] = 0
        result[:, :, at, early : frames - late] = spectra[:, :, late : frames - early]
    return result.reshape(tiles, channels * len(lags), frames, COMPLEX)


def covariances(spectra: Floats, weights: Floats) -> Floats:
    """The mean over frames of ψ x xᴴ for each source's weights ψ: (tile, source, channel, channel)."""
    tiles, channels = spectra.shape[:2]
    result = empty(tiles, weights.shape[1], channels, channels, COMPLEX)
    spread(_covariances, tiles, np.ascontiguousarray(spectra), np.ascontiguousarray(weights), result)
    return result


def quadratic(spectra: Floats, hermitians: Floats) -> Floats:
    """xᴴ A x for each source's (channel, channel) matrix A: real (tile, source, frame)."""
    result = empty(*hermitians.shape[:2], spectra.shape[2], WIDTH)
    spread(_quadratic, len(spectra), np.ascontiguousarray(spectra), np.ascontiguousarray(hermitians), result)
    return result


@kernel
def _powers(start: int, stop: int, spectra_: Floats, result_: Floats) -> None:
    spectra, result = complexes(spectra_), reals(result_)
    for at in range(start, stop):
        for channel in range(spectra.shape[1]):
            for t in range(spectra.shape[2]):
                result[at, channel, t] = power(spectra[at, channel, t])


@kernel
def _scaled(start: int, stop: int, spectra_: Floats, gains_: Floats, result_: Floats) -> None:
    spectra, gains, result = complexes(spectra_), reals(gains_), complexes(result_)
    for at in range(start, stop):
        for channel in range(spectra.shape[1]):
            row = gains[at, min(channel, gains.shape[1] - 1)]
            for t in range(spectra.shape[2]):
                result[at, channel, t] = spectra[at, channel, t] * row[min(t, len(row) - 1)]


@kernel
def _directions(start: int, stop: int, spectra_: Floats, result_: Floats) -> None:
    spectra, result = complexes(spectra_), complexes(result_)
    channels, frames = spectra.shape[1:]
    for at in range(start, stop):
        for t in range(frames):
            total = fill(TINY)
            for channel in range(channels):
                total += power(spectra[at, channel, t])
            scale = 1 / sqrt(total)
            for channel in range(channels):
                result[at, channel, t] = spectra[at, channel, t] * scale


@kernel
def _covariances(start: int, stop: int, spectra_: Floats, weights_: Floats, result_: Floats) -> None:
    spectra, weights, result = complexes(spectra_), reals(weights_), complexes(result_)
    channels, frames = spectra.shape[1:]
    sources = weights.shape[1]
    for at in range(start, stop):
        for n0 in range(0, sources, 4):  # four sources share each product of two channels
            n1, n2, n3 = min(n0 + 1, sources - 1), min(n0 + 2, sources - 1), min(n0 + 3, sources - 1)
            for i in range(channels):
                for j0 in range(0, i + 1, SETS):
                    j1, s0, s1 = min(j0 + SETS - 1, i), no_sums(), no_sums()
                    for t in range(frames):
                        four = weights[at, n0, t], weights[at, n1, t], weights[at, n2, t], weights[at, n3, t]
                        own = conj(spectra[at, i, t])
                        s0 = add_products(s0, product(own, spectra[at, j0, t]), four)
                        s1 = add_products(s1, product(own, spectra[at, j1, t]), four) if SETS > 1 else s0
                    for j, sums in ((j0, s0), (j1, s1)):
                        for n in range(n0, n3 + 1):
                            result[at, n, j, i] = totals(sums)[n - n0] * (1 / frames)
                            result[at, n, i, j] = conj(result[at, n, j, i])


@kernel
def _quadratic(start: int, stop: int, spectra_: Floats, hermitians_: Floats, result_: Floats) -> None:
    spectra, hermitians, result = complexes(spectra_), complexes(hermitians_), reals(result_)
    channels, frames = spectra.shape[1:]
    pairs = reals(np.empty((channels * channels, 4, WIDTH), np.float32))  # of four frames: the real numbers in x xᴴ
    entries = reals(np.empty((hermitians.shape[1], channels * channels, WIDTH), np.float32))
    for at in range(start, stop):
        for n in range(len(entries)):
            for i in range(channels):
                for j in range(i + 1):
                    entry = hermitians[at, n, i, j] * (1 if i == j else 2)
                    entries[n, j * channels + i], entries[n, i * channels + j] = imag(entry), real(entry)
        for t0 in range(0, frames, 4):
            t1, t2, t3 = min(t0 + 1, frames - 1), min(t0 + 2, frames - 1), min(t0 + 3, frames - 1)
            for i in range(channels):
                for j in range(i + 1):
                    for step, t in enumerate((t0, t1, t2, t3)):
                        pair = spectra[at, i, t] * conj(spectra[at, j, t])
                        pairs[j * channels + i, step], pairs[i * channels + j, step] = imag(pair), real(pair)
            for n in range(len(entries)):
                s0 = s1 = s2 = s3 = fill(0)
                for k in range(len(pairs)):
                    s0, s1 = add_product(s0, entries[n, k], pairs[k, 0]), add_product(s1, entries[n, k], pairs[k, 1])
                    s2, s3 = add_product(s2, entries[n, k], pairs[k, 2]), add_product(s3, entries[n, k], pairs[k, 3])
                result[at, n, t0], result[at, n, t1], result[at, n, t2], result[at, n, t3] = s0, s1, s2, s3
