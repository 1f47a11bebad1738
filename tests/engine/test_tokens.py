import copy
import subprocess
import sys
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.errors import ModelError
from ctxlab.text.tokens import DEFAULT_TOKENIZER, load_tokenizer
from ctxlab.text.words import squeeze
from tests.fakes.chats import assistant, call, chatter, count_pieces, result, small_chat, user

TURN = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
END = "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
CHECK = "{% if (m.role == 'user') != (loop.index0 % 2 == 0) or m.role not in ('user', 'assistant') %}"
ALTERNATE = CHECK + "{{ raise_exception('roles must alternate') }}{% endif %}"
TEMPLATES = {
    "no system role, strict": "{% for m in messages %}" + ALTERNATE + TURN + END,
    "system, then strict": "{% set rest = messages[1:] if messages[0].role == 'system' else messages %}"
    "{% if messages[0].role == 'system' %}{{ messages[0].content }}{% endif %}{% for m in rest %}"
    + ALTERNATE
    + TURN
    + END,
    "drops system silently": "{% for m in messages if m.role != 'system' %}" + TURN + END,
    "renders tools": "{{ tools | tojson if tools }}{% for m in messages %}{{ m.tool_calls | tojson if m.tool_calls }}"
    + TURN
    + END,
}


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_prompt_renders_under_any_template(template):
    backend = copy.copy(load_tokenizer().backend)
    backend.chat_template = TEMPLATES[template]
    tools = [{"type": "function", "function": {"name": "lookup"}}] if template == "renders tools" else None
    chat = small_chat(700, system="SECRET RULE", chat={"tokenizer": backend, "tools": tools})
    for message in [assistant("Hi"), user("a"), user("b"), assistant("c"), assistant("d"), *chatter(30), user("Go")]:
        chat.add(message)
        context = chat.context()
        ids = backend.apply_chat_template(context.messages, tools=tools, add_generation_prompt=True)["input_ids"]
        assert context.tokens == len(ids) <= 700
        assert "SECRET RULE" in backend.decode(ids)
    chat.extend([call("a"), result("a", "FOUND")])
    assert "FOUND" in backend.apply_chat_template(chat.context().messages, tools=tools, tokenize=False)


@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content | trim }}",
        "{{ m['content'].strip() }}",
        "{{ m.content[:3] }}",
        "{% if m.content %}x{% endif %}{{ m.content }}",
        "{% if m.content == 'a' %}x{% endif %}{{ m.content }}",
        "{% if m == messages[0] %}x{% endif %}{{ m.content }}",
        "{% set text = m.content %}{{ text }}{% if text %}x{% endif %}",
        "{% for key in m %}{% if m[key] %}x{% endif %}{% endfor %}{{ m.content }}",
        "{{ m.content or 'x' }}",
        "{{ m.content }}{{ m }}",
        "{{ m.content }}{{ messages[0].content }}",
        "{% if loop.first %}{{ m.role ~ m.content }}{% else %}{{ m.role + ':' + m['content'] }}{% endif %}",
    ],
)
@given(st.lists(st.sampled_from(["a", "", " long text ", "\ue0000\ue000"]), min_size=1, max_size=4))
def test_a_prompt_is_rendered_as_its_template_would_whatever_that_does_with_the_text(body, texts):
    tokenizer, messages = templated(body), list(map(user, texts))
    assert tokenizer.render(messages) == tokenizer.backend.apply_chat_template(
        tokenizer.conform(messages), tokenize=False
    )


@cache
def templated(body):
    backend = copy.copy(load_tokenizer().backend)
    backend.chat_template = "{% for m in messages %}" + body + "|{% endfor %}"
    return load_tokenizer(backend)


PIECES = ["the room costs 12.5 pounds a night", "南山", ";", ".", "; ", ". ", " ", "  ", "\n", "\u3000", "'s", ")"]


@given(st.lists(st.sampled_from(PIECES), min_size=20, max_size=60).map("".join))
def test_a_text_counted_in_parts_has_the_tokens_of_the_whole(text):
    tokenizer = load_tokenizer()
    assert tokenizer.count(text) == len(tokenizer.backend.encode(text, add_special_tokens=False))


@given(st.text(st.characters(categories=["Z", "Cc"]) | st.sampled_from("a 南")))
def test_squeezing_leaves_single_spaces_between_words(text):
    assert squeeze(text) == " ".join(text.split())


def test_each_message_is_counted_once():
    counted = []
    chat = small_chat(chat={"tokenizer": lambda text: counted.append(text) or count_pieces(text)})
    chat.extend([user("A message of its own."), assistant("Yes.")])
    for message in chatter(5):
        chat.add(message)
        chat.context()
    assert counted.count("A message of its own.") == 1


def test_a_folder_and_a_bare_tokenizer_count_like_the_hub_name(tmp_path):
    named = load_tokenizer()
    named.backend.save_pretrained(tmp_path)
    assert load_tokenizer(tmp_path).count_prompt([user("你好")]) == named.count_prompt([user("你好")])
    assert load_tokenizer(named.backend.backend_tokenizer).count("你好 there") == named.count("你好 there")


def test_the_default_tokenizer_is_the_one_that_transformers_picks_and_loads_no_torch():
    from transformers import AutoTokenizer

    ours, theirs = load_tokenizer().backend, AutoTokenizer.from_pretrained(DEFAULT_TOKENIZER)
    assert ours.backend_tokenizer.to_str() == theirs.backend_tokenizer.to_str()
    assert ours.chat_template == theirs.chat_template
    script = "import sys, ctxlab; ctxlab.Chat().context('Hi'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_bad_tokenizer_is_named(tmp_path):
    for source in (tmp_path, 7):
        with pytest.raises(ModelError, match="tokenizer"):
            load_tokenizer(source)


def test_the_engine_loads_no_heavy_library():
    heavy = "{'torch', 'transformers', 'pandas', 'matplotlib', 'sqlalchemy'}"
    script = f"import sys, ctxlab; ctxlab.Chat(tokenizer=len).context('Hi'); print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
