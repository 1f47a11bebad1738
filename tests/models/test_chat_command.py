import io

import pytest

from ctxlab.cli import main
from tests.fakes.models import SMALL, serving


@pytest.fixture
def talk(monkeypatch, capsys):
    def talk(typed, *options):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return main(["chat", *options]), *capsys.readouterr()

    return talk


def test_a_real_model_answers_and_the_commands_show_the_memory(talk):
    typed = "What is the capital of France?\nI work at Birch.\n\n/facts\n/state\n/budget\n/help\n/quit\nunread\n"
    code, out, _ = talk(typed, "--model", f"{SMALL}@fp32", "--reply", "12", "--window", "1012")
    assert code == 0
    for shown in ("Paris", "Birch", "[message 2]", "RESPONDING", "of 1000 tokens", "/forget"):
        assert shown in out


def test_a_stored_chat_resumes_and_forgets(talk, tmp_path):
    with serving(lambda request, _: request.say("Noted.")) as (url, requests):
        options = ("--model", f"m@{url}", "--store", str(tmp_path / "chat.db"))
        talk("I work at Birch.\n", *options)
        _, out, _ = talk("Where?\n/forget Birch\nWhere?\n", *options)
    assert "2 earlier messages" in out
    assert ["Birch" in str(request.body) for request in requests] == [True, True, False]


def test_undo_and_the_options_of_a_served_model(talk):
    with serving(lambda request, _: request.say("Noted.")) as (url, requests):
        talk("I like Birch.\n/undo\nHello\n", "--model", f"m@{url}", "--request-options", '{"seed": 7}')
    assert ["Birch" in str(request.body) for request in requests] == [True, False]
    assert requests[0].body["seed"] == 7


def test_a_reply_cannot_steer_the_terminal(talk):
    with serving(lambda request, _: request.say("\x1b[2Jgone")) as (url, _):
        _, out, _ = talk("/etc/hosts is empty\n", "--model", f"m@{url}")
    assert "gone" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("typed", "options", "says"),
    [
        ("/fatcs\n", (), "did you mean '/facts'"),
        ("", ("--window", "9000"), "8,192"),
        ("", ("--model-window", "9000"), "NAME@URL"),
        ("", ("--request-options", "seed=1"), "JSON object"),
        ("", ("--policy", "servise"), "did you mean 'service'"),
    ],
)
def test_mistakes_end_in_one_line(talk, typed, options, says):
    code, _, err = talk(typed, "--model", f"{SMALL}@fp32", *options)
    assert code == 2
    assert says in err.splitlines()[-1]
