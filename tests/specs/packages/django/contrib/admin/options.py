class ModelAdmin:
    def get_urls(self):
        return globals()["patterns"]
