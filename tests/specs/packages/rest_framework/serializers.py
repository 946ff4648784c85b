class BaseSerializer:
    pass


class Serializer(BaseSerializer):
    def create(self, *args, **kwargs):
        return globals().get("result")

    def validate(self, *args, **kwargs):
        return globals().get("result")
