from django.contrib.admin.options import ModelAdmin


def register(*models):
    return lambda admin: admin
