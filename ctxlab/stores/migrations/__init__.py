"""Brings a database to the current schema. Alembic loads only when there is something to migrate."""

from ctxlab.stores.migrations.upgrade import migrate, version_of

__all__ = ["migrate", "version_of"]
