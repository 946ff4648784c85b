from typing import Any, Protocol, TypeVar, Union

from numpy import dtype, ndarray

T = TypeVar("T")


class _NestedSequence(Protocol):
    def __len__(self) -> int: ...


ArrayLike = Union[ndarray[Any, Any], _NestedSequence, complex]
NDArray = ndarray[Any, dtype[T]]
