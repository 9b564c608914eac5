"""The kernels check neither bounds nor numbers, so each public function passes its arrays through here."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from roomears.common.errors import InputError
from roomears.common.limits import MAX_MICS_IN_ALL
from roomears.dsp.units import Complexes, Floats, Integers

_LOUDEST = 1e30  # a frame's sum must still fit single precision


def regular(values: ArrayLike, name: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} should be one array, and its parts differ in shape. Cut them to one size.") from None


def array(values: ArrayLike, name: str, axes: str, dtype: DTypeLike, **sizes: int) -> NDArray[np.inexact]:
    """Finite numbers, on the axes that `axes` lists with commas. An axis that `sizes` names must have that size."""
    found, names = regular(values, name), axes.split(", ")
    is_real = not np.issubdtype(dtype, np.complexfloating)
    if found.dtype.kind not in ("biuf" if is_real else "biufc"):
        raise InputError(f"{name} should hold {'real ' * is_real}numbers (found {found.dtype}).")
    if found.ndim != len(names) or not found.size:
        raise InputError(f"{name} should have the axes ({axes}), none of them empty (found the shape {found.shape}).")
    for axis, size in zip(names, found.shape, strict=True):
        if size != sizes.get(axis, size):
            raise InputError(
                f"{name} has the axes ({axes}), and its {axis} axis should be {sizes[axis]} long "
                f"(found the shape {found.shape})."
            )
        if axis in ("channel", "source") and size > MAX_MICS_IN_ALL:
            raise InputError(
                f"{name} has {size} {axis}s, and the limit is {MAX_MICS_IN_ALL}. "
                f"Its axes should be ({axes}); it may need transposing."
            )
    with np.errstate(over="ignore"):
        typed = found.astype(dtype, copy=False)
    if not np.isfinite(typed).all():
        raise InputError(f"{name} holds values that are NaN, infinite or too large.")
    return typed


def audio(values: ArrayLike, name: str = "audio", **sizes: int) -> Floats:
    found: Floats = array(values, name, "channel, sample", np.float32, **sizes)  # type: ignore[assignment]
    if max(found.max(), -found.min()) > _LOUDEST:
        raise InputError(f"{name} holds values beyond {_LOUDEST:g}, which are too large. Scale it down.")
    return found


def spectra(values: ArrayLike, name: str = "spectra", **sizes: int) -> Complexes:
    return array(values, name, "bin, channel, frame", np.complex64, **sizes)  # type: ignore[return-value]


def separated(values: ArrayLike, name: str = "separated", **sizes: int) -> Complexes:
    return array(values, name, "bin, source, frame", np.complex64, **sizes)  # type: ignore[return-value]


def demixing(values: ArrayLike, name: str = "demixing", **sizes: int) -> Complexes:
    return array(values, name, "bin, source, channel", np.complex64, **sizes)  # type: ignore[return-value]


def mixing(values: ArrayLike, name: str = "mixing", **sizes: int) -> Complexes:
    return array(values, name, "bin, channel, source", np.complex64, **sizes)  # type: ignore[return-value]


def mics(values: ArrayLike, name: str = "mics", **sizes: int) -> Floats:
    return array(values, name, "channel, coordinate", np.float64, coordinate=3, **sizes)  # type: ignore[return-value]


def weights(values: ArrayLike, name: str = "weights", **sizes: int) -> Floats:
    return array(values, name, "bin, source, frame", np.float32, **sizes)  # type: ignore[return-value]


def order(values: ArrayLike, name: str, bins: int, sources: int) -> Integers:
    found = array(values, name, "bin, place", np.float64, bin=bins, place=sources)
    if (wrong := np.flatnonzero((np.sort(found) != np.arange(sources)).any(axis=1))).size:
        raise InputError(
            f"{name} should list each source from 0 to {sources - 1} once in every bin "
            f"(found {np.asarray(values)[wrong[0]].tolist()} in bin {wrong[0]})."
        )
    return found.astype(int)


def whole(value: object, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} should be a whole number from {least} to {most} (found {value!r}).")
    return int(value)


def number(value: object, name: str, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} should be a number from {least:g} to {most:g} (found {value!r}).")
    return float(value)


def choice(value: object, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} should be one of {', '.join(choices)} (found {value!r}).")
