from django.db.models.base import Model
from django.db.models.fields import CharField, DateTimeField, Field, IntegerField
from django.db.models.fields.files import FileField
from django.db.models.fields.related import ForeignKey, ManyToManyField
from django.db.models.manager import Manager
from django.db.models.query import QuerySet
