"""A SIMD vector of `LANES` numbers that stays in registers across a loop, which LLVM will not arrange by itself.

LLVM splits it into whatever registers the processor has. Nothing here checks bounds: an array that is read or
written in lanes comes from `padded_rows`.

Each instruction is declared with its meaning in plain Python, which is what runs under ``NUMBA_DISABLE_JIT=1``.
"""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core.base import BaseContext
from numba.core.cgutils import get_or_insert_function
from numba.core.typing.templates import Signature
from numba.extending import intrinsic, models, register_model

from marginwise.support.arrays import Floats, Mask

P = ParamSpec("P")
T = TypeVar("T")
#: Takes an LLVM builder and the arguments' values, and emits the code for an instruction.
_Emitter = Callable[..., ir.Value | None]

#: Four registers with AVX-512, and with AVX2.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
_MAX_LANES = 32
#: Flags that `flag_bits` reads at once.
FLAGS = 64
#: The numbers in a cache line.
CACHE_LINE = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded_rows(height: int, width: int) -> Floats:
    """An array with room for a vector of lanes from any index up to ``width``, on any processor.

    Its rows start on cache lines, an odd number apart so that a column does not fall into one cache set.
    """
    n_lines = (width + _MAX_LANES + CACHE_LINE - 1) // CACHE_LINE
    stride = CACHE_LINE * (n_lines | 1)
    memory = np.empty(height * stride + CACHE_LINE)
    start = -(memory.__array_interface__["data"][0] // memory.itemsize) % CACHE_LINE
    return memory[start : start + height * stride].reshape(height, stride)


def _instruction(result: types.Type, plain: Callable[P, T]) -> Callable[[_Emitter], Callable[P, T]]:
    """Turn an emitter into a function that compiled code calls. An array arrives as its address."""

    def define(emit: _Emitter) -> Callable[P, T]:
        if config.DISABLE_JIT:
            return plain

        def generate(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
        ) -> ir.Value:
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            return emit(builder, *values) or context.get_dummy_value()

        # Numba reads the number of arguments from the signature of the function that gives the types.
        by_n_arguments = {
            1: lambda _, a: (result(a), generate),
            2: lambda _, a, b: (result(a, b), generate),
            3: lambda _, a, b, c: (result(a, b, c), generate),
        }
        return intrinsic(by_n_arguments[emit.__code__.co_argcount - 1])

    return define


def _address(builder: ir.IRBuilder, array: ir.Value, at: ir.Value) -> ir.Value:
    return builder.bitcast(builder.gep(array, [at]), _VECTOR.as_pointer())


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, arguments: list[ir.Value], *fastmath: str) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments, fastmath=fastmath)


@_instruction(_LANES, lambda value: np.full(LANES, value))
def repeat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    empty = ir.Constant(_VECTOR, ir.Undefined)
    first = builder.insert_element(empty, value, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INDEX, LANES), None))


@_instruction(_LANES, lambda array, at: array[at : at + LANES].copy())
def load(builder: ir.IRBuilder, array: ir.Value, at: ir.Value) -> ir.Value:
    return builder.load(_address(builder, array, at), align=8)


@_instruction(types.none, lambda array, at, lanes: np.copyto(array[at : at + LANES], lanes))
def store(builder: ir.IRBuilder, array: ir.Value, at: ir.Value, lanes: ir.Value) -> None:
    builder.store(lanes, _address(builder, array, at), align=8)


@_instruction(_LANES, lambda first, second, rest: first * second + rest)
def multiply_add(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, rest: ir.Value) -> ir.Value:
    return _call(builder, f"llvm.fmuladd.v{LANES}f64", _VECTOR, [first, second, rest])


@_instruction(types.float64, lambda lanes: lanes.sum())
def total(builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
    double = ir.DoubleType()
    return _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f64", double, [double(0.0), lanes], "reassoc")


def _pack_flags(flags: Mask, at: int) -> int:
    return np.packbits(flags[at : at + FLAGS], bitorder="little").view("<i8")[0]


@_instruction(types.int64, _pack_flags)
def flag_bits(builder: ir.IRBuilder, flags: ir.Value, at: ir.Value) -> ir.Value:
    """``flags[at : at + FLAGS]`` as the bits of one number, the first one lowest."""
    kind = ir.VectorType(ir.IntType(8), FLAGS)
    loaded = builder.load(builder.bitcast(builder.gep(flags, [at]), kind.as_pointer()), align=1)
    return builder.bitcast(builder.icmp_unsigned("!=", loaded, ir.Constant(kind, None)), ir.IntType(FLAGS))


@_instruction(types.int64, lambda bits: int(bits & -bits).bit_length() - 1)
def lowest_bit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.cttz(bits, ir.IntType(1)(1))


@_instruction(types.float64, lambda first, second: first - second)
def minus(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    """A difference of two numbers that the compiler may not regroup with the sum around it."""
    return builder.fsub(first, second, flags=("contract",))  # With no flag, Numba would add all of its own.


@_instruction(types.none, lambda array, at: None)
def prefetch(builder: ir.IRBuilder, array: ir.Value, at: ir.Value) -> None:
    """Start to bring ``array[at]`` into the cache."""
    options = [_INDEX(0), _INDEX(3), _INDEX(1)]  # to be read, into every level, as data
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), [builder.gep(array, [at]), *options])


@_instruction(types.int64, lambda number: int(np.float64(number).view(np.int64)))
def as_bits(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """The bits of a float. For those that are not negative they keep the order, and their extremes vectorise."""
    return builder.bitcast(number, ir.IntType(64))


@_instruction(types.float64, lambda bits: float(np.int64(bits).view(np.float64)))
def from_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.bitcast(bits, ir.DoubleType())
