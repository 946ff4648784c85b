def receiver(signal, **kwargs):
    return lambda function: function
