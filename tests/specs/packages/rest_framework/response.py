class Response:
    pass
