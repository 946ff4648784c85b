"""Describes the type of a value without running the program's code or keeping a reference.

So classes are looked up by ID, because a metaclass can define `__hash__`; `issubclass(type(...))`
replaces `isinstance`, which reads `__class__`; and containers are read through built-in methods.
"""

from __future__ import annotations

from _collections import deque  # type: ignore[import-not-found]
from _weakref import ref
from itertools import islice

from _hintsmith_project import executed_modules, write_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any, TypeAlias

    # JSON text; a class's JSON text and sets of element descriptions; or TUPLE and its items.
    Description: TypeAlias = str | tuple[Any, ...]

MAX_DEPTH = 3
MAX_TUPLE_ITEMS = 8
# A larger container is sampled at both ends.
MAX_ELEMENTS = 8
MAX_NAME_LENGTH = 250
MOCK = "mock"
TUPLE = "tuple"
PROTOCOL_MEMBERS = (
    "__call__ __iter__ __next__ __len__ __getitem__ __contains__ __enter__ __await__ __aiter__ "
    "__anext__ __getattr__ __fspath__ read write keys"
).split()
KEYS_VIEW: Any = type({}.keys())
VALUES_VIEW: Any = type({}.values())
CONTAINER_CLASSES = (list, dict, tuple, set, frozenset, deque, KEYS_VIEW, VALUES_VIEW)
CONTAINER_CLASSES += (type({}.items()),)  # type: ignore[assignment]
FUNCTION_CLASSES = (
    type(lambda: None),
    type((lambda: None).__get__(0)),
    type(len),
    type(str.join),
    type(str.__add__),
    type("".__add__),
)
GETSET_DESCRIPTOR = type(vars(type)["__name__"])
SLOT_DESCRIPTOR = type(vars(slice)["start"])

get_mro: Callable[[type], tuple[type, ...] | None] = vars(type)["__mro__"].__get__
get_namespace: Callable[[type], Mapping[str, object]] = vars(type)["__dict__"].__get__
get_raw_module: Callable[[type], object] = vars(type)["__module__"].__get__
get_qualname: Callable[[type], object] = vars(type)["__qualname__"].__get__


class ClassInfo:
    """Has no strong reference to its class, and is removed when that is collected."""

    def __init__(self, cls: type) -> None:
        mro = get_mro(cls) or (cls, object)
        names = [name for name in map(format_class_name, mro) if name]
        # A class with a name such as `Model[int]` is described as its base.
        self.name = MOCK if any(map(is_mock_class, mro)) else names[0]
        self.is_metaclass = issubclass(cls, type)
        bases = [base for base in CONTAINER_CLASSES if issubclass(cls, base)]
        self.container_base: Any = bases[0] if bases else None
        self.has_project_attributes = (
            self.name != MOCK and not self.is_metaclass and any(map(is_project_class, mro))
        )
        self.has_dict = type(find_member(mro, "__dict__")) is GETSET_DESCRIPTOR
        self.slot_names = list_slot_names(mro) if self.has_project_attributes else []
        self.attribute_types: dict[str, set[Description]] = {}
        if self.name != MOCK:
            members = [name for name in PROTOCOL_MEMBERS if find_member(mro, name) is not None]
            protocols = ",".join(f'"{name}"' for name in members)
            fields = f'"bases":[{",".join(names[1:])}],"protocols":[{protocols}]'
            write_record(f'{{"class":[{self.name},{{{fields}}}]}}')


# All by the ID of a class.
class_infos: dict[int, ClassInfo] = {}
class_references: dict[int, object] = {}
# The descriptions that do not depend on the value.
fixed_descriptions = {id(cls): '"function"' for cls in FUNCTION_CLASSES}
fixed_descriptions[id(type(None))] = '"None"'


def get_module(cls: type) -> str:
    try:
        module = get_raw_module(cls)
    except AttributeError:
        return ""
    return module if type(module) is str else ""


def is_project_class(cls: type) -> bool:
    return get_module(cls) in executed_modules


def is_mock_class(cls: type) -> bool:
    return "mock" in get_module(cls).split(".") and not is_project_class(cls)


