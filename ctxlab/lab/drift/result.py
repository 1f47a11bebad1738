"""What a drift run shows: consistency by length and depth, each precision's loss, and what compression changes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctxlab.errors import InputError
from ctxlab.lab import stats
from ctxlab.lab.compare.controls import CONTROLS, EVIDENCE, NO_HISTORY, cannot_judge
from ctxlab.lab.results import Result
from ctxlab.lab.results.tables import percentages

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ITEM = ["conversation", "context", "length", "fact"]
_SERIES = ["precision", "context", "length"]
_THIRDS = ("first third", "middle third", "last third")
_FORMATS = {"nf4": " (4-bit weights, or int4)", "fp4": " (4-bit weights)", "int8": " (8-bit weights)"}
_TRENDS = {1: "grows", -1: "shrinks", 0: "shows no clear trend"}
_LOSSES = {"loss": ("consistency (points)", 100), "log_prob_loss": ("log-probability", 1), "kl": ("KL", 1)}


class Drift(Result):
    """What `drift` returns. `df` has a row for each precision, context, length and question.

    The context is "full", "layered" (compressed) or a control: "evidence alone" or "no history".

    >>> import ctxlab
    >>> result = ctxlab.load("data/results/drift.json.gz")
    >>> result.reference, result.loss("nf4", 8192).mean > 0
    ('fp16', True)
    """

    kind = "drift"
    title = "Fact consistency by precision and context length"

    @property
    def precisions(self) -> list[str]:
        """Those that read every chat."""
        return list(self.meta["settings"]["precisions"])

    @property
    def reference(self) -> str:
        """The precision that the others are compared with."""
        return self.precisions[0]

    @property
    def subject(self) -> str:
        """The precision that the finding is about: the last one asked for that changes only the weights, if any."""
        return ([name for name in self.precisions[1:] if "+" not in name] or self.precisions)[-1]

    @property
    def cannot_judge(self) -> str:
        """Why the controls show that the reference cannot read these facts at any length, or "" if they do not."""
        rows = self.rows[self.rows.precision == self.reference]
        renamed = rows.rename(columns={"context": "strategy", "correct": "accuracy", "length": "probe", "fact": "item"})
        return cannot_judge(renamed, "accuracy")

    def _histories(self) -> pd.DataFrame:
        """The rows of the precisions that read every chat, without the controls."""
        rows = self.rows[self.rows.precision.isin(self.precisions) & ~self.rows.context.isin(CONTROLS)]
        return rows.rename(columns={"correct": "consistency"})

    def controls(self) -> pd.DataFrame:
        """Consistency with only the message that states the fact, and with no history."""
        rows = self.rows[self.rows.precision.isin(self.precisions) & self.rows.context.isin(CONTROLS)]
        rows = rows.rename(columns={"correct": "consistency"})
        return percentages(stats.summarize(rows, ["precision", "context"], "consistency"), "consistency")

    def pairs(self) -> pd.DataFrame:
        """Each answer beside the reference's answer to the same prompt. A loss is the reference minus the other."""
        rows = self.rows.astype({"correct": int})
        base = rows.loc[rows.precision == self.reference, [*_ITEM, "correct", "log_prob"]]
        pairs = rows[rows.precision != self.reference].merge(base, on=_ITEM, suffixes=("", "_reference"))
        loss = pairs.correct_reference - pairs.correct
        return pairs.assign(loss=loss, log_prob_loss=pairs.log_prob_reference - pairs.log_prob)

    def _of(self, precision: str | None, context: str) -> pd.DataFrame:
        pairs = self.pairs()
        chosen = pairs[(pairs.precision == (precision or self.subject)) & (pairs.context == context)]
        if chosen.empty:
            raise InputError(f"this run compares no {context} prompts at {precision or self.subject}")
        return chosen

    def loss(self, precision: str | None = None, length: int | None = None, context: str = "full") -> stats.Estimate:
        """The reference's consistency minus this precision's, at one length.

        Args:
            precision: By default the `subject`.
            length: By default the longest.
            context: "full", "layered" or "evidence alone".
        """
        pairs = self._of(precision, context)
        pairs = pairs[pairs.length == (length or pairs.length.max())]
        return stats.difference(pairs.correct_reference, pairs.correct, pairs.conversation)

    def growth(self, precision: str | None = None, of: str = "loss") -> stats.Estimate:
        """How much a loss on the full history rises with each doubling of length.

        Args:
            precision: By default the `subject`.
            of: "loss" (of consistency), "log_prob_loss" or "kl".
        """
        pairs = self._of(precision, "full")
        return stats.slope(np.log2(pairs.length), pairs[of], pairs.conversation)

    def recovery(self, precision: str | None = None, against: str | None = None) -> stats.Estimate:
        """At the longest length, consistency on compressed prompts minus that on the full history.

        Args:
            precision: The one that reads the compressed prompts, by default the `subject`.
            against: The one that reads the full history, by default the same.
        """
        precision = precision or self.subject
        rows = self.rows[self.rows.length == self.rows.length.max()]
        rows = rows.assign(series=rows.precision + rows.context)
        return stats.paired(rows, "series", f"{precision}layered", f"{against or precision}full", "correct", "fact")

    def consistency(self) -> pd.DataFrame:
        """By precision, context and length, for the precisions that read every chat."""
        rows = self._histories().sort_values(["context", "length"], kind="stable")
        table = stats.summarize(rows, _SERIES, ["consistency", "log_prob"])
        return table.merge(rows.groupby(_SERIES, as_index=False).prompt_tokens.mean().round())

    def table(self) -> pd.DataFrame:
        return percentages(self.consistency(), "consistency")

    def against_reference(self) -> pd.DataFrame:
        """Each precision's losses, flipped answers and divergence, by context and length."""
        table, paired = [], self.pairs()
        for key, pairs in paired[~paired.context.isin(CONTROLS)].groupby(_SERIES):
            row = dict(zip(_SERIES, key, strict=True))
            row |= stats.difference(pairs.correct_reference, pairs.correct, pairs.conversation).columns("loss")
            row |= {"right_to_wrong": int((pairs.loss > 0).sum()), "wrong_to_right": int((pairs.loss < 0).sum())}
            row |= stats.difference(pairs.log_prob_reference, pairs.log_prob, pairs.conversation).columns(
                "log_prob_loss"
            )
            row |= stats.mean(pairs.kl * 1000, pairs.conversation).columns("KL_millinats")
            top1 = stats.mean(pairs.top1, pairs.conversation)
            table.append(row | top1._replace(high=min(top1.high, 1.0)).columns("top1_agreement") | {"n": len(pairs)})
        return percentages(pd.DataFrame(table), "loss", "top1_agreement")

    def by_depth(self) -> pd.DataFrame:
        """Consistency at the longest length, by the third of the chat in which the fact was stated."""
        rows = self._histories()
        rows = rows[rows.length == rows.length.max()]
        rows = rows.assign(third=(rows.depth * 3).astype(int)).sort_values(["context", "third"], kind="stable")
        rows = rows.assign(stated_in=[_THIRDS[third] for third in rows.third])
        return percentages(stats.summarize(rows, ["precision", "context", "stated_in"], "consistency"), "consistency")

    def tables(self) -> dict[str, pd.DataFrame]:
        growth = [
            {"precision": precision, "loss_in": name} | self.growth(precision, of).scaled(unit).columns("per_doubling")
            for precision in self.precisions[1:]
            for of, (name, unit) in _LOSSES.items()
        ]
        tables = {
            f"Against {self.reference}, on the same prompts": self.against_reference(),
            "Growth of the loss with length": pd.DataFrame(growth),
            f"By the fact's depth, at {self.rows.length.max():,} tokens": self.by_depth(),
            "Controls": self.controls(),
        }
        return {title: table for title, table in tables.items() if not table.empty}

    def finding(self) -> str:
        if self.cannot_judge:
            return f"This model cannot judge what a precision loses: in {self.reference} {self.cannot_judge}."
        name, longest, growth = self.subject, self.rows.length.max(), self.growth()
        pairs = self._of(name, "full")
        overall = stats.difference(pairs.correct_reference, pairs.correct, pairs.conversation)
        verdict = {1: "loses facts to", -1: "beats", 0: "cannot be told apart from"}[overall.sign]
        said = [
            f"Over chats of up to {longest:,} tokens, {name}{_FORMATS.get(name, '')} {verdict} {self.reference}.",
            f"On {overall.n} questions, {self.reference}'s consistency minus {name}'s is {_points(overall)}.",
        ]
        if growth.n:
            said.append(f"At {longest:,} tokens that loss is {_points(self.loss())}.")
            said.append(f"The loss {_TRENDS[growth.sign]} with length: each doubling adds {_points(growth)}.")
        for other in (other for other in self.precisions[1:] if other != name):
            trend = f", and {_TRENDS[self.growth(other).sign]} with length" if growth.n else ""
            said.append(f"At {longest:,} tokens the loss of {other} is {_points(self.loss(other))}{trend}.")
        if (gain := self.recovery()).n:
            lead = _points(self.recovery(against=self.reference))
            said.append(
                f"Compressing the same chats to {self.meta['policy']['window']:,} tokens changes {name}'s consistency "
                f"by {_points(gain)}, which puts it {lead} from {self.reference} with the full history."
            )
        if not (controls := self.controls()).empty:
            scores = controls[controls.precision == self.reference].set_index("context").consistency
            said.append(
                f"{self.reference} answers {scores[EVIDENCE]:.0%} from the evidence alone, and "
                f"{scores[NO_HISTORY]:.0%} with no history."
            )
        return " ".join(said)

    def method(self) -> str:
        settings, models = self.meta["settings"], self.meta["models"]
        kinds = "; ".join(f"{name} multiplies in {model['matmul']}" for name, model in models.items())
        return (
            f"{settings['model']} read {settings['chats']} synthetic chats of small talk with names, numbers, amounts "
            f"and dates planted in them. Each length is a prefix of the same chat, and is asked about up to "
            f"{settings['questions']} facts at evenly spaced depths. Several people share each attribute, so longer "
            "chats also hold more near misses.\n\n"
            'The reply is opened for the model ("Priya lives in"). An answer is consistent if greedy decoding would '
            "go on with exactly the planted value. Log-probability is that of the whole value. KL divergence and "
            f"top-1 agreement are against {self.reference}, averaged over the value's tokens; KL is over the "
            "reference's 64 likeliest tokens and their remainder, so it is a lower bound.\n\n"
            f"Quantised models keep activations and the KV cache in {self.reference}. Where a precision ends in +kv8 "
            "or +kv4, every key and value is rounded to that many bits, in groups of 32, before it is read. On "
            f"{models[self.reference]['hardware']}: {kinds}. Intervals are 95%, with the chat as the unit."
        )

    def figures(self) -> dict[str, "Figure"]:
        from ctxlab.lab.plots import lines

        pairs, axis = self.against_reference(), "Length of the chat (tokens)"
        pairs = pairs[pairs.context == "full"]
        asked = pairs[pairs.precision.isin(self.precisions)]
        return {
            "drift_by_length": lines(
                named(self.consistency()), "length", "consistency", "series",
                title="Facts answered correctly, by length", xlabel=axis, percent=True, log="x",
            ),
            "drift_loss": lines(
                asked, "length", "loss", "precision",
                title=f"Consistency lost against {self.reference}", xlabel=axis, percent=True, log="x",
            ),
            "drift_kl": lines(
                pairs.drop(columns=["KL_millinats_low", "KL_millinats_high"]), "length", "KL_millinats", "precision",
                title=f"Mean divergence from {self.reference}", xlabel=axis, ylabel="KL (millinats)", log="xy",
            ),
            "drift_by_depth": lines(
                named(self.by_depth()), "stated_in", "consistency", "series",
                title=f"Facts answered correctly at {self.rows.length.max():,} tokens, by depth", percent=True,
            ),
        }  # fmt: skip


def named(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a `series` column, such as "nf4, layered"."""
    return table.assign(series=table.precision + ", " + table.context)


def _points(share: stats.Estimate) -> str:
    return f"{share.scaled(100):+z.1f}".replace(" (", " points (")
