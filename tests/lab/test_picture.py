import pytest

import ctxlab
from ctxlab import CtxlabError, Policy
from ctxlab.lab.data import load
from ctxlab.lab.results.reasons import place_of, reason_for
from ctxlab.lab.timeline import Timeline, frames, picture
from tests.fakes.browser import browser, opened  # noqa: F401
from tests.fakes.results import HOSTILE

POLICY = Policy(window=1500, reply=0, embedder="none")
POLICIES = {"searching": POLICY, "forgetful": POLICY.replace(recall=False)}
SAMPLE = load("dev")[0]
MESSAGES, QUESTION = SAMPLE.messages[:60], SAMPLE.questions[0].text


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture(scope="module")
def drawn():
    return picture(MESSAGES, POLICIES, question=QUESTION, tokenizer=len)


@pytest.fixture
def shown(browser, tmp_path):  # noqa: F811
    def show(result, width=1200, include_text=True, **options):
        path = ctxlab.report(result, out=tmp_path / "picture.html", include_text=include_text)
        page, events = opened(browser, path, width, **options)
        assert events == [path.as_uri()]
        return page

    return show


def places(panel):
    return panel.locator(".strip span").evaluate_all("cells => cells.map(cell => cell.dataset.place)")


def expected(policy, size):
    """Each message's place, from the layers of a chat that stops there."""
    chat = ctxlab.Chat(policy.replace(background=False), tokenizer=len)
    for message in [*MESSAGES, user(QUESTION)][:size]:
        chat.add(message)
    context, layers = chat.context(), {"recent": "raw", "recall": "recalled", "facts": "card", "summaries": "summary"}
    return [
        next((place for name, place in layers.items() if index in context.layer(name).sources), "out")
        for index in range(size)
    ]


def test_each_side_shows_its_own_chat_at_the_slider_s_turn(shown, drawn):
    page = shown(drawn)
    panels = page.locator(".panel").all()
    for turn in (31, 21):
        page.get_by_label("turn", exact=True).fill(str(turn - 1))
        for panel, policy in zip(panels, POLICIES.values(), strict=True):
            truth = expected(policy, 2 * turn - 1)
            assert places(panel) == truth + [""] * (61 - len(truth))
            assert panel.locator("[data-total=out]").inner_text() == str(truth.count("out"))
    assert {"raw", "recalled", "card", "out"} <= set(expected(POLICY, 61))


def test_a_click_gives_the_text_and_reasons_and_stays_open_under_the_slider(shown, drawn):
    page, index = shown(drawn), expected(POLICY, 61).index("recalled")
    page.locator(".strip span").nth(index).click()
    left, right = page.locator(".reason").all_inner_texts()
    assert "the search brought it back" in left
    assert "never searches" in right
    page.get_by_label("turn", exact=True).fill(str((index + 1) // 2))
    assert page.locator(".opened pre").inner_text() == MESSAGES[index]["content"]
    assert "sent word for word" in page.locator(".reason").first.inner_text()
    page.locator(".strip").first.press("ArrowRight")
    assert page.locator(".opened pre").inner_text() == MESSAGES[index + 1]["content"]


def test_on_a_phone_a_clicked_text_shows_under_the_first_strip(shown, drawn):
    page = shown(drawn, width=375)
    page.locator(".strip span").nth(2).click()
    assert page.locator(".beginning:visible").all_inner_texts() == [MESSAGES[2]["content"]]


def test_a_card_is_quoted(shown):
    page = shown(picture([user("I live in Leeds."), *MESSAGES[1:]], POLICIES["forgetful"], tokenizer=len))
    page.locator(".strip span").first.click()
    assert "Leeds" in page.locator(".reason q").inner_text()


def test_the_picture_follows_a_grid_s_controls(shown):
    page = shown(picture(MESSAGES, POLICY, grid={"compact_at": [0.4, 0.95], "recall": [True, False]}, tokenizer=len))
    panel = page.locator(".panel").first
    panel.get_by_label("compact_at").fill("1")
    panel.get_by_label("recall", exact=True).select_option("false")
    assert places(panel) == expected(POLICY.replace(compact_at=0.95, recall=False), 59)
    panel.get_by_label("compact_at").fill("0")
    assert places(panel) == expected(POLICY.replace(compact_at=0.4, recall=False), 59)


def test_text_stays_text_and_secrets_are_gone_even_if_the_policy_keeps_them(shown):
    texts = [*HOSTILE[:5], "'></div>`${x}` <!--", "Try hunter2hunter2 first.", "My password is hunter2hunter2"]
    result = picture(list(map(user, texts)), POLICY.replace(redact=False), tokenizer=len)
    assert "hunter2" not in result._repr_html_()
    page = shown(result, width=375)
    for index, text in enumerate(texts[:6]):
        page.locator(".strip span").nth(index).click()
        assert page.locator(".opened pre").inner_text() == text
    assert page.evaluate("window.hacked") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_report_leaves_the_text_out_unless_asked_and_a_saved_picture_opens(shown, drawn, tmp_path):
    page = shown(ctxlab.load(drawn.save(tmp_path / "picture.json.gz")), include_text=False)
    assert places(page.locator(".panel").first) == expected(POLICY, 61)
    assert not any(text[:20] in page.content() for text in (QUESTION, MESSAGES[2]["content"]))


def test_without_scripts_the_last_turn_and_its_totals_show(shown, drawn):
    page = shown(drawn, java_script_enabled=False)
    assert page.locator("[data-picture] span[title]").count() == 2 * 61
    assert f"{expected(POLICY, 61).count('out')} left out" in page.locator("[data-picture]").inner_text()


def test_a_long_chat_is_cut_to_size_and_still_counted(shown, monkeypatch):
    for name, limit in {"MAX_MESSAGES": 20, "MAX_TURNS": 4, "MAX_TEXT_CHARS": 400}.items():
        monkeypatch.setattr(frames, name, limit)
    result = Timeline([*MESSAGES, user(QUESTION)], POLICY, tokenizer=len).slider()
    assert result.df.loc[result.df["entry"] == "message", "text"].str.len().sum() <= 400 + 20
    page, truth = shown(result), expected(POLICY, 61)
    assert page.get_by_label("turn", exact=True).get_attribute("max") == "3"
    assert places(page) == truth[-20:]
    assert page.locator("[data-total=out]").inner_text() == str(truth.count("out"))


def test_every_reason_that_a_chat_gives_has_plain_words_and_advice(drawn):
    assert {"raw", "recalled", "card", "summary", "out"} <= set(map(place_of, drawn.meta["reasons"]))
    assert all(reason_for(*why.split(": ", 1)).advice for why in drawn.meta["reasons"])


def test_an_agent_s_turn_is_each_call_of_the_model():
    run = load("agent")[0].messages[:12]
    assert len(Timeline(run, POLICY.replace(window=6000), tokenizer=len).df) > sum(m["role"] == "user" for m in run)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"conversation": "chats.csv"}, "ctxlab.read"),
        ({"conversation": []}, "no user message"),
        ({"policies": "bm25"}, "no layers"),
        ({"grid": {"compact": [0.5]}}, "compact_at"),
        ({"grid": {"keep_turns": range(1, 100)}}, "at most 48"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(CtxlabError, match=cause):
        picture(**{"conversation": MESSAGES, "tokenizer": len, **options})
