"""Kills, full disks, lost connections, and files that are not stores."""

import resource
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from ctxlab import Chat, stores
from ctxlab.errors import StoreError
from ctxlab.stores import schema
from ctxlab.stores.connect import connected
from ctxlab.stores.migrations import upgrade
from tests.fakes.chats import chatter, count_pieces, user, whole
from tests.fakes.stores import Quoting, process, seen, sql, story, tables

FIXTURE = Path(__file__).parents[1] / "fixtures" / "stores" / "v1.db"


def test_an_acknowledged_message_survives_a_kill(opened, database):
    code = """
chat = small_chat(400, chat={"store": sys.argv[1], "id": "u1"})
for number in range(10**6):
    chat.add(user(f"This is message {number} of many."))
    print(number)
"""
    with process(code, database) as child:
        acknowledged = [child.stdout.readline() for _ in range(80)]
        child.kill()
        acknowledged += child.stdout.readlines()
    history = opened(database).history
    assert len(history) - len(acknowledged) in (0, 1)
    assert history == [user(f"This is message {number} of many.") for number in range(len(history))]


def test_a_full_disk(opened, tmp_path):
    (chat := opened(tmp_path / "chat.db")).extend(story())
    before, limits = seen(chat), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "chat.db-wal").stat().st_size + 20_000, limits[1]))
    try:
        with pytest.raises(StoreError, match=r"cannot write to .*chat\.db: .*disk"):
            chat.extend([user("My budget is $9."), user("Hello", attachment="x" * 10**6)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert seen(chat) == seen(opened(tmp_path / "chat.db")) == before
    chat.add(user("There is room again."))


def sabotage(place, table):
    """Fail in mid-transaction: PostgreSQL drops the connection. Returns the statement that undoes this."""
    if "://" not in str(place):
        sql(place, f"CREATE TRIGGER fail BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'no'); END")
        return "DROP TRIGGER fail"
    body = "BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END"
    sql(place, f"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
    sql(place, f"CREATE TRIGGER fail BEFORE INSERT ON {table} EXECUTE FUNCTION fail()")
    return "DROP FUNCTION fail CASCADE"


def test_a_write_that_fails_midway_changes_nothing(opened, database):
    (chat := opened(database)).extend(story())
    before, rows, undo = seen(chat), tables(database), sabotage(database, "ctxlab_facts")
    changes = [
        lambda: chat.extend([user("Hello"), user("My budget is $9.")]),
        lambda: chat.correct("budget", "$9"),
        lambda: chat.forget("chess"),
    ]
    for change in changes:
        with pytest.raises(StoreError, match=r"^cannot write to [^\n]+$"):
            change()
        assert (seen(chat), tables(database)) == (before, rows)
    sql(database, undo)
    for change in changes:
        change()
    assert seen(chat) == seen(opened(database))


def test_a_compaction_that_cannot_be_stored_is_tried_again(opened, database, caplog):
    chat = opened(database)
    undo = sabotage(database, "ctxlab_compactions")
    chat.extend(story())
    assert "compaction has to wait" in caplog.text
    assert (chat.history, chat.summaries) == (story(), [])
    assert chat.context().tokens <= 500
    sql(database, undo)
    chat.add(user("Hello"))
    assert chat.summaries
    assert seen(chat) == seen(opened(database))


def test_the_server_goes_down_and_comes_back(opened, cluster):
    (chat := opened(url := cluster.new_database().replace("ctxlab@", "ctxlab:hunter2@"))).add(user("One"))
    cluster.stop()
    try:
        for use in (lambda: chat.add(user("Lost")), chat.context, lambda: opened(url)):
            with pytest.raises(StoreError, match=r"^cannot [^\n]+$") as error:
                use()
            assert "hunter2" not in str(error.value)
        assert chat.history == [user("One")]
    finally:
        cluster.start()
    chat.add(user("Two"))
    assert opened(url).history == [user("One"), user("Two")]


@pytest.mark.parametrize("content", [b"x", b"role,text\n" * 500, "CREATE TABLE notes (text)"])
def test_another_kind_of_file_is_refused_untouched(opened, tmp_path, content):
    path = tmp_path / "mine.db"
    path.write_bytes(content) if isinstance(content, bytes) else sql(path, content)
    before = path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns
    with pytest.raises(StoreError, match=r"mine\.db.* not a"):
        opened(path)
    assert (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_newer_store_is_refused_untouched(opened, database):
    with opened(database) as chat:
        chat.add(user("Hello"))
    sql(database, "UPDATE ctxlab_version SET version_num = '99'")
    look = database.read_bytes if isinstance(database, Path) else lambda: tables(database)
    before = look()
    with pytest.raises(StoreError, match="newer ctxlab"):
        opened(database)
    assert look() == before


def test_a_damaged_row_is_named(opened, database):
    opened(database).extend(story())
    sql(database, "DELETE FROM ctxlab_messages WHERE position = 3")
    with pytest.raises(StoreError, match=r"'u1' .* is damaged"):
        opened(database)


@pytest.mark.parametrize(
    "damage", ["ledger = '{'", "ledger = replace(ledger, 'Birch', 'Larch')", "passages = 'x'", "size = 99999"]
)
def test_a_damaged_snapshot_is_made_again(opened, database, caplog, damage):
    with opened(database, window=2000) as chat:
        chat.extend(story(200))
    sql(database, f"UPDATE ctxlab_snapshots SET {damage}")
    for _ in range(2):
        assert seen(opened(database, window=2000)) == seen(chat)
    assert caplog.text.count("snapshot is damaged") == 1
    assert sql(database, "SELECT size FROM ctxlab_snapshots") == [(len(story(200)),)]


@pytest.mark.parametrize("damage", ["digests = ''", "vectors = 'x'", "vectors = digests"])
def test_damaged_vectors_are_made_again(opened, database, damage):
    with opened(database) as chat:
        chat.extend(story())
        before = seen(chat)
    sql(database, f"UPDATE ctxlab_vectors SET {damage}")
    again = opened(database)
    assert seen(again) == before
    again.rewind(4)
    again.forget("Alder")


def test_postgres_may_hold_other_tables(opened, cluster):
    sql(url := cluster.new_database(), "CREATE TABLE messages (text text)", "CREATE TABLE alembic_version (x text)")
    opened(url.replace("postgresql:", "postgres:")).add(user("Hello"))
    assert stores.chats(url) == {"u1": 1}


@pytest.mark.parametrize(
    ("store", "id", "cause"),
    [
        ("chat.db", None, "name this one"),
        ("chat.db", "", "printable"),
        ("chat.db", "x" * 201, "200"),
        ("chat.db", ["u1"], "UUID"),
        ("", "u1", "path of a SQLite file"),
        (5, "u1", "path of a SQLite file"),
        ("mysql:///chats", "u1", "not mysql"),
        ("postgresql://:no-port", "u1", "not of the form"),
        ("absent/chat.db", "u1", "No such file"),
        (".", "u1", "not a database file"),
    ],
)
def test_a_bad_store_or_id(opened, tmp_path, monkeypatch, store, id, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match=cause):
        opened(store, id)
    assert not list(tmp_path.iterdir())


def test_listing_creates_nothing(tmp_path):
    with pytest.raises(StoreError, match="No such file"):
        stores.chats(tmp_path / "typo.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("existing", [False, True])
def test_only_the_owner_can_read_the_files(opened, tmp_path, existing):
    path = tmp_path / "a b?c%20 张.db"
    if existing:
        path.touch(0o644)
    with opened(path, summarizer=(summarizer := Quoting(held=True)), debounce=0) as chat:
        chat.extend(story())
        assert summarizer.called.wait(20)
        assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()] == [0o600] * 4
        summarizer.gate.set()
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_was_removed_and_made_again_is_the_one_written_to(opened, tmp_path):
    opened(path := tmp_path / "chat.db").add(user("Old"))
    path.unlink()
    with opened(path) as chat:
        chat.add(user("New"))
    assert opened(path).history == [user("New")]


def test_handles_that_open_a_new_store_at_once_get_one_chat(opened, database):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: opened(database).add(user(f"Hello {number}")), range(4)))
    assert stores.chats(database) == {"u1": 4}


def test_the_first_stored_chat_still_opens(tmp_path, embedder):
    with Chat(store=shutil.copy(FIXTURE, tmp_path), id="fixture", tokenizer=count_pieces) as chat:
        assert (chat.policy.window, chat.system) == (500, "Be brief.")
        assert chat.history[:3] == [user("I work at Alder."), {"role": "assistant", "content": "Noted."}, story()[2]]
        assert len(chat.history) == 69
        assert {"Birch", "$4,000"} <= {card.value for card in chat.facts}
        assert "they said" in repr(chat.summaries)
        assert "Tr0ub4dor" not in whole(chat.context("What is my password?"))
        chat.extend(chatter(20))
    with connected(tmp_path / FIXTURE.name, create=False) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "none"})
        assert compare_metadata(context, schema.metadata) == []  # the migrations lead to today's schema
    assert ScriptDirectory(str(upgrade.SCRIPTS)).get_current_head() == schema.VERSION


def test_a_migration_runs_wholly_or_not_at_all(opened, database, tmp_path, monkeypatch):
    opened(database).add(user("Hello"))
    scripts, later = shutil.copytree(upgrade.SCRIPTS, tmp_path / "scripts"), str(int(schema.VERSION) + 1)
    script = f"""
from alembic import op
revision, down_revision = {later!r}, {schema.VERSION!r}
def upgrade():
    op.execute("ALTER TABLE ctxlab_chats ADD COLUMN title TEXT")
"""
    monkeypatch.setattr(upgrade, "SCRIPTS", scripts)
    monkeypatch.setattr(schema, "VERSION", later)
    (scripts / "versions" / "later.py").write_text(script + "    op.execute('NONSENSE')")
    before = tables(database)
    with pytest.raises(StoreError):
        opened(database)
    assert tables(database) == before
    (scripts / "versions" / "later.py").write_text(script)
    assert opened(database).history == [user("Hello")]
    assert sql(database, "SELECT title, version_num FROM ctxlab_chats, ctxlab_version") == [(None, later)]
