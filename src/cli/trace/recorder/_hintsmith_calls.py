"""Records the arguments and results of calls, and the attributes of their receivers.

Hot code stays fast in two steps. Most calls are only compared with earlier ones, by the classes of
their arguments and result; elements and attributes are inspected in a sample of them. A function
that shows no new type for many calls is paused until the next period, which begins when a test
starts or another function is called for the first time.
"""

from __future__ import annotations

import sys
from gc import get_referents
from itertools import islice

from _hintsmith_project import find_project_file, write_record
from _hintsmith_values import (
    MAX_ELEMENTS,
    MOCK,
    VALUES_VIEW,
    class_infos,
    describe_elements,
    describe_value,
    fixed_descriptions,
    format_description,
    format_descriptions,
    get_class_info,
    get_qualname,
    remove_elements,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import FrameType
    from typing import Any, TypeAlias

    from _hintsmith_values import Description

    # The name of a parameter, its recorded types, and the types in this call.
    Arguments: TypeAlias = list[tuple[str, set[Description], Iterable[Description]]]
    # The IDs of the classes of a call's arguments.
    Signature: TypeAlias = tuple[int, ...]
    # Its signature, its new argument types and its receiver; None if it is not inspected.
    PendingCall: TypeAlias = tuple[Signature, Arguments, object] | None

# How many calls without a new type pause a function: after a new type, and after a resumption.
FULL_CALL_BUDGET = 600
RESUMED_CALL_BUDGET = 32
# How many calls with a known signature are inspected: after a new type, and in each period.
FULL_INSPECTION_BUDGET = 8
PERIOD_INSPECTION_BUDGET = 2
# After those, one call in this many. A prime, so that it does not follow a loop in the program.
INSPECTION_INTERVAL = 31
MAX_SIGNATURES = 1000
# Past this count, further containers are recorded without their elements.
MAX_TYPES_PER_SLOT = 64
MAX_ATTRIBUTES = 256

CO_OPTIMIZED, CO_VARARGS, CO_VARKEYWORDS = 0x1, 0x4, 0x8
CO_GENERATOR, CO_COROUTINE, CO_ASYNC_GENERATOR = 0x20, 0x80, 0x200
# In 3.12, `f_locals` is a snapshot that would keep deleted arguments alive. Earlier versions write
# the snapshot back, and later ones have none.
CLEARS_LOCALS = sys.version_info[:2] == (3, 12)
# Reading `f_locals` would update the dictionary that these have returned.
LOCALS_READERS = frozenset({"locals", "vars", "f_locals"} if sys.version_info < (3, 13) else ())
DYNAMIC_ACCESSORS = frozenset({"setattr", "__setattr__", "__dict__", "vars"})


class Function:
    def __init__(self, frame: FrameType, file_index: int) -> None:
        self.code = code = frame.f_code
        self.record_prefix = f'{{"call":[{file_index},{code.co_firstlineno},"{code.co_name}",'
        self.is_test = code.co_name.startswith("test") and "test" in code.co_filename
        self.is_generator = bool(code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))
        self.is_async = bool(code.co_flags & (CO_COROUTINE | CO_ASYNC_GENERATOR))
        named_count = code.co_argcount + code.co_kwonlyargcount
        star_count = bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
        parameters: list[tuple[str, set[Description]]] = [
            (name, set()) for name in code.co_varnames[: named_count + star_count]
        ]
        self.parameters, self.starred = parameters[:named_count], parameters[named_count:]
        self.returns: set[Description] = set()
        self.yields: set[Description] = set()
        first_name = code.co_varnames[0] if code.co_argcount else None
        # A reference to any other argument, or from a suspended frame, could extend its life.
        self.holds_receiver = first_name == "self" and not self.is_generator and not self.is_async
        reads_receiver = not self.holds_receiver and LOCALS_READERS.isdisjoint(code.co_names)
        self.receiver_name = first_name if reads_receiver else None
        sets_any = code.co_name == "__init__" or not DYNAMIC_ACCESSORS.isdisjoint(code.co_names)
        # The attributes that the function can have changed; None for all.
        self.attribute_names = None if sets_any else frozenset(code.co_names)
        self.call_budget = FULL_CALL_BUDGET
        self.inspection_budget = FULL_INSPECTION_BUDGET
        self.period = current_period
        self.is_paused = False
        # Of the calls that have succeeded.
        self.signatures: set[Signature] = set()
        self.result_class_ids: set[int] = set()
        # By the ID of a running frame, until it returns, yields or raises.
        self.pending_calls: dict[int, PendingCall] = {}

    def update_events(self) -> None:
        """Called when `is_paused` changes, or a paused function has no pending call left."""

    def pause_recording(self) -> None:
        self.is_paused = True
        paused_functions.append(self)
        self.update_events()

    def resume_recording(self, call_budget: int) -> None:
        self.call_budget = max(self.call_budget, call_budget)
        if self.is_paused:
            self.is_paused = False
            self.update_events()

    def observe_start(self, frame: FrameType) -> None:
        if self.is_test:
            begin_period()
        elif self.call_budget <= 0:
            return self.pause_recording()
        self.call_budget -= 1
        if self.period != current_period:
            self.period = current_period
            self.inspection_budget = max(self.inspection_budget, PERIOD_INSPECTION_BUDGET)
        values = frame.f_locals
        try:
            signature = tuple([id(type(values[name])) for name, _ in self.parameters])
            for name, _ in self.starred:
                elements = values[name].values() if type(values[name]) is dict else values[name]
                signature += (0, *map(id, map(type, islice(elements, MAX_ELEMENTS))))
            self.inspection_budget -= 1
            is_sampled = self.inspection_budget >= 0 or not self.call_budget % INSPECTION_INTERVAL
            if is_sampled or signature not in self.signatures:
                receiver = values["self"] if self.holds_receiver else None
                self.pending_calls[id(frame)] = signature, self.inspect_arguments(values), receiver
            else:
                self.pending_calls[id(frame)] = None
        finally:
            if CLEARS_LOCALS:
                values.clear()

    def inspect_arguments(self, values: dict[str, Any]) -> Arguments:
        arguments: Arguments = []
        for name, recorded in self.parameters:
            value = values[name]
            description = fixed_descriptions.get(id(type(value))) or describe_value(value)
            if description not in recorded:
                arguments.append((name, recorded, (description,)))
        for name, recorded in self.starred:
            value = values[name]
            if type(value) is dict:
                descriptions = describe_elements(value.values(), VALUES_VIEW, 0)
            else:
                descriptions = describe_elements(value, tuple, 0)
            if not descriptions <= recorded:
                arguments.append((name, recorded, descriptions))
        return arguments

    def observe_return(self, frame: FrameType, value: object) -> None:
        call = self.pending_calls.pop(id(frame), None)
        if call or id(type(value)) not in self.result_class_ids:
            self.result_class_ids.add(id(type(value)))
            self.record_call(call, "returns", self.returns, value)
            receiver = call[2] if call else None
            if self.receiver_name:
                receiver = frame.f_locals.get(self.receiver_name)
            if receiver is not None:
                self.observe_attributes(receiver)
        if self.is_paused and not self.pending_calls:
            self.update_events()

    def observe_yield(self, frame: FrameType, value: object) -> None:
        """A generator is often not exhausted, so its first yield counts as success."""
        if self.is_async:
            # Anything else comes from an `await`.
            if get_qualname(type(value)) != "async_generator_wrapped_value":
                return
            [value] = get_referents(value)
        call = self.pending_calls.pop(id(frame), None)
        if call or not self.is_paused:
            self.call_budget -= 1
            self.record_call(call, "yields", self.yields, value)
        if self.call_budget <= 0 and not self.is_paused:
            self.pause_recording()
        elif self.is_paused and not self.pending_calls:
            self.update_events()

    def record_call(
        self,
        call: PendingCall,
        result_field: str,
        recorded_results: set[Description],
        value: object,
    ) -> None:
        parameters, has_new_argument = [], False
        if call:
            signature, arguments, _ = call
            if len(self.signatures) < MAX_SIGNATURES:
                self.signatures.add(signature)
            for name, recorded, descriptions in arguments:
                new_types = add_descriptions(recorded, descriptions)
                if new_types:
                    parameters.append(f'"{name}":[{new_types}]')
                    # An inherited method sees many subclasses, which tell little about it.
                    has_new_argument |= name != "self"
        result = fixed_descriptions.get(id(type(value))) or describe_value(value)
        is_known = result in recorded_results
        new_results = "" if is_known else add_descriptions(recorded_results, (result,))
        if parameters or new_results:
            fields = f'"parameters":{{{",".join(parameters)}}},"{result_field}":[{new_results}]'
            write_record(f"{self.record_prefix}{{{fields}}}]}}")
        if has_new_argument or new_results:
            self.inspection_budget = FULL_INSPECTION_BUDGET
            self.resume_recording(FULL_CALL_BUDGET)

    def observe_attributes(self, receiver: object) -> None:
        info = class_infos.get(id(type(receiver))) or get_class_info(type(receiver))
        if not info.has_project_attributes:
            return
        # A call with a new type also finds the attributes that other code has assigned.
        has_new_type = self.inspection_budget == FULL_INSPECTION_BUDGET
        names, attributes = None if has_new_type else self.attribute_names, []
        if info.has_dict:
            attributes = [*dict.items(object.__getattribute__(receiver, "__dict__"))]
        for name in info.slot_names:
            try:
                attributes.append((name, object.__getattribute__(receiver, name)))
            except AttributeError:
                pass
        for name, value in attributes[:MAX_ATTRIBUTES]:
            if type(name) is not str or (names is not None and name not in names):
                continue
            description = fixed_descriptions.get(id(type(value))) or describe_value(value)
            recorded = info.attribute_types.get(name)
            if recorded is None:
                if not name.isidentifier() or len(info.attribute_types) >= MAX_ATTRIBUTES:
                    continue
                recorded = info.attribute_types[name] = set()
            if description not in recorded:
                new_type = add_descriptions(recorded, (description,))
                if new_type:
                    write_record(f'{{"instance_attribute":[{info.name},"{name}",{new_type}]}}')


