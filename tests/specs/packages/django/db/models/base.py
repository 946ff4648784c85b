class ModelBase(type):
    pass


class Model(metaclass=ModelBase):
    def save(self, *args, **kwargs):
        return globals().get("result")

    def delete(self, *args, **kwargs):
        return globals().get("result")
