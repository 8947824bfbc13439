"""Records of arrays and numbers that kernels take by reference.

Numba passes a named tuple by value, seven words for each array, and works its type out again at every call.
With the solver's dozens of arrays, that makes both compiling and short calls much slower.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self, cast, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

_WORD = ir.IntType(64)
#: Each field takes this many words: a number or an address, and then the shape of an array.
_FIELD = 3
_NUMBERS: dict[Any, Any] = {int: numba.int64, bool: numba.int64, float: numba.float64}


class _Number:
    """A field that lives in the bundle's words, where both Python and kernels can change it."""

    def __init__(self, word: int, view: str) -> None:
        self._word, self._view = word, view

    def __get__(self, bundle: Any, _: type) -> Any:
        return getattr(bundle, self._view)[self._word]

    def __set__(self, bundle: Any, value: Any) -> None:
        getattr(bundle, self._view)[self._word] = value


class _Reference:
    """A field that holds an array or a bundle. Only Python can replace it, and only by one of the same kind."""

    def __init__(self, word: int, name: str) -> None:
        self._word, self._name = word, name

    def __set__(self, bundle: "Bundle", value: Any) -> None:
        is_bundle = isinstance(value, Bundle)
        kind = value._numba_type_ if is_bundle else (value.dtype.char, value.ndim)
        if bundle._kinds.setdefault(self._name, kind) != kind or not (is_bundle or value.flags.c_contiguous):
            raise TypeError(f"{type(bundle).__name__}.{self._name} must keep its type, and be contiguous.")
        words, at = bundle._integers, self._word
        if is_bundle:
            words[at] = value._address
        else:
            words[at], words[at + 1], words[at + 2] = value.ctypes.data, value.shape[0], value.shape[-1]
        vars(bundle)[self._name] = value


@dataclass_transform()
class Bundle:
    """The base of dataclasses whose fields are numbers, C-ordered vectors or matrices, and other bundles."""

    _integers: Any
    _address: int
    _kinds: dict[str, Any]
    _numba_type_: Any

    def __init_subclass__(cls) -> None:
        for at, field in enumerate(fields(cast(Any, dataclass(eq=False, repr=False)(cls)))):
            number = _Number(_FIELD * at, "_floats" if field.type is float else "_integers")
            setattr(cls, field.name, number if field.type in _NUMBERS else _Reference(_FIELD * at, field.name))

    def __new__(cls, *_: Any, **__: Any) -> Self:
        bundle, words = super().__new__(cls), np.zeros(_FIELD * len(cls.__annotations__), dtype=np.int64)
        views = {"_integers": words.data, "_floats": words.view(np.float64).data}
        vars(bundle).update(views, _address=words.ctypes.data, _kinds={})
        return bundle

    def __post_init__(self) -> None:
        self._numba_type_ = _type_of(cast(Any, type(self)), *self._kinds.values())


class _BundleType(numba.types.Type):
    def __init__(self, bundle: type, members: dict[str, Any]) -> None:
        self.bundle, self.members = bundle, members
        super().__init__(f"{bundle.__name__}({', '.join(f'{name}: {kind}' for name, kind in members.items())})")

    def word(self, builder: Any, address: Any, name: str, at: int, content: Any) -> Any:
        """A pointer to one word of a field."""
        place = builder.gep(address, [_WORD(_FIELD * list(self.members).index(name) + at)])
        return builder.bitcast(place, content.as_pointer())


@cache
def _type_of(bundle: Any, *kinds: Any) -> _BundleType:
    """``kinds`` are those of the references: a Numba type, or for an array its dtype and number of axes."""
    types = (
        numba.types.Array(numba.from_dtype(np.dtype(kind[0])), kind[1], "C") if isinstance(kind, tuple) else kind
        for kind in kinds
    )
    return _BundleType(bundle, {field.name: _NUMBERS.get(field.type) or next(types) for field in fields(bundle)})


register_model(_BundleType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


@unbox(_BundleType)
def _unbox(kind: _BundleType, bundle: Any, context: Any) -> Any:
    number = context.pyapi.object_getattr_string(bundle, "_address")
    address = context.pyapi.long_as_voidptr(number)
    context.pyapi.decref(number)
    return NativeValue(context.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _Members(AttributeTemplate):
    key = _BundleType

    def generic_resolve(self, kind: _BundleType, name: str) -> Any:
        return kind.members.get(name)


@lower_getattr_generic(_BundleType)
def _read(context: Any, builder: Any, kind: _BundleType, address: Any, name: str) -> Any:
    member = kind.members[name]

    def word(at: int, content: Any) -> Any:
        value = builder.load(kind.word(builder, address, name, at, content))
        if member not in _NUMBERS.values():  # No kernel changes it, so the load may leave a loop.
            value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if not isinstance(member, numba.types.Array):
        return word(0, context.get_value_type(member))
    entry = context.get_data_type(member.dtype)
    size, shape = _WORD(context.get_abi_sizeof(entry)), [word(1 + axis, _WORD) for axis in range(member.ndim)]
    strides = [builder.mul(shape[1], size), size] if member.ndim == 2 else [size]
    array, start = context.make_array(member)(context, builder), word(0, entry.as_pointer())
    context.populate_array(array, data=start, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_BundleType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, given = signature.args
    if kind.members[name] not in _NUMBERS.values():
        raise TypeError(f"A kernel cannot replace {name}.")
    value = context.cast(builder, arguments[1], given, kind.members[name])
    builder.store(value, kind.word(builder, arguments[0], name, 0, value.type))
