class CommandParser:
    def add_argument(self, *args, **kwargs):
        pass


class BaseCommand:
    def add_arguments(self, parser):
        pass

    def handle(self, *args, **options):
        pass
