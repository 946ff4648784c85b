from numpy._typing import ArrayLike, NDArray
