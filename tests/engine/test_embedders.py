"""Embedders: their vectors, what they declare, and a chat that cannot have one."""

import json
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import ctxlab
from ctxlab.errors import ModelError
from ctxlab.layers.recall.semantic import SemanticIndex
from ctxlab.text import encoder
from ctxlab.text.embeddings import ENGLISH, MULTILINGUAL, Embedder, load_embedder
from tests.fakes.chats import chatter, small_chat, user


def states(name, text):
    from transformers import AutoModel, AutoTokenizer

    output = AutoModel.from_pretrained(name)(**AutoTokenizer.from_pretrained(name)(text, return_tensors="pt"))
    return output.last_hidden_state[0].detach().numpy()


def cosine(unit, other):
    return unit @ other / np.linalg.norm(other)


def declaring(folder, file, content):
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (folder / name).symlink_to(hf_hub_download(ENGLISH, name))
    Path(folder, file).parent.mkdir(exist_ok=True)
    Path(folder, file).write_text(json.dumps(content))
    return load_embedder(str(folder))


@pytest.mark.parametrize(("name", "text"), [(ENGLISH, "I moved to Leeds last week."), (MULTILINGUAL, "我住在南山区")])
def test_the_encoder_agrees_with_transformers(name, text):
    assert cosine(load_embedder().embed([text] + ["filler"] * 10)[0], states(name, text).mean(0)) > 0.98


def test_declared_cls_pooling_is_honoured(tmp_path):
    embedder = declaring(
        tmp_path, "1_Pooling/config.json", {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    )
    [vector], expected = embedder.embed(["A grey heron."]), states(ENGLISH, "A grey heron.")
    assert cosine(vector, expected[0]) > 0.98 > cosine(vector, expected.mean(0))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pooling is max_tokens"),
        ("config_sentence_transformers.json", {"prompts": {"query": "query: "}}, "needs a prefix"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "dense layer"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, file, content, cause):
    with pytest.raises(ModelError, match=cause):
        declaring(tmp_path, file, content).embed(["x"])


def test_a_cached_embedder_asks_the_hub_nothing(monkeypatch):
    expected = load_embedder().embed(["heron"])[0]
    monkeypatch.setattr(encoder, "hf_hub_download", None)
    assert cosine(expected, encoder.Encoder(ENGLISH, mean_pooled=True).pooled("heron")) > 0.999


def test_a_chat_goes_on_by_words_without_its_embedder_and_says_so(tmp_path):
    chat = small_chat(embedder=str(tmp_path))
    chat.extend([user("The heron nests by the weir."), *chatter(60)])
    context = chat.context("Where did the heron nest?")
    assert "by the weir" in context.layer("recall").text
    assert "recall went by words alone: cannot load the embedder" in context.explain()


def test_one_word_of_chinese_fetches_no_second_model():
    class Spy(Embedder):
        def embed(self, texts, space=None):
            spaces.add(space)
            return np.ones((len(texts), 4), np.float32)

    spaces, index = set(), SemanticIndex(Spy("auto"))
    for place, message in enumerate([*chatter(5), user("谢谢")]):
        index.add(place, message["content"])
    index.scores("谢谢", 11)
    assert spaces == {ENGLISH}
    index.add(11, "我们换成中文聊吧。" * 10)
    index.scores("好", 12)
    assert spaces == {ENGLISH, MULTILINGUAL}


def test_an_experiment_stops_without_its_embedder(tmp_path):
    with pytest.raises(ModelError, match="cannot load the embedder"):
        ctxlab.compare("dev", [ctxlab.Policy(embedder=str(tmp_path))], model=None, window=1024, part=1, cache=False)
