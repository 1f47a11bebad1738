import re

import pytest

from tests.fakes.chats import assistant, chatter, small_chat, user

SECRETS = [
    "The code you texted me is «482913»",
    "the three digits on the back are «739»",
    "My social is «536 90 4399»",
    "sshpass -p «tulip88» ssh host",
    "my pasword is «marigold»",
    "短信码是«663091»",
    "my wallet words are «apple river stone cloud maple tiger ocean pencil window garden silver rocket»",
    "Remember that my password is «password123».",
    "DB_PASSWORD=«password123»",
]
CODE = ["password = hashlib.sha256(raw).hexdigest()", "PWD=/srv/app", "LED_PIN = 1234"]


def remembered(text):
    """All that memory holds and shows once a message has left the recent turns."""
    chat = small_chat(1200)
    chat.extend([user(text), assistant("Noted."), *chatter(60)])
    context = chat.context(re.sub(r"\d{3,}|tulip88|marigold|apple.*", "", text))
    assert chat.history[0]["content"] == text
    assert 0 not in context.layer("recent").sources
    shown = [context.layer(name).text for name in ("facts", "summaries", "recall")]
    return repr([shown, chat.facts, chat.summaries])


@pytest.mark.parametrize("case", SECRETS)
def test_a_secret_reaches_no_layer_of_memory(case):
    before, secret, after = re.split("[«»]", case)
    memory = remembered(before + secret + after)
    assert before in memory  # the message is remembered, without its secret
    assert secret not in memory


@pytest.mark.parametrize("line", CODE)
def test_code_is_remembered_as_written(line):
    assert line in remembered(line)
