class View:
    @classmethod
    def as_view(cls):
        return cls
