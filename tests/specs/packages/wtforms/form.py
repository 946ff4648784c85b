class Form:
    pass


class StringField:
    data = ""
