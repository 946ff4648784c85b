from rest_framework.views import APIView


class ModelViewSet(APIView):
    def get_permissions(self, *args, **kwargs):
        return globals().get("result")

    def list(self, *args, **kwargs):
        return globals().get("result")

    def perform_create(self, *args, **kwargs):
        return globals().get("result")

    def perform_destroy(self, *args, **kwargs):
        return globals().get("result")
