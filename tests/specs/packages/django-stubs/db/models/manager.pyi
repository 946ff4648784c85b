from typing import Generic, TypeVar

_Model = TypeVar("_Model")

class Manager(Generic[_Model]): ...
