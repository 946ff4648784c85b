def shared_task(*args, **kwargs):
    return lambda function: function
