from django.forms.fields import IntegerField
from django.forms.forms import BaseForm
from django.forms.models import ModelForm
from django.forms.widgets import Widget
