"""Score dialogue states against the acts that SGD and MultiWOZ give to each assistant reply.

A reply's acts make its label. It is predicted at two moments: "before", from the conversation up to the user's
message, which is the state that the marker shows; and "after", with the reply itself in view.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctxlab.errors import InputError
from ctxlab.fsm import Machine
from ctxlab.fsm.defaults import ANALYZING, CLARIFYING, CONFIRMING, FAREWELL, IDLE, RESPONDING
from ctxlab.lab.data import Sample
from ctxlab.lab.stats import LEVEL, Estimate
from ctxlab.messages import Message, MessageDict, content_text
from ctxlab.text.words import fold

Moment = Literal["before", "after"]
Predictor = Callable[[Sequence[MessageDict], Moment], list[str]]  # a state for each assistant message

MOMENTS: tuple[Moment, ...] = ("before", "after")
# A reply with several acts takes the first label that fits, since its question decides what happens next.
_ACTS = {
    CLARIFYING: "REQUEST Request Select 请求 选择",
    CONFIRMING: "CONFIRM REQ_MORE reqmore 更多请求",
    IDLE: "GOODBYE bye welcome greet 再见 欢迎 问好",
}
LABELS = (CLARIFYING, RESPONDING, CONFIRMING, IDLE)
_OFFERS_TO_ACT = ("OFFER_INTENT", "Booking-Inform", "Train-OfferBook", "预定-通知", "列车-提供预定")
_RESAMPLES = 2_000


def label(acts: Sequence[str], *, offers_confirm: bool = False) -> str | None:
    """The state that a reply's acts show, or None if it has none.

    Args:
        acts: As SGD or MultiWOZ names them.
        offers_confirm: Whether "Shall I book it?" counts as CONFIRMING.

    >>> label(["INFORM", "REQUEST"])
    'CLARIFYING'
    """
    names = {act.rpartition("-")[2] for act in acts}
    if offers_confirm and any(act in _OFFERS_TO_ACT for act in acts):
        names.add("CONFIRM")
    if not names:
        return None
    for state in (CLARIFYING, CONFIRMING):
        if names.intersection(_ACTS[state].split()):
            return state
    return IDLE if names.issubset(_ACTS[IDLE].split()) or names & {"GOODBYE", "bye", "再见"} else RESPONDING


def labels(sample: Sample, *, offers_confirm: bool = False) -> list[str | None]:
    """The `label` of each assistant message in a `sample`."""
    if len(sample.acts) != len(sample.messages):
        raise InputError(f"conversation {sample.id} has no dialogue acts; use SGD or MultiWOZ")
    pairs = zip(sample.messages, sample.acts, strict=True)
    return [label(acts, offers_confirm=offers_confirm) for message, acts in pairs if message["role"] == "assistant"]


def rules(machine: Machine) -> Predictor:
    """A predictor that reads a `machine`'s states as labels.

    No act means ANALYZING, whose marker asks for an answer, so it counts as RESPONDING. A reply that takes the machine
    back to IDLE by answering was given in RESPONDING, and counts as that.

    >>> chat = [{"role": "user", "content": "I need a hotel"}, {"role": "assistant", "content": "Which city?"}]
    >>> rules(Machine.default())(chat, "after")
    ['CLARIFYING']
    """

    def predict(messages: Sequence[MessageDict], moment: Moment) -> list[str]:
        dialogue, states = machine.start(), []
        for index, data in enumerate(messages):
            before = dialogue.state
            dialogue, trace = machine.step(dialogue, Message.of(data, index))
            if data["role"] == "assistant":
                answered = dialogue.state == IDLE and trace and trace[-1].reason != FAREWELL
                state = before if moment == "before" else RESPONDING if answered else dialogue.state
                states.append(RESPONDING if state == ANALYZING else state)
        return states

    return predict


def majority(samples: Iterable[Sample], *, offers_confirm: bool = False) -> Predictor:
    """A predictor that always gives the commonest label in `samples`."""
    known = [state for sample in samples for state in labels(sample, offers_confirm=offers_confirm)]
    commonest = max(LABELS, key=known.count)
    return lambda messages, _: [commonest for message in messages if message["role"] == "assistant"]


class Classifier:
    """A predictor trained on your own dialogues: logistic regression on character n-grams, in any language.

    It reads the last reply and the user's message, and "after" also the reply. The strength of regularisation is
    chosen by cross-validation over conversations.

    Args:
        samples: Three or more conversations with dialogue acts.
        offers_confirm: Whether "Shall I book it?" counts as CONFIRMING.

    >>> classifier = Classifier(load("dialogues_001.json", chains=False))  # doctest: +SKIP
    >>> classifier.next_state([{"role": "user", "content": "I need a hotel"}])  # doctest: +SKIP
    'CLARIFYING'
    """

    def __init__(self, samples: Sequence[Sample], *, offers_confirm: bool = False) -> None:
        turns = pd.concat(
            _turns(sample.messages).assign(
                label=np.array(labels(sample, offers_confirm=offers_confirm)), conversation=number
            )
            for number, sample in enumerate(samples)
        ).dropna()
        if turns["conversation"].nunique() < 3 or turns["label"].nunique() < 2:
            raise InputError("a state classifier needs at least three conversations and two different labels")
        self._training: pd.DataFrame = turns
        self._models: dict[Moment, Any] = {}

    def __call__(self, messages: Sequence[MessageDict], moment: Moment) -> list[str]:
        turns = _turns(messages)
        return [str(state) for state in self._model(moment).predict(turns)] if len(turns) else []

    def next_state(self, messages: Sequence[MessageDict]) -> str:
        """The state in which to write the reply that follows these `messages`."""
        return self([*messages, {"role": "assistant", "content": ""}], "before")[-1]

    def _model(self, moment: Moment) -> Any:
        if moment not in self._models:
            self._models[moment] = _fit(
                self._training, ["last_reply", "user", *(["reply"] if moment == "after" else [])]
            )
        return self._models[moment]


def _turns(messages: Sequence[MessageDict]) -> pd.DataFrame:
    rows, last_reply, user = [], "<start>", ""
    for message in messages:
        text = fold(content_text(message))
        if message["role"] == "assistant":
            rows.append((last_reply, user, text))
            last_reply = text
        elif message["role"] == "user":
            user = text
    return pd.DataFrame(rows, columns=["last_reply", "user", "reply"])


def _fit(turns: pd.DataFrame, columns: list[str]) -> Any:
    from sklearn.compose import ColumnTransformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, GroupKFold
    from sklearn.pipeline import make_pipeline

    grams = {"analyzer": "char", "ngram_range": (1, 4), "min_df": 2, "sublinear_tf": True}
    features = ColumnTransformer([(column, TfidfVectorizer(**grams), column) for column in columns])
    regression = LogisticRegression(class_weight="balanced", max_iter=300)
    search = GridSearchCV(regression, {"C": [0.3, 3, 30]}, scoring="f1_macro", cv=GroupKFold(3))
    return make_pipeline(features, search).fit(turns, turns["label"], gridsearchcv__groups=turns["conversation"])


def predictions(
    samples: Iterable[Sample], predictors: Mapping[str, Predictor], moment: Moment, *, offers_confirm: bool = False
) -> pd.DataFrame:
    """A row for each labelled reply: its conversation, its label, and a column for each predictor.

    Args:
        samples: Conversations with dialogue acts.
        predictors: By the name of each one's column.
        moment: "before" or "after" the reply.
        offers_confirm: Whether "Shall I book it?" counts as CONFIRMING.
    """
    frames = (
        pd.DataFrame({name: predict(sample.messages, moment) for name, predict in predictors.items()}).assign(
            conversation=number, label=np.array(labels(sample, offers_confirm=offers_confirm))
        )
        for number, sample in enumerate(samples)
    )
    return pd.concat(frames, ignore_index=True).dropna()


def confusion(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The confusion matrix of the predictor `name` in `rows` from `predictions`: labels down, predictions across."""
    return pd.crosstab(rows["label"], rows[name]).reindex(index=LABELS, columns=LABELS, fill_value=0)


