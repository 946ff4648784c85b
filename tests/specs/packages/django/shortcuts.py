def render(request, template_name, context=None):
    return globals()["response"]


def get_object_or_404(*args, **kwargs):
    return globals().get("result")
