from django.views.generic.base import View


class FormView(View):
    def form_valid(self, *args, **kwargs):
        return globals().get("result")

    def get_context_data(self, *args, **kwargs):
        return globals().get("result")


class DetailView(View):
    def get_object(self, *args, **kwargs):
        return globals().get("result")

    def get_queryset(self, *args, **kwargs):
        return globals().get("result")
