"""Messages as bytes: the letters `RE`, one byte for the protocol's version, and a msgpack map.

Those three bytes are the same in every version. An array is extension type 1, which holds the msgpack list
`[shape, bits, offset, step, data]`. `data` is little-endian, last axis fastest: float32 if `bits` is 32, or else
signed integers of 8 or 16 bits, each of which stands for `offset + step * integer`.
"""

import math
from collections.abc import Collection
from typing import Annotated, Any

import msgpack
import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from roomears.common.membership import Membership, Playback, Reference, Sound
from roomears.common.messages import Message, Record, States, Token
from roomears.common.rig import NodeSpec
from roomears.common.soundings import Layout
from roomears.common.updates import LiveTalker, Request, Status, Update

VERSION = 1

_MARK = b"RE"
_HEAD = _MARK + bytes([VERSION])
_ARRAY = 1
_TYPES = {8: "i1", 16: "<i2", 32: "<f4"}
_COMPACT_BITS: dict[type, dict[str, int]] = {
    Sound: {"audio": 16, "echo": 16},
    Reference: {"audio": 16},
    Playback: {"audio": 16},
    LiveTalker: {"audio": 16},
    Token: {"psi": 8},
    States: {"matrices": 8, "weights": 8},
}
_LIMITS = {"max_array_len": 16384, "max_map_len": 256, "max_str_len": 8192}
_MOST_VALUES = 100_000  # outside arrays. A megabyte of empty lists would unpack to 70
_MOST_AXES, _LONGEST_AXIS = 5, 2**24
_LARGEST_NUMBER = 1e15
_LARGEST_SAMPLE = 1e12  # sums of its square still fit a float32
_SMALLEST_STEP = 1e-30
_MESSAGES: TypeAdapter[Record] = TypeAdapter(
    Annotated[Message | Membership | Request | Status | Update | Layout, Field(discriminator="kind")]
)


class VersionMismatch(ValueError):
    """The sender speaks protocol `version`, and this program another."""

    def __init__(self, version: int) -> None:
        super().__init__(
            f"it speaks protocol version {version}, and this roomears speaks version {VERSION}. "
            "Install the same release on both"
        )
        self.version = version


def encode(message: Record, compact: bool = False) -> bytes:
    """`compact` is for the wire: it rounds audio to 16 bits, and Ψ and the states' matrices and weights to 8."""
    return _HEAD + bytes(msgpack.packb(message, default=_compact if compact else _plain))


def decode(data: bytes) -> Record:
    """The message, validated. Anything malformed raises ValueError, whose text holds none of the message's audio."""
    if len(data) < len(_HEAD) or not data.startswith(_MARK):
        raise ValueError("malformed message: it is not from roomears")
    if not data.startswith(_HEAD):
        raise VersionMismatch(data[len(_MARK)])
    try:
        return _MESSAGES.validate_python(_unpack(memoryview(data)[len(_HEAD) :]))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (TypeError, ValueError, msgpack.UnpackException) as error:
        reason = str(error) or type(error).__name__
    raise ValueError(f"malformed message: {reason:.200}")


def _plain(value: BaseModel | np.ndarray | np.generic) -> Any:
    if isinstance(value, NodeSpec):
        return value.model_dump()  # which leaves out its paths
    if isinstance(value, Record) and value.OPT_IN:
        return {key: own for key, own in vars(value).items() if key not in value.OPT_IN or _is_used(own)}
    if isinstance(value, BaseModel):
        return vars(value)
    return value.item() if isinstance(value, np.generic) else _extension(value, 32)


def _is_used(value: object) -> bool:
    return isinstance(value, np.ndarray) or bool(value)


def _compact(value: BaseModel | np.ndarray | np.generic) -> Any:
    plain = _plain(value)
    if not (bits := _COMPACT_BITS.get(type(value))):
        return plain
    return plain | {name: _rounded(plain[name], bits[name]) for name in bits if plain.get(name) is not None}


def _rounded(array: np.ndarray, bits: int) -> msgpack.ExtType:
    low, high = (float(array.min()), float(array.max())) if array.size else (math.nan, math.nan)
    if not -_LARGEST_SAMPLE <= low <= high <= _LARGEST_SAMPLE:  # as it is, for the receiver to refuse
        return _extension(array, 32)
    if bits == 16:
        high = max(high, -low)
        low = -high
    most = 2 ** (bits - 1) - 1
    step, middle = np.float32((high - low) / (2 * most - 2)), (low + high) / 2
    if step < _SMALLEST_STEP:
        return _extension(np.zeros(array.shape, np.int8), bits, middle, 0.0)
    offset = step * np.float32(round(middle / float(step)))  # a whole number of steps, so that zero stays zero
    steps = array - offset
    steps *= 1 / step
    return _extension(np.rint(steps, out=steps).clip(-most, most, out=steps), bits, float(offset), float(step))


def _extension(array: np.ndarray, bits: int, offset: float = 0.0, step: float = 1.0) -> msgpack.ExtType:
    data = array.astype(_TYPES[bits], copy=False).tobytes()
    return msgpack.ExtType(_ARRAY, msgpack.packb([array.shape, bits, offset, step, data]))


def _unpack(data: memoryview) -> object:
    count = 0

    def checked(container: Any) -> Any:
        nonlocal count
        if (count := count + 1 + len(container)) > _MOST_VALUES:
            raise ValueError("it holds too many values")
        _check_numbers(container.values() if isinstance(container, dict) else container)
        return container

    return msgpack.unpackb(data, ext_hook=_array, object_hook=checked, list_hook=checked, **_LIMITS)


def _check_numbers(values: Collection[Any]) -> None:
    for value in values:
        if type(value) in (int, float) and not abs(value) <= _LARGEST_NUMBER:
            raise ValueError("a number is not finite, or is absurdly large")


def _array(code: int, content: bytes) -> np.ndarray:
    if code != _ARRAY:
        raise ValueError(f"unknown extension {code}")
    shape, bits, offset, step, data = msgpack.unpackb(content, max_array_len=5, max_map_len=0, list_hook=_shallow)
    if len(shape) > _MOST_AXES or not all(type(axis) is int and 0 <= axis <= _LONGEST_AXIS for axis in shape):
        raise ValueError("an array has an impossible shape")
    if bits not in _TYPES or len(data) != math.prod(shape) * bits // 8:
        raise ValueError("an array's data does not fit its shape")
    if not (abs(offset) <= _LARGEST_SAMPLE and abs(step) <= _LARGEST_SAMPLE):
        raise ValueError("an array is not finite, or is absurdly large")
    array = np.frombuffer(data, _TYPES[bits]).reshape(shape).astype(np.float32)
    if bits != 32:
        array *= np.float32(step)
        array += np.float32(offset)
    if array.size and not -_LARGEST_SAMPLE <= array.min() <= array.max() <= _LARGEST_SAMPLE:
        raise ValueError("an array is not finite, or is absurdly large")
    return array


def _shallow(items: list[Any]) -> list[Any]:
    if any(type(item) is list and any(type(inner) is list for inner in item) for item in items):
        raise ValueError("an array has an impossible shape")
    return items
