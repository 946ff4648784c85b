from sqlalchemy.orm.base import Mapped
from sqlalchemy.orm.query import Query
from sqlalchemy.orm.session import Session
