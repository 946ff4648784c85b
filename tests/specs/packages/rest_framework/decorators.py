def api_view(*args, **kwargs):
    return lambda function: function
