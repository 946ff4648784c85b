class QuerySet:
    def filter(self, *args, **kwargs):
        return globals().get("result")

    def order_by(self, *args, **kwargs):
        return globals().get("result")

    @classmethod
    def as_manager(cls):
        return globals().get("result")
