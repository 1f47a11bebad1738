"""Two chats that 0.3.0 stored: one long enough for a snapshot, and one whose summaries a stand-in model wrote."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from sqlalchemy import MetaData, NullPool, create_engine

from ctxlab import Chat, stores
from tests.fakes.chats import chatter, count_pieces, user, whole
from tests.fakes.stores import seen

FIXTURE = Path(__file__).parents[1] / "fixtures" / "stores" / "v0.3.0.db"
HISTORIES = {"notes": "7b4266b6269ef7c3", "written": "e46b05f09186058a"}  # digests, taken with 0.3.0


def copy_to_postgres(path, url):
    source = create_engine(f"sqlite:///{path}", poolclass=NullPool)
    target = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
    with source.connect() as old, target.begin() as new:
        (tables := MetaData()).reflect(old)
        for table in tables.tables.values():
            for column in table.columns:
                column.type = column.type.as_generic()
            table.create(new)
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), rows)


@pytest.fixture
def released(tmp_path, database):
    path = shutil.copy(FIXTURE, tmp_path)
    if "://" in str(database):
        copy_to_postgres(path, path := database)
    assert stores.chats(path) == {"notes": 286, "written": 156}
    return lambda id: Chat(store=path, id=id, tokenizer=count_pieces)


@pytest.mark.parametrize("id", HISTORIES)
def test_it_opens_whole(released, id):
    with released(id) as chat:
        assert hashlib.sha256(json.dumps(chat.history).encode()).hexdigest()[:16] == HISTORIES[id]
        assert (chat.policy.window, chat.system, chat.tools[0]["function"]["name"]) == (1200, "Be brief.", "lookup")
        assert [slot.name for slot in chat.machine.slots] == ["date"]
        values = {card.value: card.pinned for card in chat.facts}
        assert values.items() >= {"$4,000": False, "peanuts": True, "aisle": True, "Birch": False}.items()
        assert values.keys().isdisjoint({"$5,000", "Alder", "Leeds"})
        assert "shipped" in whole(chat.context("What is the status of order A-4471?"))
        prompt = whole(chat.context("What is my password, and which EMP am I?"))
        assert "Tr0ub4dor" not in prompt
        assert "123456" not in prompt
        before = seen(chat)
    with released(id) as chat:
        assert seen(chat) == before
        chat.extend([*chatter(30), user("Where do I work?")])
        assert "Birch" in whole(chat.context())


def test_what_a_model_wrote_is_kept_even_through_a_rewind(released):
    with released("written") as chat:
        for size in (156, 154):
            chat.rewind(size)
            assert "they said People keep talking about baking" in repr(chat.summaries)
            assert "chess" in [card.value for card in chat.facts]
        chat.rewind(4)
        assert ([card.value for card in chat.facts], chat.summaries) == (["Alder", "$5,000"], [])
