class BaseDatabaseSchemaEditor:
    pass
