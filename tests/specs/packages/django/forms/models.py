from django.forms.forms import BaseForm


class BaseModelForm(BaseForm):
    def save(self, *args, **kwargs):
        return globals().get("result")


class ModelForm(BaseModelForm):
    pass
