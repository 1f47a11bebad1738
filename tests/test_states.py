import pandas as pd
import pytest
from sklearn.metrics import f1_score

from ctxlab.errors import InputError
from ctxlab.fsm import Machine
from ctxlab.lab import states
from ctxlab.lab.data import Sample


def booking(city):
    turns = [
        ("I need a hotel", "Which city?", "REQUEST"),
        (city, f"The Aurora in {city} costs 90.", "OFFER"),
        ("What is its rating?", "Four stars.", "INFORM"),
        ("Great, thanks", "Anything else?", "REQ_MORE"),
        ("No, bye", "Have a nice day.", "GOODBYE"),
    ]
    messages = [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn[:2], strict=True)
    ]
    return Sample(id=city, messages=messages, acts=[acts for turn in turns for acts in ((), (turn[2],))])


@pytest.mark.parametrize(
    ("acts", "expected"),
    [
        (["INFORM", "REQUEST"], "CLARIFYING"),
        (["预定-预定", "常规-更多请求"], "CONFIRMING"),
        (["常规-欢迎"], "IDLE"),
        (["常规-问好", "餐厅-通知"], "RESPONDING"),
        (["OFFER_INTENT"], "RESPONDING"),
        ([], None),
    ],
)
def test_labels(acts, expected):
    assert states.label(acts) == expected


def test_offers_can_count_as_confirming():
    assert states.label(["OFFER_INTENT"], offers_confirm=True) == "CONFIRMING"


def test_predictors_and_that_before_never_sees_the_reply():
    training, sample = [booking(city) for city in ("Porto", "Leeds", "Oslo", "Lima")], booking("Quito")
    classifier = states.Classifier(training)
    predictors = {"rules": states.rules(Machine.default()), "classifier": classifier}
    for moment in states.MOMENTS:
        rows = states.predictions([sample], predictors, moment)
        assert list(rows["rules"]) == list(rows["classifier"]) == states.labels(sample)
    changed = [*sample.messages[:-1], {"role": "assistant", "content": "Which city?"}]
    for predict in predictors.values():
        assert predict(changed, "before") == predict(sample.messages, "before")
    assert classifier.next_state(sample.messages[:1]) == "CLARIFYING"
    assert set(states.majority(training)(sample.messages, "before")) == {"RESPONDING"}


def test_macro_f1_agrees_with_scikit_learn():
    guesses = [states.LABELS[number * number % 3] for number in range(40)]
    rows = pd.DataFrame({"label": states.LABELS * 10, "guess": guesses, "conversation": [*range(8)] * 5})
    estimate = states.macro_f1(rows, "guess")
    assert estimate.mean == pytest.approx(f1_score(rows["label"], rows["guess"], average="macro"))
    assert estimate.low < estimate.mean < estimate.high
    assert states.macro_f1(rows.assign(right=rows["label"]), "right", "guess").mean == pytest.approx(1 - estimate.mean)
    assert states.confusion(rows, "guess").loc["IDLE"].sum() == 10


def test_a_set_without_acts_is_refused():
    with pytest.raises(InputError, match="no dialogue acts"):
        states.labels(Sample(id="x", messages=[{"role": "user", "content": "Hi"}]))
