import collections
from unittest import mock

from shop.library import *

for value in (None, len, Shelf, (1, "a"), (0,) * 9, {"secret-key": [b""]}, collections.deque([1.0]), set(), [0] * 99 + [None], mock.Mock(), [mock.Mock()]):
    accept(value)
collect([1], "a", 2, flag=True)
parse("1")
try:
    parse(None)
except TypeError:
    pass
for index in range(600):
    is_missing(None if index == 500 else index)
list(count(2))
next(pause(1))
try:
    next(fail_early(1))
except ValueError:
    pass

async def main():
    await fetch(1)
    return [size async for size in stream(b"")]

coroutine = main()
try:
    while True:
        coroutine.send(None)
except StopIteration:
    pass
shelf = Shelf({"colour": "red", "pass" + "word": 1})
shelf.add("book")
shelf.size = 1.5
shelf.size
Point(1)
REGISTRY["a"] = shelf
list(repeat_none())
