class BasePermission:
    def has_permission(self, *args, **kwargs):
        return globals().get("result")
