class Flask:
    def __init__(self, name: str) -> None:
        pass

    def route(self, rule: str) -> object:
        return lambda function: function

    def after_request(self, function):
        return function

    context_processor = teardown_request = url_defaults = after_request

    def errorhandler(self, error):
        return lambda function: function


class Response:
    status_code = 200
