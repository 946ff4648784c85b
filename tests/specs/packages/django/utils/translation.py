def gettext_lazy(*args, **kwargs):
    return globals().get("result")
