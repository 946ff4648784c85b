class Task:
    def retry(self, *args, **kwargs):
        return globals().get("result")

    def on_success(self, *args, **kwargs):
        return globals().get("result")
