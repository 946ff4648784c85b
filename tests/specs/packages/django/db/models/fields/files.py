from django.db.models.fields import Field


class FieldFile:
    pass


class FileField(Field):
    pass
