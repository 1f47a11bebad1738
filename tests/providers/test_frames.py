"""A template that only copies its texts is not run again, and gives the same prompt."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.text.frames import only_copies
from ctxlab.text.tokens import load_tokenizer

SAID = st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant"]), "content": st.text(" \n\ue000a0<|>")})


@given(st.lists(SAID, min_size=1, max_size=5))
def test_a_framed_prompt_is_the_one_that_the_template_renders(messages):
    tokenizer = load_tokenizer()
    assert only_copies(tokenizer.backend.get_chat_template())
    real = tokenizer.backend.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert tokenizer.render(messages) == real


@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content | trim }}",
        "{% if m['content'] %}x{% endif %}",
        "{{ m.content.split('</think>')[-1] }}",
        "{% set text = m.content %}{{ text }}",
        "{% if m == messages[0] %}x{% endif %}",
        "{{ strftime_now('%Y') }}",
    ],
)
def test_a_template_that_could_depend_on_a_text_or_the_time_is_always_run(body):
    assert not only_copies("{% for m in messages %}" + body + "{% endfor %}")
