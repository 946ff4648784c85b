class Manager:
    def get_queryset(self, *args, **kwargs):
        return globals().get("result")
