class Column:
    def __init__(self, *args, **kwargs):
        pass
