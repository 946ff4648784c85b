from shop.catalog import Product


class Cart:
    def __init__(self) -> None:
        self.products: list[Product] = []

    def add(self, product: Product) -> None:
        self.products.append(product)

    def total(self):
        return sum(item.cents for item in self.products)

    def save_receipt(self, path):
        lines = [f"{item.name}: {format_price(item.cents)}" for item in self.products]
        path.write_text("\n".join(lines))


def format_price(cents, currency="EUR"):
    return f"{cents / 100:.2f} {currency}"
