import os

import pytest

from ctxlab import Chat, Policy
from ctxlab.engine import store as store_module
from tests.fakes import postgres
from tests.fakes.chats import count_pieces
from tests.fakes.stores import Hashing


@pytest.fixture(scope="session")
def cluster():
    if not postgres.binaries():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's initdb is not installed")
    with postgres.running_cluster() as running:
        yield running


def _place(request):
    if request.param == "postgres":
        return request.getfixturevalue("cluster").new_database()
    return request.getfixturevalue("tmp_path") / "chat.db" if request.param == "sqlite" else None


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def anywhere(request):
    return _place(request)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return _place(request)


@pytest.fixture
def embedder(monkeypatch):
    monkeypatch.setattr(store_module, "load_embedder", lambda name: fake)
    return (fake := Hashing())


@pytest.fixture
def opened(embedder):
    """Opens small chats, and closes them after the test. Keywords are policy fields or else Chat's."""
    chats = []

    def open_chat(store=None, id="u1", **options):
        fields = {name: options.pop(name) for name in list(options) if name in Policy.model_fields}
        options = {"system": "Be brief.", "tokenizer": count_pieces, **options}
        chats.append(Chat(Policy(**{"window": 500, "reply": 0, **fields}), store=store, id=id, **options))
        return chats[-1]

    yield open_chat
    for chat in chats:
        chat.close(0)
