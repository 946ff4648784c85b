class Apps:
    def get_model(self, *args, **kwargs):
        return globals().get("result")
