class Field:
    def __init__(self, *args, **kwargs):
        pass


class CharField(Field):
    pass


class DateTimeField(Field):
    pass


class IntegerField(Field):
    pass
