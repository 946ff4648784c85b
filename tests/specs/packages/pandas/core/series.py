from pandas.core.generic import NDFrame


class Series(NDFrame):
    pass
