"""What `rewind` needs: every version of the memory, and the dialogue after each message. Caches get checksums.

The new columns start blank. Each chat's stamp is cleared, so it is derived again, and they are filled, when it opens.
"""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _column(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def upgrade() -> None:
    op.execute("UPDATE ctxlab_chats SET stamp = ''")
    op.add_column("ctxlab_readings", _column("dialogue", Text, server_default=""))
    op.add_column("ctxlab_compactions", _column("at", Integer, server_default="0"))
    op.add_column("ctxlab_vectors", _column("checksum", BigInteger, server_default="0"))
    op.drop_table("ctxlab_dialogues")

    op.rename_table("ctxlab_summaries", "ctxlab_summaries_v1")
    keys = _key("chat", BigInteger), _key("revision", Integer), _key("number", Integer)
    op.create_table("ctxlab_summaries", *keys, _column("at", Integer), _column("memory", Text))
    op.execute("INSERT INTO ctxlab_summaries SELECT chat, revision, 0, 0, memory FROM ctxlab_summaries_v1")
    op.drop_table("ctxlab_summaries_v1")

    op.drop_table("ctxlab_snapshots")
    op.create_table(
        "ctxlab_snapshots",
        _key("chat", BigInteger),
        *(_column(name, Integer) for name in ("size", "ledger_messages", "ledger_statements")),
        _column("checksum", BigInteger),
        _column("ledger", Text),
        Column("passages", LargeBinary),
    )
