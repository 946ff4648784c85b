class URLPattern:
    pass


def include(*args, **kwargs):
    return globals().get("result")


def path(*args, **kwargs):
    return globals().get("result")


def re_path(*args, **kwargs):
    return globals().get("result")
