import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.text.blocks import blocks

PIECES = [
    "\n",
    "\r\n",
    "\r",
    "```",
    "- ",
    "1. ",
    "> ",
    "# ",
    "    ",
    "| a | b |\n|-|-|\n",
    "word",
    "住",
    "<think>",
    "</think>",
    "\0",
    '{"a": [1]}',
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_blocks_cover_the_text(text):
    assert "".join(text[block.start : block.end] for block in blocks(text)) == text


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("See `a_b[0]` at https://example.com/a/b/c_d.", ["prose"]),
        ('{"id": "a_1", "seats": [1, 2]}', ["data"]),
        ("<think>Perhaps 95.</think>It costs 12.", ["reasoning", "prose"]),
        (
            "# Plan\n\n1. Install\n   - first\n   ```sh\n   ls\n   ```\n   Then wait.\n2. Run",
            ["heading", "item", "code", "item", "item"],
        ),
        (
            "She wrote:\r\n> I live in Rome.\r\n> Come!\r\n\r\n| a | b |\r\n|-|-|\r\n| 1 | 2 |",
            ["prose", "quote", "table"],
        ),
    ],
)
def test_kinds(text, kinds):
    assert [block.kind for block in blocks(text)] == kinds
