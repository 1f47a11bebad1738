import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab import Policy
from ctxlab.errors import CtxlabError, PolicyError, require
from ctxlab.policy import LAYERS, PRESETS


@pytest.mark.parametrize("name", PRESETS)
def test_a_policy_survives_a_file_and_a_pickle(name, tmp_path):
    policy = Policy.preset(name, window=2000)
    policy.save(tmp_path / "p.toml")
    assert Policy.load(tmp_path / "p.toml") == policy == pickle.loads(pickle.dumps(policy))


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    (tmp_path / "p.toml").write_bytes(b"\xef\xbb\xbfWindow = 1024\r\n\r\nreply = 0\r\n")
    assert Policy.load(tmp_path / "p.toml") == Policy(window=1024, reply=0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"windw = 5", "did you mean 'window'"),
        (b"window = -5", "greater than 0"),
        (b"window = true", "window"),
        (b"window 5", "line 1"),
        (b"format = 2", "format 2"),
        (b"", "no policy field"),
        ("window = 512".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_gets_one_line(content, cause, tmp_path):
    (tmp_path / "p.toml").write_bytes(content)
    with pytest.raises(PolicyError, match=f"p.toml: .*{cause}"):
        Policy.load(tmp_path / "p.toml")


def test_impossible_policies_say_why():
    with pytest.raises(PolicyError, match=r"shares add up to 1\.\d+"):
        Policy(facts_share=0.9)
    with pytest.raises(PolicyError, match="no room"):
        Policy(window=200)
    with pytest.raises(PolicyError, match="immutable"):
        Policy().window = 5
    with pytest.raises(PolicyError, match="did you mean 'service'"):
        Policy.preset("servise")


@given(st.sampled_from(LAYERS), st.floats(0, 0.99))
def test_the_other_shares_keep_their_proportions(layer, share):
    before = Policy.preset("service")
    after = before.with_shares(**{layer: share})
    scale = (1 - share) / (1 - before.shares[layer])
    assert after.shares == pytest.approx({**{k: v * scale for k, v in before.shares.items()}, layer: share}, abs=1e-5)


def test_a_missing_extra_gives_the_install_command():
    with pytest.raises(CtxlabError, match=r"\[models\] extra: pip install .*--model none"):
        require("a_module_that_is_absent", "models")
