from typing import Generic

from typing_extensions import TypeVar

_Model = TypeVar("_Model")
_Row = TypeVar("_Row", default=_Model)

class QuerySet(Generic[_Model, _Row]): ...
