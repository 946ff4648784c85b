def now(*args, **kwargs):
    return globals().get("result")
