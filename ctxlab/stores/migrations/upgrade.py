"""Brings a database to the current schema. Alembic loads only when there is something to migrate."""

from pathlib import Path

from sqlalchemy import Connection, insert, select

from ctxlab.errors import StoreError
from ctxlab.stores import schema

SCRIPTS = Path(__file__).parent


def version_of(connection: Connection, tables: list[str], name: str) -> str | None:
    """The schema version, or None if there are no `tables` yet."""
    if not tables:
        return None
    found = connection.scalar(select(schema.version)) if schema.version.name in tables else None
    if not (isinstance(found, str) and found.isdecimal()):
        raise StoreError(f"{name} is not a ctxlab store: it holds other tables, such as {min(tables)!r}")
    if int(found) > int(schema.VERSION):
        raise StoreError(f"{name} is from a newer ctxlab (schema {found}, and this one reads {schema.VERSION})")
    return found


def migrate(connection: Connection, version: str | None) -> None:
    """Runs in the caller's transaction, so a store is migrated wholly or not at all."""
    if version is None:
        schema.metadata.create_all(connection)
        connection.execute(insert(schema.version).values(version_num=schema.VERSION))
    elif version != schema.VERSION:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
        command.upgrade(config, schema.VERSION)
