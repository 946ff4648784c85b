class BaseForm:
    def clean(self, *args, **kwargs):
        return globals().get("result")
