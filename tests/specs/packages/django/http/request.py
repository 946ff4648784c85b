class HttpRequest:
    method = "GET"
    GET = globals().get("query")


class QueryDict:
    pass
