class HttpResponseBase:
    pass


class HttpResponse(HttpResponseBase):
    pass


class JsonResponse(HttpResponse):
    def __init__(self, data):
        pass
