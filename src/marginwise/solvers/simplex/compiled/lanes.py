"""A run of `LANES` numbers that stays in vector registers across a loop, which LLVM will not arrange by itself.

LLVM splits it into whatever registers the processor has. Nothing here checks bounds: an array that is read or
written in lanes comes from `padded_rows`.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

from marginwise.support.arrays import Floats

#: Four registers with AVX-512, and with AVX2.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
#: Flags that `flag_bits` reads at once.
FLAGS = 64

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded_rows(height: int, width: int) -> Floats:
    """An array with room for a run of lanes from any place up to ``width``, on any processor.

    Its rows start on cache lines, an odd number apart so that a column does not fall into one cache set.
    """
    stride = 8 * ((width + 39) // 8 | 1)
    memory = np.empty(height * stride + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + height * stride].reshape(height, stride)


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM code into one that kernels call. An array arrives as its address."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            return emit(builder, *values) or context.get_dummy_value()

        typers: list[Callable[..., Any]] = [
            lambda _, a: (result(a), generate),
            lambda _, a, b: (result(a, b), generate),
            lambda _, a, b, c: (result(a, b, c), generate),
        ]
        return cast(Callable[..., Any], intrinsic(typers[emit.__code__.co_argcount - 2]))

    return define


def _address(builder: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), _VECTOR.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INDEX, LANES), None))


def _call(builder: Any, name: str, result: Any, arguments: list[Any], **flags: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments, **flags)


@_instruction(_LANES)
def repeat(builder: Any, value: Any) -> Any:
    return _repeat(builder, value)


@_instruction(_LANES)
def load(builder: Any, array: Any, at: Any) -> Any:
    """``array[at : at + LANES]``."""
    return builder.load(_address(builder, array, at), align=8)


@_instruction(types.none)
def store(builder: Any, array: Any, at: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, array, at), align=8)


@_instruction(_LANES)
def multiply_add(builder: Any, first: Any, second: Any, rest: Any) -> Any:
    """``first * second + rest``."""
    return _call(builder, f"llvm.fmuladd.v{LANES}f64", _VECTOR, [first, second, rest])


@_instruction(types.float64)
def total(builder: Any, lanes: Any) -> Any:
    name, double = f"llvm.vector.reduce.fadd.v{LANES}f64", ir.DoubleType()
    return _call(builder, name, double, [double(0.0), lanes], fastmath=("reassoc",))


@_instruction(types.int64)
def flag_bits(builder: Any, flags: Any, at: Any) -> Any:
    """``flags[at : at + FLAGS]`` as the bits of one number, the first one lowest."""
    kind = ir.VectorType(ir.IntType(8), FLAGS)
    run = builder.load(builder.bitcast(builder.gep(flags, [at]), kind.as_pointer()), align=1)
    return builder.bitcast(builder.icmp_unsigned("!=", run, ir.Constant(kind, None)), ir.IntType(FLAGS))


@_instruction(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


@_instruction(types.float64)
def minus(builder: Any, first: Any, second: Any) -> Any:
    """A difference of two numbers that the compiler may not regroup with the sum around it."""
    return builder.fsub(first, second, flags=("contract",))  # With no flag, Numba would add all of its own.


@_instruction(types.none)
def prefetch(builder: Any, array: Any, at: Any) -> None:
    """Start to bring ``array[at]`` into the cache."""
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), [builder.gep(array, [at]), _INDEX(0), _INDEX(3), _INDEX(1)])


@_instruction(types.int64)
def as_bits(builder: Any, number: Any) -> Any:
    """The bits of a float. For those that are not negative they keep the order, and their extremes vectorise."""
    return builder.bitcast(number, ir.IntType(64))


@_instruction(types.float64)
def from_bits(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.DoubleType())
