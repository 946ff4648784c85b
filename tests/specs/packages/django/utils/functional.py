class Promise:
    pass
