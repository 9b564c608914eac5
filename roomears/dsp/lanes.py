"""Eight frequency bins as one number, so that per-bin matrix code is written once and runs as SIMD.

The matrices here are far too small for BLAS or for a compiler to vectorise, but every bin does the same sums.
A *tiled* array is float32 with a last axis of 8 (real) or 16 (real parts, then imaginary parts), and a first axis
of tiles of eight bins. Inside a kernel, `lanes(array)` views it as an array of numbers that take `+ - *`,
`.real`, `conj` and so on. LLVM maps those to the processor's own vector instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numba.np.arrayobj import make_array, populate_array

WIDTH = 8
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR, _BITS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_INT, WIDTH)
_FUSED = ("contract",)


class LanesType(types.Type):
    def __init__(self, parts: int) -> None:
        self.parts = parts
        super().__init__(f"Lanes{parts}")


REAL, COMPLEX = LanesType(1), LanesType(2)


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, kind.parts))  # type: ignore[no-untyped-call]


def _viewer(kind: LanesType) -> Any:
    @intrinsic
    def view(_: Any, array: Any) -> Any:
        if array.layout != "C" or array.dtype != types.float32:
            return None
        viewed = types.Array(kind, array.ndim - 1, "C", aligned=False)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            old, new = make_array(array)(context, builder, values[0]), make_array(viewed)(context, builder)
            shape, strides = (cgutils.unpack_tuple(builder, axes)[:-1] for axes in (old.shape, old.strides))
            data = builder.bitcast(old.data, new.data.type)
            populate_array(new, data, shape, strides, 4 * WIDTH * kind.parts, old.meminfo)
            context.nrt.incref(builder, viewed, new._getvalue())
            return new._getvalue()

        return viewed(array), generate

    return view


reals, complexes = _viewer(REAL), _viewer(COMPLEX)


def parts_of(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    if isinstance(kind, LanesType):
        return [builder.extract_value(value, part) for part in range(kind.parts)]
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), _INT(0))
    return [builder.shuffle_vector(first, first, _BITS(None))]


def _operation(parts: Callable[..., int] | int, rule: Callable[..., list[Any]]) -> Any:
    """An intrinsic from a rule on the operands' real and imaginary vectors. Plain numbers fill every lane."""

    def typed(*kinds: Any) -> Any:
        count = parts if isinstance(parts, int) else parts(getattr(kind, "parts", 1) for kind in kinds)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [parts_of(context, builder, *operand) for operand in zip(kinds, values, strict=True)]
            return cgutils.pack_array(builder, rule(builder, *operands))

        return (REAL, COMPLEX)[count - 1](*kinds), generate

    by_arity = (lambda _, a: typed(a), lambda _, a, b: typed(a, b), lambda _, a, b, c: typed(a, b, c))
    return intrinsic(by_arity[rule.__code__.co_argcount - 2])


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    vector = vectors[0].type
    kind = ir.FunctionType(vector, [vector] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{vector.count}f32")
    return builder.call(function, vectors)


def multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return _call(builder, "fmuladd", a, b, total)


def _constant(value: float) -> Any:
    return _VECTOR([value] * WIDTH)


def _add(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.fadd(x, y, flags=_FUSED) for x, y in zip(a, b, strict=False)] + a[len(b) :] + b[len(a) :]


def _negate(builder: Any, a: Any) -> list[Any]:
    return [builder.fneg(part) for part in a]


def _conjugate(builder: Any, a: list[Any]) -> list[Any]:
    return a[:1] + _negate(builder, a[1:])


def _add_product(builder: Any, total: Any, a: Any, b: Any) -> list[Any]:
    total = [*total, None]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            factor, part = builder.fneg(x) if i and j else x, (i + j) % 2
            known = total[part] is not None
            total[part] = multiply_add(builder, factor, y, total[part]) if known else builder.fmul(factor, y)
    return [part for part in total if part is not None]


def _power(builder: Any, a: Any) -> list[Any]:
    return _add_product(builder, [builder.fmul(a[0], a[0])], a[1:], a[1:])


def _larger(builder: Any, a: Any, b: Any) -> list[Any]:
    return [builder.select(builder.fcmp_ordered(">", a[0], b[0]), a[0], b[0])]


def _polynomial(builder: Any, x: Any, coefficients: tuple[float, ...]) -> Any:
    value = _constant(coefficients[0])
    for coefficient in coefficients[1:]:
        value = multiply_add(builder, value, x, _constant(coefficient))
    return value


def _log2(builder: Any, a: Any) -> list[Any]:
    """The float's own exponent, plus a polynomial in its mantissa. Within 2e-4 for positive numbers."""
    bits = builder.bitcast(a[0], _BITS)
    exponent = builder.sitofp(builder.sub(builder.ashr(bits, _BITS([23] * WIDTH)), _BITS([127] * WIDTH)), _VECTOR)
    mantissa = builder.or_(builder.and_(bits, _BITS([0x7FFFFF] * WIDTH)), _BITS([127 << 23] * WIDTH))
    above_one = builder.fsub(builder.bitcast(mantissa, _VECTOR), _constant(1.0))
    return [
        builder.fadd(exponent, _polynomial(builder, above_one, (-0.0821307, 0.3211890, -0.6777840, 1.4387257, 0.0)))
    ]


def _exp2(builder: Any, a: Any) -> list[Any]:
    """Within 2e-4 of the value up to 2 ** 127. It stops at 2 ** -40, since subnormal products are very slow."""
    (x,) = _larger(builder, a, [_constant(-40.0)])
    whole = _call(builder, "floor", x)
    scale = builder.shl(builder.add(builder.fptosi(whole, _BITS), _BITS([127] * WIDTH)), _BITS([23] * WIDTH))
    rest = _polynomial(builder, builder.fsub(x, whole), (0.0782679, 0.2263077, 0.6954244, 1.0))
    return [builder.fmul(builder.bitcast(scale, _VECTOR), rest)]


def _mean(builder: Any, a: Any) -> list[Any]:
    total, step = a[0], 1
    while step < WIDTH:
        total = builder.fadd(total, builder.shuffle_vector(total, total, _BITS([i ^ step for i in range(WIDTH)])))
        step *= 2
    return [builder.fmul(total, _constant(1 / WIDTH))]


fill = _operation(1, lambda builder, a: a)
join = _operation(2, lambda builder, a, b: [a[0], b[0]])
real = _operation(1, lambda builder, a: a[:1])
imag = _operation(1, lambda builder, a: a[1:])
conj = _operation(max, _conjugate)
power = _operation(1, _power)
add_product = _operation(max, _add_product)  # total + a * b, in fused steps
sqrt = _operation(1, lambda builder, a: [_call(builder, "sqrt", a[0])])
larger = _operation(1, _larger)
log2 = _operation(1, _log2)
exp2 = _operation(1, _exp2)
mean = _operation(1, _mean)  # over the eight bins, in every lane


def _define(symbols: tuple[Any, ...], rule: Callable[..., list[Any]]) -> None:
    operation = _operation(max, rule)

    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if LanesType in (type(a), type(b)) else None

    for symbol in symbols:
        overload(symbol, strict=False)(choose)


_define((operator.add, operator.iadd), _add)
_define((operator.sub, operator.isub), lambda builder, a, b: _add(builder, a, _negate(builder, b)))
_define((operator.mul, operator.imul), lambda builder, a, b: _add_product(builder, [None], a, b))
_define(  # by a real number
    (operator.truediv, operator.itruediv),
    lambda builder, a, b: _add_product(builder, [None], a, [builder.fdiv(_constant(1.0), b[0])]),
)
