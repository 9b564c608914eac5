"""How each talker's onsets reached each array, moment by moment. Every map is fused from these. They hold no speech.

A state is a Hermitian matrix in each bin, whitened for reverberation. It is kept as its real part plus its imaginary
part, which loses nothing, since one is symmetric and the other antisymmetric.
"""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

import msgpack
import numpy as np

from roomears.common.errors import InputError
from roomears.dsp.units import Floats

Array = tuple[str, tuple[int, ...]]
"""A node, and some of its microphones."""

REST = 0  # the label of sound that is no known talker's
HZ = 500 + 62.5 * np.arange(112)
KEPT_SPAN_S = 0.48  # of a glimpse in a result

_FULL_SCALE = 127
_MOST_RECORD_BYTES = 1 << 26


@dataclass(frozen=True)
class Glimpse:
    """The sums of states over a span of the timeline, for each of `labels`: talkers' ids, or `REST`.

    `sums` is (label, entry, bin), with each array's matrix entries in turn. `squares` (label, array) is the sum of the
    cells' squared weights, from which chance follows.
    """

    start_s: float
    stop_s: float
    arrays: tuple[Array, ...]
    labels: tuple[int, ...]
    sums: Floats
    squares: Floats

    def entries(self) -> dict[Array, slice]:
        """Where each array's are in `sums`."""
        edges = pairwise(accumulate((len(mics) ** 2 for _, mics in self.arrays), initial=0))
        return {array: slice(*edge) for array, edge in zip(self.arrays, edges, strict=True)}

    def shifted(self, by_s: float) -> "Glimpse":
        return replace(self, start_s=self.start_s + by_s, stop_s=self.stop_s + by_s)

    def spanning(self, start_s: float, stop_s: float) -> "Glimpse":
        return replace(self, start_s=start_s, stop_s=stop_s)

    def relabelled(self, labels: Mapping[int, int]) -> "Glimpse":
        """Labels that are not named stay. Those that become one are added up."""
        if not any(labels.get(label, label) != label for label in self.labels):
            return self
        return total([replace(self, labels=tuple(labels.get(label, label) for label in self.labels))])

    def packed(self) -> "Packed":
        scales = np.abs(self.sums).max(axis=2, keepdims=True) / _FULL_SCALE + np.float32(1e-20)
        values = np.round(self.sums / scales).astype(np.int8)
        return Packed(self.start_s, self.stop_s, self.arrays, self.labels, values, scales, self.squares)


@dataclass(frozen=True, slots=True)
class Packed:
    """A glimpse at a byte a value."""

    start_s: float
    stop_s: float
    arrays: tuple[Array, ...]
    labels: tuple[int, ...]
    values: np.ndarray
    scales: Floats
    squares: Floats

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.stop_s) / 2

    @property
    def sums(self) -> Floats:
        return np.asarray(self.values * self.scales)

    def unpacked(self) -> Glimpse:
        return Glimpse(self.start_s, self.stop_s, self.arrays, self.labels, self.sums, self.squares)

    def to_bytes(self) -> bytes:
        """One record of a states file, which is any number of them end to end."""
        numbers = [self.values.tobytes(), self.scales.astype("<f4").tobytes(), self.squares.astype("<f4").tobytes()]
        return bytes(msgpack.packb([self.start_s, self.stop_s, self.arrays, self.labels, *numbers]))


def total(glimpses: Iterable[Glimpse | Packed]) -> Glimpse:
    """Their sum, over all their arrays and labels. That of none has neither."""
    found: dict[tuple[tuple[Array, ...], int], list[Floats]] = {}
    times_s = []
    for glimpse in glimpses:
        times_s += [glimpse.start_s, glimpse.stop_s]
        for label, sums, squares in zip(glimpse.labels, glimpse.sums, glimpse.squares, strict=True):
            if before := found.get((glimpse.arrays, label)):
                before[0] += sums
                before[1] += squares
            else:
                found[glimpse.arrays, label] = [sums.copy(), squares.copy()]
    arrays = tuple(dict.fromkeys(array for own, _ in found for array in own))
    labels = tuple(sorted({label for _, label in found}))
    shape = len(labels), sum(len(mics) ** 2 for _, mics in arrays), len(HZ)
    blank = np.zeros(shape, np.float32), np.zeros((len(labels), len(arrays)), np.float32)
    whole = Glimpse(min(times_s, default=0.0), max(times_s, default=0.0), arrays, labels, *blank)
    entries = whole.entries()
    for (own, label), (sums, squares) in found.items():
        rows = np.r_[*(entries[array] for array in own)] if own != arrays else slice(None)
        whole.sums[labels.index(label), rows] += sums
        whole.squares[labels.index(label), [arrays.index(array) for array in own]] += squares
    return whole


def read_states(path: Path) -> Iterator[Packed]:
    """The glimpses in a file, in order. A last record that was never finished is passed over."""
    try:
        with path.open("rb") as file:
            yield from _records(file)
    except (OSError, ValueError, TypeError, msgpack.UnpackException):
        raise InputError(f"{path}: missing or damaged. Restore it, or separate again.") from None


class States:
    """Glimpses in order of time, in a private temporary file, so that memory does not grow with the recording."""

    def __init__(self, spool_folder: str | os.PathLike[str] | None = None, glimpses: Iterable[Packed] = ()) -> None:
        self._file = tempfile.TemporaryFile(dir=spool_folder)  # noqa: SIM115 (it lives as long as they do)
        weakref.finalize(self, self._file.close)
        for glimpse in glimpses:
            self.append(glimpse)

    def append(self, glimpse: Packed) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(glimpse.to_bytes())
        self._file.flush()

    def __iter__(self) -> Iterator[Packed]:
        yield from _records(self._file)  # as a generator it keeps the file alive

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(glimpse.to_bytes() for glimpse in self)


def _records(file: IO[bytes]) -> Iterator[Packed]:
    records = msgpack.Unpacker(use_list=False, max_buffer_size=_MOST_RECORD_BYTES, max_array_len=1024, max_map_len=0)
    position = 0
    while file.seek(position) == position and (chunk := file.read(1 << 20)):
        position += len(chunk)
        records.feed(chunk)
        # After a power cut a file may end in zeros, each of which reads as a record.
        yield from (_checked(*record) for record in records if record != 0)


def _checked(start_s: Any, stop_s: Any, arrays: Any, labels: Any, values: Any, scales: Any, squares: Any) -> Packed:
    shape = len(labels), sum(len(mics) ** 2 for _, mics in arrays)
    glimpse = Packed(
        float(start_s),
        float(stop_s),
        arrays,
        tuple(map(int, labels)),
        np.frombuffer(values, np.int8).reshape(*shape, len(HZ)),
        np.frombuffer(scales, "<f4").reshape(*shape, 1),
        np.frombuffer(squares, "<f4").reshape(len(labels), len(arrays)),
    )
    if not np.isfinite(glimpse.scales.sum() + glimpse.squares.sum() + start_s + stop_s):
        raise ValueError("a number is not finite")
    return glimpse
