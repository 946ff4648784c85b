class Query:
    def all(self, *args, **kwargs):
        return globals().get("result")

    def filter(self, *args, **kwargs):
        return globals().get("result")
