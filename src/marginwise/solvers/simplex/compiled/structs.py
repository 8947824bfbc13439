"""Candidates of arrays and numbers that compiled code takes by reference, like a pointer to a C struct.

Numba passes a named tuple by value, seven words for each array, and works its type out again at every call.
With the solver's dozens of arrays, that makes both compiling and short calls much slower.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba.core.base import BaseContext
from numba.core.pythonapi import _UnboxContext
from numba.core.typing.templates import AttributeTemplate, Signature
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

_WORD = ir.IntType(64)
#: Each field takes this many words: a number or an address, and then the shape of an array.
_WORDS_PER_FIELD = 3
_NUMBER_TYPES: dict[type, numba.types.Type] = {int: numba.int64, bool: numba.int64, float: numba.float64}

#: What an array field must keep: the character of its dtype, and its number of axes.
_ArrayKind = tuple[str, int]


class _IntegerField:
    """A field that lives in the struct's words, where both Python and compiled code can change it."""

    def __init__(self, word: int) -> None:
        self._word = word

    def __get__(self, struct: "Struct", _: type) -> int:
        return struct._integers[self._word]

    def __set__(self, struct: "Struct", value: int) -> None:
        struct._integers[self._word] = int(value)


class _FloatField:
    """The same for a float."""

    def __init__(self, word: int) -> None:
        self._word = word

    def __get__(self, struct: "Struct", _: type) -> float:
        return struct._floats[self._word]

    def __set__(self, struct: "Struct", value: float) -> None:
        struct._floats[self._word] = value


class _ReferenceField:
    """A field that holds an array or a struct. Only Python can replace it, and only by one of the same kind.

    Python reads it from the instance's dictionary, which also keeps it alive.
    """

    def __init__(self, word: int, name: str) -> None:
        self._word = word
        self._name = name

    def __set__(self, struct: "Struct", value: "Struct | NDArray[np.generic]") -> None:
        if isinstance(value, Struct):
            self._require_kind(struct, value._numba_type_, is_contiguous=True)
            struct._integers[self._word] = value._address
        else:
            self._require_kind(struct, (value.dtype.char, value.ndim), value.flags.c_contiguous)
            struct._integers[self._word] = value.ctypes.data
            struct._integers[self._word + 1] = value.shape[0]
            struct._integers[self._word + 2] = value.shape[-1]
        vars(struct)[self._name] = value

    def _require_kind(self, struct: "Struct", kind: "_StructType | _ArrayKind", is_contiguous: bool) -> None:
        if struct._kinds.setdefault(self._name, kind) != kind or not is_contiguous:
            raise TypeError(f"{type(struct).__name__}.{self._name} must keep its type, and be contiguous.")


@dataclass_transform()
class Struct:
    """The base of dataclasses whose fields are numbers, C-ordered vectors or matrices, and other structs."""

    # Two views of the same words, and where they are.
    _integers: "memoryview[int]"
    _floats: "memoryview[float]"
    _address: int
    _kinds: dict[str, "_StructType | _ArrayKind"]
    _numba_type_: "_StructType"

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False)(cls)
        for position, (name, annotation) in enumerate(cls.__annotations__.items()):
            word = _WORDS_PER_FIELD * position
            if annotation is float:
                setattr(cls, name, _FloatField(word))
            elif annotation in _NUMBER_TYPES:
                setattr(cls, name, _IntegerField(word))
            else:
                setattr(cls, name, _ReferenceField(word, name))

    def __new__(cls, *_: object, **__: object) -> Self:
        struct = super().__new__(cls)
        words = np.zeros(_WORDS_PER_FIELD * len(cls.__annotations__), dtype=np.int64)
        vars(struct).update(
            _integers=words.data, _floats=words.view(np.float64).data, _address=words.ctypes.data, _kinds={}
        )
        return struct

    def __post_init__(self) -> None:
        python_class: type = type(self)
        self._numba_type_ = _type_of(python_class, *self._kinds.values())


class _StructType(numba.types.Type):
    def __init__(self, python_class: type, members: dict[str, numba.types.Type]) -> None:
        self.python_class = python_class
        self.members = members
        super().__init__(f"{python_class.__name__}({', '.join(f'{name}: {kind}' for name, kind in members.items())})")

    def pointer(self, builder: ir.IRBuilder, address: ir.Value, name: str, word: int, content: ir.Type) -> ir.Value:
        """A pointer to one word of a field."""
        offset = _WORDS_PER_FIELD * list(self.members).index(name) + word
        return builder.bitcast(builder.gep(address, [_WORD(offset)]), content.as_pointer())


@cache
def _type_of(python_class: type, *kinds: _StructType | _ArrayKind) -> _StructType:
    """``kinds`` are those of the reference fields, in order."""
    references = (
        numba.types.Array(numba.from_dtype(np.dtype(kind[0])), kind[1], "C") if isinstance(kind, tuple) else kind
        for kind in kinds
    )
    members = {
        name: _NUMBER_TYPES[annotation] if annotation in _NUMBER_TYPES else next(references)
        for name, annotation in python_class.__annotations__.items()
    }
    return _StructType(python_class, members)


register_model(_StructType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


@unbox(_StructType)
def _unbox(kind: _StructType, struct: ir.Value, context: _UnboxContext) -> NativeValue:
    number = context.pyapi.object_getattr_string(struct, "_address")
    address = context.pyapi.long_as_voidptr(number)
    context.pyapi.decref(number)
    return NativeValue(context.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _Members(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: _StructType, name: str) -> numba.types.Type | None:
        return kind.members.get(name)


@lower_getattr_generic(_StructType)
def _read(context: BaseContext, builder: ir.IRBuilder, kind: _StructType, address: ir.Value, name: str) -> ir.Value:
    member = kind.members[name]

    def load(word: int, content: ir.Type) -> ir.Value:
        value = builder.load(kind.pointer(builder, address, name, word, content))
        if member not in _NUMBER_TYPES.values():  # Compiled code never changes it, so the load may leave a loop.
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if not isinstance(member, numba.types.Array):
        return load(0, context.get_value_type(member))
    entry = context.get_data_type(member.dtype)
    itemsize = _WORD(context.get_abi_sizeof(entry))
    shape = [load(1 + axis, _WORD) for axis in range(member.ndim)]
    strides = [builder.mul(shape[1], itemsize), itemsize] if member.ndim == 2 else [itemsize]
    array = context.make_array(member)(context, builder)
    data = load(0, entry.as_pointer())
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_StructType)
def _write(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value], name: str
) -> None:
    kind, given = signature.args
    if kind.members[name] not in _NUMBER_TYPES.values():
        raise TypeError(f"Compiled code cannot replace {name}.")
    address, value = values
    value = context.cast(builder, value, given, kind.members[name])
    builder.store(value, kind.pointer(builder, address, name, 0, value.type))
