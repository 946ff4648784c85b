class Session:
    def commit(self, *args, **kwargs):
        return globals().get("result")

    def query(self, *args, **kwargs):
        return globals().get("result")
