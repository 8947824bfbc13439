"""Records of arrays that kernels take by reference.

Numba passes a named tuple by value, seven words for each array, and works its type out again at every call.
With the solver's dozens of arrays, that makes both compiling and short calls much slower.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any, cast, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

_WORD = ir.IntType(64)
#: Each field takes this many words: a number or an address, and then the shape of an array.
_FIELD = 3


@dataclass_transform(frozen_default=True)
class Bundle:
    """The base of frozen dataclasses whose fields are C-ordered vectors or matrices, integers and other bundles."""

    _address: int
    _numba_type_: Any

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def __post_init__(self) -> None:
        words: list[int] = []
        kinds: list[Any] = []
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                if not value.flags.c_contiguous:
                    raise TypeError(f"The arrays of {type(self).__name__} must be contiguous.")
                words += value.ctypes.data, value.shape[0], value.shape[-1]
                kinds.append((value.dtype, value.ndim))
            else:
                is_bundle = isinstance(value, Bundle)
                words += value._address if is_bundle else value, 0, 0
                kinds.append(value._numba_type_ if is_bundle else numba.int64)
        memory, bundle = np.array(words, dtype=np.int64), cast(Any, type(self))
        vars(self).update(_memory=memory, _address=memory.ctypes.data, _numba_type_=_type_of(bundle, *kinds))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has addresses of its own."""
        return type(self), tuple(value for name, value in vars(self).items() if not name.startswith("_"))


class _BundleType(numba.types.Type):
    def __init__(self, bundle: type, members: dict[str, Any]) -> None:
        self.bundle, self.members = bundle, members
        super().__init__(f"{bundle.__name__}({', '.join(f'{name}: {kind}' for name, kind in members.items())})")


@cache
def _type_of(bundle: Any, *kinds: Any) -> _BundleType:
    """``kinds`` are Numba types, or for arrays their dtype and number of axes."""
    members = (numba.types.Array(numba.from_dtype(k[0]), k[1], "C") if isinstance(k, tuple) else k for k in kinds)
    return _BundleType(bundle, dict(zip((field.name for field in fields(bundle)), members, strict=True)))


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
def _member(context: Any, builder: Any, kind: _BundleType, address: Any, name: str) -> Any:
    def word(at: int, result: Any = _WORD) -> Any:
        place = builder.gep(address, [_WORD(_FIELD * list(kind.members).index(name) + at)])
        value = builder.load(builder.bitcast(place, result.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it may leave a loop
        return value

    member = kind.members[name]
    if not isinstance(member, numba.types.Array):
        return word(0, context.get_value_type(member))
    entry = context.get_data_type(member.dtype)
    size, shape = _WORD(context.get_abi_sizeof(entry)), [word(1 + axis) for axis in range(member.ndim)]
    strides = [builder.mul(shape[1], size), size] if member.ndim == 2 else [size]
    array = context.make_array(member)(context, builder)
    context.populate_array(
        array, data=word(0, entry.as_pointer()), shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()