def macro_f1(rows: pd.DataFrame, name: str, minus: str | None = None, seed: int = 0) -> Estimate:
    """A predictor's macro-F1, with a bootstrap interval over conversations.

    Args:
        rows: From `predictions`.
        name: The predictor's column.
        minus: Another predictor's column, to get the paired lead over it.
        seed: Of the bootstrap.

    >>> rows = pd.DataFrame({"conversation": [0, 1], "label": [IDLE, RESPONDING], "mine": [IDLE, RESPONDING]})
    >>> macro_f1(rows, "mine").mean
    1.0
    """
    clusters = rows["conversation"].nunique()
    draws = np.random.default_rng(seed).multinomial(clusters, np.full(clusters, 1 / clusters), _RESAMPLES)
    weights = np.vstack([np.ones(clusters), draws])
    scores = _f1(rows, name, weights) - (_f1(rows, minus, weights) if minus else 0)
    low, high = np.quantile(scores[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2]) if clusters > 1 else (np.nan, np.nan)
    return Estimate(float(scores[0]), float(low), float(high), len(rows), clusters)


def _f1(rows: pd.DataFrame, name: str, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Macro-F1 for each row of weights, which has a column for each conversation."""
    conversations = pd.factorize(rows["conversation"])[0]
    scores = []
    for state in rows["label"].unique():
        true, predicted = (rows["label"] == state).to_numpy(), (rows[name] == state).to_numpy()
        hits, sizes = (weights @ np.bincount(conversations, x) for x in (true & predicted, 1.0 * true + predicted))
        scores.append(2 * hits / np.maximum(sizes, 1))
    return np.asarray(np.mean(scores, axis=0))
