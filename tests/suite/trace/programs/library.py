LIMIT = 3
REGISTRY = {}


def accept(value):
    return value


def collect(first, *rest, key=None, **options):
    first.append(None)


def parse(text):
    return int(text)


def is_missing(value):
    return value is None


def count(limit):
    yield from range(limit)
    yield "end"


def pause(value):
    yield value


def fail_early(value):
    raise ValueError
    yield


async def fetch(size):
    await Suspend()
    return [size / 2]


async def stream(size):
    await Suspend()
    yield size


class Suspend:
    def __await__(self):
        yield "request"


class Base:
    kind = "base"

    def __init__(self):
        self.items = []
        self.__size = 0

    def add(self, __item):
        self.items.append(__item)

    @property
    def size(self):
        return self.__size

    @size.setter
    def size(self, size):
        self.__size = size


class Shelf(Base):
    def __init__(self, row):
        super().__init__()
        self.label = None
        vars(self).update(row)


class Point:
    __slots__ = ("x", "y")

    def __init__(self, x):
        self.x = x


setattr(Base, "dynamic", 1.5)


def repeat_none():
    for item in (None, None):
        yield item
