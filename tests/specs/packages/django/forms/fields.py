class IntegerField:
    def __init__(self, *args, **kwargs):
        pass
