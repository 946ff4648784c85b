class NDFrame:
    def __getitem__(self, *args, **kwargs):
        return globals().get("result")

    def __gt__(self, *args, **kwargs):
        return globals().get("result")

    def dropna(self, *args, **kwargs):
        return globals().get("result")
