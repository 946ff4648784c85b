# Starts the recorder, then imports the sitecustomize that this file shadows.
# Every Python that the traced command starts runs this file, so its syntax is that of Python 2.7.

import os
import sys

directory = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if entry != directory]

if sys.version_info[:2] >= (3, 9) and sys.implementation.name == "cpython":
    import builtins

    names = ["_hintsmith_" + name for name in ("project", "values", "calls", "hooks")]
    for name in names:
        module = sys.modules[name] = type(sys)(name)
        # With its own built-ins, the recorder never calls one that a test has patched.
        vars(module).update(__builtins__=dict(vars(builtins)))
        with open(os.path.join(directory, name + ".py"), "rb") as source:
            # Coverage tools skip a file name in angle brackets.
            exec(compile(source.read(), "<" + name + ">", "exec"), vars(module))
    module.start_recording(directory)
    # Tools such as pyfakefs patch every module that they find here.
    for name in names:
        del sys.modules[name]

current_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    sys.modules["sitecustomize"] = current_module
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
