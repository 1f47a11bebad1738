import pytest

from ctxlab import CtxlabError, Policy
from ctxlab.lab.cache import ResultCache
from ctxlab.stores import fingerprint


def test_a_cell_is_computed_once_and_is_private(tmp_path):
    calls = []
    for _ in range(2):
        store = ResultCache(tmp_path)
        assert store.cached(store.key(Policy()), lambda: calls.append(1) or (1, "二")) == [1, "二"]
    assert calls == [1]
    [file] = (tmp_path / "cells").iterdir()
    assert file.stat().st_mode & 0o077 == file.parent.stat().st_mode & 0o077 == 0


def test_a_damaged_cell_is_computed_again(tmp_path):
    store = ResultCache(tmp_path)
    store.put("key", [1, 2])
    (tmp_path / "cells" / "key.json").write_text('{"format": 1, "val')
    assert store.cached("key", lambda: 3) == store.get("key") == 3


def test_keys_follow_inputs_and_refuse_what_they_cannot_see():
    store = ResultCache(False)
    assert store.key(a=1, b=Policy()) == store.key(b=Policy(), a=1) != store.key(a=1, b=Policy(window=999))
    with pytest.raises(TypeError):
        store.key(lambda text: 1)


def test_a_digest_follows_the_modules_that_it_names(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path)
    (tmp_path / "text").mkdir()

    def after_writing(name, *modules):
        (tmp_path / name).write_text(name)
        return fingerprint.source_digest.__wrapped__(*modules)

    assert after_writing("chat.py") != after_writing("text/tokens.py")
    assert after_writing("text/tokens.py", "text.tokens") == after_writing("text/words.py", "text.tokens")
    assert after_writing("text/words.py", "text") != after_writing("text/weights.json", "text")


@pytest.mark.parametrize("moved", ["tokens", "text.token"])
def test_a_module_that_has_moved_is_an_error(moved):
    with pytest.raises(ValueError, match="has no module"):
        ResultCache(False, code=["text", moved])


def test_an_unusable_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CtxlabError, match="cannot use the cache"):
        ResultCache(tmp_path / "file").put("key", 1)
