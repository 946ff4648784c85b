from pandas.core.frame import DataFrame
from pandas.core.series import Series
