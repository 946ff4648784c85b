from typing import Generic, TypeVar

T = TypeVar("T")


class Mapped(Generic[T]):
    pass
