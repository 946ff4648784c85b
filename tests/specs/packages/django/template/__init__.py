from django.template.base import Node


class Context:
    def __getitem__(self, *args, **kwargs):
        return globals().get("result")


class Library:
    def tag(self, *args, **kwargs):
        return lambda function: function

    inclusion_tag = tag
