from django.http.request import HttpRequest, QueryDict
from django.http.response import HttpResponse, HttpResponseBase, JsonResponse
