from dataclasses import dataclass


@dataclass
class Product:
    name: str
    cents: int
