"""The schema's revisions, for Alembic, and the code that applies them."""

from ctxlab.stores.migrations.upgrade import migrate, version_of

__all__ = ["migrate", "version_of"]
