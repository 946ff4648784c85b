class Node:
    def render(self, *args, **kwargs):
        return globals().get("result")


class Parser:
    pass


class Token:
    pass
