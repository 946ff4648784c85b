class Signal:
    def connect(self, receiver, sender=None):
        pass


post_delete = post_migrate = post_save = Signal()
