from pathlib import Path

from shop.cart import Cart


def check_out(cart: Cart, directory: Path) -> None:
    cart.save_receipt(directory / "receipt.txt")
    cart.products.clear()
