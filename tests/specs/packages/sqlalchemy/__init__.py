from sqlalchemy.sql.schema import Column

Integer = String = object()
