"""Fails if the recorder runs the program's code, or changes what the program sees."""

import collections
import gc
import os
import sys
import weakref
from unittest import mock

calls = []


def create_logger(name, result):
    return lambda *arguments: calls.append(name) or result


class Meta(type):
    __hash__ = create_logger("metaclass __hash__", 0)
    __eq__ = create_logger("metaclass __eq__", False)
    __getattribute__ = lambda cls, name: calls.append(name) or type.__getattribute__(cls, name)


class Proxy(metaclass=Meta):
    __class__ = property(create_logger("__class__", int))
    __dict__ = property(create_logger("__dict__", {}))
    __getattr__ = create_logger("__getattr__", None)
    __bool__ = create_logger("__bool__", True)


class Items(list):
    __iter__ = __reversed__ = create_logger("__iter__", iter(()))
    __len__ = create_logger("__len__", 0)


class Key:
    __hash__ = create_logger("key __hash__", 0)


class Options:
    def __init__(self, size):
        values = vars()
        del values["self"]
        self.values = values


def accept(value):
    return value


def release(holder):
    reference = weakref.ref(holder)
    del holder
    return reference() is None


def create_instance():
    class Local:
        def run(self):
            self.size = 1

    instance = Local()
    instance.run()
    return weakref.ref(accept(instance)), weakref.ref(accept(Local))


def recurse(depth):
    return recurse(depth + 1)


def run_last(value):
    return value


ordered = collections.OrderedDict({Key(): 1})
calls.clear()
iterator = iter([1, 2])
for value in (Proxy(), Proxy, [Proxy()], Items(range(20)), ordered, ordered.items(), iterator):
    accept(value)
assert not calls, calls
assert list(iterator) == [1, 2]

references = create_instance()
gc.collect()
assert [reference() for reference in references] == [None, None]
if sys.version_info >= (3, 11):
    assert list(Options(1).values) == ["size"]
if sys.version_info >= (3, 12):
    assert release(Key())

with mock.patch("os.write") as write, mock.patch("builtins.frozenset") as patched_frozenset:
    accept([b""])
assert not write.called and not patched_frozenset.called
assert not [entry for entry in sys.path + list(sys.modules) if "_hintsmith" in entry]
assert os.environ["PYTHONPATH"].split(os.pathsep)[0] not in sys.path

try:
    recurse(0)
except RecursionError:
    gc.collect()
run_last(1.5)
