class Widget:
    def build_attrs(self, *args, **kwargs):
        return globals().get("result")
