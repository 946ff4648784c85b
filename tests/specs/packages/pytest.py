def fixture(function: object) -> object:
    return function


class Config:
    pass


class Parser:
    def addoption(self, *args, **kwargs):
        return globals().get("result")