def format_class_name(cls: type) -> str | None:
    module, qualname = get_module(cls), get_qualname(cls)
    if module in executed_modules:
        module = executed_modules[module][0].module
    if not module or type(qualname) is not str or not qualname:
        return None
    text = module + qualname.replace(".<locals>.", ".")
    is_valid = text.replace(".", "a").replace("_", "a").replace("-", "a").isalnum()
    return f'"{module}:{qualname}"' if is_valid and len(text) <= MAX_NAME_LENGTH else None


def find_member(mro: tuple[type, ...], name: str) -> object:
    for namespace in map(get_namespace, mro):
        if name in namespace:
            return namespace[name]
    return None


def list_slot_names(mro: tuple[type, ...]) -> list[str]:
    namespaces = [get_namespace(cls) for cls in mro if is_project_class(cls)]
    names = [name for namespace in namespaces for name in [*namespace] if type(name) is str]
    return [name for name in names if type(find_member(mro, name)) is SLOT_DESCRIPTOR]


def get_class_info(cls: type) -> ClassInfo:
    class_id = id(cls)
    info = class_infos.get(class_id)
    if info is None:
        info = ClassInfo(cls)

        def remove_class(_reference: object) -> None:
            class_infos.pop(class_id, None)
            class_references.pop(class_id, None)
            fixed_descriptions.pop(class_id, None)

        class_references[class_id] = ref(cls, remove_class)
        class_infos[class_id] = info
        if info.name == MOCK or (not info.is_metaclass and info.container_base is None):
            fixed_descriptions.setdefault(class_id, info.name)
    return info


def describe_value(value: Any, depth: int = 0) -> Description:  # noqa: ANN401
    cls = type(value)
    description = fixed_descriptions.get(id(cls))
    if description:
        return description
    info = class_infos.get(id(cls)) or get_class_info(cls)
    base = info.container_base
    if info.is_metaclass:
        name = get_class_info(value).name
        return name if name == MOCK else f'{{"class":{name}}}'
    if base is None or depth == MAX_DEPTH or info.name == MOCK:
        return info.name
    depth += 1
    try:
        if cls is tuple and len(value) <= MAX_TUPLE_ITEMS:
            return (TUPLE, *[describe_value(item, depth) for item in value])
        if base is dict:
            keys = describe_elements(dict.keys(value), KEYS_VIEW, depth)
            return info.name, keys, describe_elements(dict.values(value), VALUES_VIEW, depth)
        return info.name, describe_elements(value, base, depth)
    except RuntimeError:
        # Another thread has resized the container.
        return info.name


def describe_elements(container: Any, base: Any, depth: int) -> frozenset[Description]:  # noqa: ANN401
    """`base` is the built-in class whose methods read `container`."""
    elements = base.__iter__(container)
    if base.__len__(container) <= MAX_ELEMENTS:
        sample = [*elements]
    elif base is set or base is frozenset:
        sample = [*islice(elements, MAX_ELEMENTS)]
    else:
        count = MAX_ELEMENTS // 2
        last_elements: Iterable[object]
        if base is tuple:
            last_elements = base.__getitem__(container, slice(-count, None))
        else:
            last_elements = islice(base.__reversed__(container), count)
        sample = [*islice(elements, count), *last_elements]
    get = fixed_descriptions.get
    return frozenset([get(id(type(item))) or describe_value(item, depth) for item in sample])


def remove_elements(description: Description) -> str:
    if isinstance(description, str):
        return description
    return get_class_info(tuple).name if description[0] == TUPLE else description[0]


def format_description(description: Description) -> str:
    """A container counts as not inspected if a mock hides what its elements are."""
    if isinstance(description, str):
        return description
    name, *parts = description
    if name == TUPLE and MOCK not in parts:
        return f'{{"tuple":[{format_descriptions(parts)}]}}'
    if name == TUPLE or {MOCK} in parts:
        return remove_elements(description)
    arguments = ",".join(f"[{format_descriptions(elements)}]" for elements in parts)
    return f'{{"instance":{name},"arguments":[{arguments}]}}'


def format_descriptions(descriptions: Iterable[Description]) -> str:
    return ",".join([format_description(item) for item in descriptions if item != MOCK])
