"""The first schema. A new store is made from `schema.py` directly; later revisions start from this one."""

revision = "1"
down_revision = None
