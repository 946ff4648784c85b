def authenticate(request, user):
    request.user = user
