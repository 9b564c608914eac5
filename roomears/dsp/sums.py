"""Four running sums of products, for the inner loops of matrix kernels (see `lanes`).

Each sum keeps its real and imaginary parts in one vector. With AVX-512 that halves the instructions, and other
processors split the vector in two again.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, register_model

from roomears.dsp.lanes import COMPLEX, WIDTH, multiply_add, parts_of

_FEATURES = getattr(config, "CPU_FEATURES", None) or codegen.get_host_cpu_features()
SETS = 2 if "+avx512f" in _FEATURES else 1  # of sums side by side: more hide the latency, if they fit the registers

_intrinsic: Callable[[Any], Any] = intrinsic  # its own type counts the typing context as an argument
_WIDE, _PLACES = ir.VectorType(ir.FloatType(), 2 * WIDTH), list(range(2 * WIDTH))
_FOUR = ir.ArrayType(_WIDE, 4)


class SumsType(types.Type):
    pass


_SUMS = SumsType("Sums")


@register_model(SumsType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SumsType) -> None:
        super().__init__(manager, kind, _FOUR)  # type: ignore[no-untyped-call]


@_intrinsic
def no_sums(_: Any) -> Any:
    return _SUMS(), lambda *_: _FOUR(None)


@_intrinsic
def add_products(_: Any, sums: Any, a: Any, four: Any) -> Any:
    """Each sum plus the complex `a` times one of four real or complex numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = parts_of(context, builder, a, values[1])
        factors = [parts_of(context, builder, four.dtype, own) for own in cgutils.unpack_tuple(builder, values[2])]
        terms = zip(cgutils.unpack_tuple(builder, values[0]), factors, strict=True)
        return cgutils.pack_array(builder, [_add_product(builder, total, common, own) for total, own in terms])

    return _SUMS(sums, a, four), generate


@_intrinsic
def product(_: Any, a: Any, b: Any) -> Any:
    """`a * b` of complex numbers, in the form in which `add_products` takes it at no cost."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = (parts_of(context, builder, COMPLEX, value) for value in values)
        return _split(builder, _add_product(builder, _WIDE([-0.0] * 2 * WIDTH), *factors))

    return COMPLEX(a, b), generate


@_intrinsic
def totals(_: Any, sums: Any) -> Any:
    """The four sums, as complex numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, [_split(builder, own) for own in cgutils.unpack_tuple(builder, values[0])])

    return types.UniTuple(COMPLEX, 4)(sums), generate


def _add_product(builder: Any, total: Any, a: list[Any], b: list[Any]) -> Any:
    for (low, high), part in zip((a, (builder.fneg(a[1]), a[0])), b, strict=False):  # a Re b + i a Im b
        total = multiply_add(
            builder, _picked(builder, low, high, _PLACES), _picked(builder, part, part, _PLACES), total
        )
    return total


def _split(builder: Any, wide: Any) -> Any:
    return cgutils.pack_array(builder, [_picked(builder, wide, wide, _PLACES[at : at + WIDTH]) for at in (0, WIDTH)])


def _picked(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(places))(places))