# By the ID of the code object, which its function keeps alive.
functions: dict[int, Function] = {}
paused_functions: list[Function] = []
current_period = 0


def register_function(frame: FrameType, function_class: type[Function]) -> Function | None:
    """Returns None unless `frame` runs a `def` of the project."""
    file, code = find_project_file(frame), frame.f_code
    if not file or not code.co_flags & CO_OPTIMIZED or not code.co_name.isidentifier():
        return None
    begin_period()
    return functions.setdefault(id(code), function_class(frame, file.index))


def begin_period() -> None:
    global current_period
    current_period += 1
    resumed = paused_functions[:]
    del paused_functions[: len(resumed)]
    for function in resumed:
        function.resume_recording(RESUMED_CALL_BUDGET)


def add_descriptions(recorded: set[Description], descriptions: Iterable[Description]) -> str:
    """Returns the JSON text of those that are new to `recorded`, separated by commas."""
    new_descriptions = [item for item in descriptions if item not in recorded]
    if len(recorded) >= MAX_TYPES_PER_SLOT:
        new_descriptions = [*{remove_elements(item) for item in new_descriptions} - recorded]
    text = format_descriptions(new_descriptions)
    recorded.update(new_descriptions)
    return text


def record_variables(kind: str, owner: object, items: list[tuple[object, object]]) -> None:
    """`owner` is the JSON value of a file or a class."""
    records = []
    for name, value in items:
        if type(name) is str and name.isidentifier() and name != "__builtins__":
            description = describe_value(value)
            if description != MOCK:
                records.append(f'{{"{kind}":[{owner},"{name}",{format_description(description)}]}}')
    write_record("\n".join(records))
