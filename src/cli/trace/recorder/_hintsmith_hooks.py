"""Connects the recorder to the interpreter: `sys.monitoring` from 3.12, else `sys.setprofile`.

A hook ignores RecursionError, so that the program's own call is the one that reaches the limit.
"""

from __future__ import annotations

import atexit
import gc
import sys
from sys import _getframe, getprofile, modules, setprofile

from _hintsmith_calls import Function, functions, record_variables, register_function
from _hintsmith_project import executed_modules, files_by_code_path, load_project
from _hintsmith_values import (
    GETSET_DESCRIPTOR,
    MOCK,
    SLOT_DESCRIPTOR,
    get_class_info,
    get_namespace,
    is_project_class,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

MODULE_CLASS = type(sys)
# The same in 3.9, 3.10 and 3.11; only 3.11 has RESUME.
RETURN_VALUE_OPCODE = 83
RESUME_OPCODE = 151
# Python reserves 0, 1, 2 and 5 for debuggers, coverage tools, profilers and optimizers.
TOOL_IDS = (4, 3, 5, 2, 0)

if sys.version_info >= (3, 12):

    def install_hooks() -> Callable[[], None]:
        """Returns a function that removes them.

        One tool sees each code object once. The other has only local events, because a disabled
        global event can be enabled again only for all code and all tools together.
        """
        monitoring, events = sys.monitoring, sys.monitoring.events
        discovery_tool, call_tool, *_ = [tool for tool in TOOL_IDS if not monitoring.get_tool(tool)]

        class MonitoredFunction(Function):
            def update_events(self) -> None:
                enabled = 0 if self.is_paused else events.PY_START
                if not self.is_paused or self.pending_calls:
                    enabled |= events.PY_RETURN | (events.PY_YIELD if self.is_generator else 0)
                monitoring.set_local_events(call_tool, self.code, enabled)

        def discover_code(code: CodeType, _offset: int) -> object:
            try:
                if id(code) not in functions:
                    function = register_function(_getframe(1), MonitoredFunction)
                    if function:
                        function.update_events()
                        function.observe_start(_getframe(1))
            except RecursionError:
                return None
            return monitoring.DISABLE

        def handle_start(code: CodeType, _offset: int) -> None:
            try:
                functions[id(code)].observe_start(_getframe(1))
            except RecursionError:
                pass

        def handle_return(code: CodeType, _offset: int, value: object) -> None:
            try:
                functions[id(code)].observe_return(_getframe(1), value)
            except RecursionError:
                pass

        def handle_yield(code: CodeType, _offset: int, value: object) -> None:
            try:
                functions[id(code)].observe_yield(_getframe(1), value)
            except RecursionError:
                pass

        def handle_unwind(code: CodeType, _offset: int, _error: BaseException) -> None:
            if id(code) in functions:
                functions[id(code)].pending_calls.pop(id(_getframe(1)), None)

        def remove_hooks() -> None:
            monitoring.set_events(discovery_tool, 0)
            for event in (events.PY_START, events.PY_RETURN, events.PY_YIELD):
                monitoring.register_callback(call_tool, event, None)

        monitoring.use_tool_id(discovery_tool, "hintsmith")
        monitoring.use_tool_id(call_tool, "hintsmith")
        monitoring.register_callback(discovery_tool, events.PY_START, discover_code)
        monitoring.register_callback(discovery_tool, events.PY_UNWIND, handle_unwind)
        monitoring.register_callback(call_tool, events.PY_START, handle_start)
        monitoring.register_callback(call_tool, events.PY_RETURN, handle_return)
        monitoring.register_callback(call_tool, events.PY_YIELD, handle_yield)
        monitoring.set_events(discovery_tool, events.PY_START | events.PY_UNWIND)
        return remove_hooks

else:
    import threading

    ALWAYS_WRITES_LOCALS = sys.version_info < (3, 11)
    # The IDs of generator frames that have either yielded None or raised. Only the first resume.
    ambiguous_frames: set[int] = set()

    def handle_call(frame: FrameType, function: Function) -> None:
        offset, frame_id = frame.f_lasti, id(frame)
        is_resumable = function.is_generator or function.is_async
        if is_resumable:
            is_ambiguous = frame_id in ambiguous_frames
            ambiguous_frames.discard(frame_id)
            instruction = function.code.co_code[offset : offset + 2]
            if offset >= 0 and tuple(instruction) != (RESUME_OPCODE, 0):
                if is_ambiguous:
                    function.observe_yield(frame, None)
                return
        # A call that raised can have left an entry for the same address.
        function.pending_calls.pop(frame_id, None)
        if not function.is_paused:
            function.observe_start(frame)

    def handle_exit(frame: FrameType, function: Function, value: object) -> None:
        """`value` is None for an exception too."""
        if function.is_paused and not function.pending_calls:
            return
        if function.code.co_code[frame.f_lasti] == RETURN_VALUE_OPCODE:
            function.observe_return(frame, value)
        elif not function.is_generator and not function.is_async:
            function.pending_calls.pop(id(frame), None)
        elif value is not None:
            function.observe_yield(frame, value)
        elif not function.is_async:
            ambiguous_frames.add(id(frame))

    def handle_event(frame: FrameType, event: str, value: object) -> object:
        code = frame.f_code
        is_observed = False
        if files_by_code_path.get(code.co_filename, True):
            try:
                if event == "call":
                    function = functions.get(id(code)) or register_function(frame, Function)
                    if function:
                        is_observed = True
                        handle_call(frame, function)
                elif event == "return" and id(code) in functions:
                    is_observed = True
                    handle_exit(frame, functions[id(code)], value)
            except RecursionError:
                pass
        # Python writes `f_locals` back after this hook, which would undo another thread's
        # assignment to a shared variable. Reading it updates it.
        if (is_observed or ALWAYS_WRITES_LOCALS) and (code.co_freevars or code.co_cellvars):
            return frame.f_locals
        return None

    def restore_hook(_phase: str, _details: object) -> None:
        """Python removes the hook when a call of it exceeds the recursion limit."""
        if getprofile() is None:
            for function in [*functions.values()]:
                function.pending_calls.clear()
            setprofile(handle_event)

    def install_hooks() -> Callable[[], None]:
        """Returns a function that removes them."""

        def remove_hooks() -> None:
            gc.callbacks[:] = [item for item in gc.callbacks if item is not restore_hook]
            setprofile(None)

        gc.callbacks.append(restore_hook)
        threading.setprofile(handle_event)
        setprofile(handle_event)
        return remove_hooks


def record_module_variables() -> None:
    for name, (file, globals_id) in [*executed_modules.items()]:
        module = modules.get(name)
        if issubclass(type(module), MODULE_CLASS):
            namespace = vars(MODULE_CLASS)["__dict__"].__get__(module)
            if id(namespace) == globals_id:
                record_variables("variable", file.index, [*namespace.items()])


def record_class_attributes() -> None:
    pending: list[type] = [object]
    visited_ids = set()
    while pending:
        cls = pending.pop()
        if id(cls) in visited_ids:
            continue
        visited_ids.add(id(cls))
        pending += type.__subclasses__(cls)
        if is_project_class(cls) and get_class_info(cls).name != MOCK:
            items: list[tuple[object, object]] = [
                (name, value)
                for name, value in [*get_namespace(cls).items()]
                if type(value) is not SLOT_DESCRIPTOR and type(value) is not GETSET_DESCRIPTOR
            ]
            record_variables("class_attribute", get_class_info(cls).name, items)


def start_recording(directory: str) -> None:
    load_project(directory)
    remove_hooks = install_hooks()

    @atexit.register
    def finish_recording() -> None:
        remove_hooks()
        if executed_modules:
            record_module_variables()
            record_class_attributes()
