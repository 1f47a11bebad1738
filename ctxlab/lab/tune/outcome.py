"""What a tuning run's rows decide: the scores of its policies, the choice among them, and whether it held."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ctxlab.lab import stats
from ctxlab.lab.data.origins import answer_metric
from ctxlab.lab.metrics.cost import billed_per_turn
from ctxlab.lab.results import Result
from ctxlab.lab.sweep.measures import FIELD_COLUMNS, with_recall
from ctxlab.policy import Policy

START, FULL = 0, -1  # the trial numbers of the starting policy and of the full history
GOALS = ("quality", "cost")
OBJECTIVES = ["recall", "prompt_tokens", "prefill_per_turn"]
COSTS = ["prompt_tokens", "prefill_per_turn", "billed_per_turn", "cost_per_chat"]
LIMITS = {"max_tokens": "prompt_tokens", "max_prefill": "prefill_per_turn"}
# Left unguarded, a search gives up the fact cards and the last turns for a little more recall.
GUARDED, GUARD_LOSS = ["value_kept", "recent_whole", "turn_score"], 0.05
# The turn score counts every detail that a reply reuses, even one that a model would have written unaided, so it falls
# several times as fast as the recall of real questions when the window shrinks.
TURN_SCORE_LOSS = 0.2
_ALLOWED_LOSSES = [GUARD_LOSS, GUARD_LOSS, TURN_SCORE_LOSS]
_MIN_FOR_IMPORTANCE = 8


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    """The measures by trial, from rows with their recall; missing for one that failed anywhere."""
    rows = rows.reindex(columns=["trial", "probe", "status", "recall", *GUARDED, *COSTS, "billed_per_chat"])
    turns = rows[(rows["probe"] == "replay") & (rows["status"] == "ok")]
    table = rows.groupby("trial")[["recall", *GUARDED]].mean().join(turns.groupby("trial")[COSTS].mean())
    table["billed_per_turn"] = pd.Series({trial: billed_per_turn(own) for trial, own in turns.groupby("trial")})
    table.loc[rows.loc[rows["status"] == "failed", "trial"].unique()] = np.nan
    # A mean over only the conversations that fitted would make a window that is too small look cheap.
    replayed = turns.groupby("trial").size().reindex(table.index)
    table.loc[replayed < replayed.max(), COSTS] = np.nan
    return table.astype(float)


def excess(score: Any, limits: Mapping[str, Any]) -> float:
    """By what part of a limit the worse of the two costs passes it; at most 0 within both."""
    return float(max((score[cost] / limits[name] - 1 for name, cost in LIMITS.items() if limits[name]), default=0.0))


def shortfall(score: Any, references: pd.DataFrame, limits: Mapping[str, Any]) -> float:
    """How far a policy falls below the references on a guarded measure; 0 if the start breaks a limit."""
    lost = (references[GUARDED].min() - score[GUARDED].astype(float) - _ALLOWED_LOSSES).max()
    return 0.0 if np.isnan(lost) or excess(references.iloc[0], limits) > 0 else float(lost)


class Outcome(Result):
    """One row per stage, trial, conversation and probe. Trial 0 is the starting policy."""

    @property
    def goal(self) -> str:
        return str(self.meta["settings"].get("goal", "quality"))

    @property
    def margin(self) -> float:
        """How much recall the tuned policy may lose."""
        return float(self.meta["settings"].get("margin") or 0)

    @cached_property
    def base(self) -> Policy:
        """The policy that the search started from."""
        return Policy(**self.meta["base"])

    def policy_of(self, trial: int) -> Policy:
        """Any trial's policy, such as a cheaper point of the front.

        >>> result.policy_of(result.front["trial"].iloc[-1])  # doctest: +SKIP
        """
        return self.base.replace(**self.meta["changes"][trial])

    @property
    def policy(self) -> Policy:
        """The policy to deploy: the candidate if it held up, else the one that the search started from."""
        return self.policy_of(self.candidate) if self.accepted else self.base

    def stage(self, name: str) -> pd.DataFrame:
        """The rows of "search", "finalists", "held out", "confirmation" or "full history"."""
        turns = self.meta.get("turns_in_recall", True)
        return self.rows if self.rows.empty else with_recall(self.rows[self.rows["stage"] == name], turns)

    @cached_property
    def _fields(self) -> pd.DataFrame:
        """Each trial's value of every field that any trial changed."""
        changes = self.meta["changes"]
        start = {name: self.meta["base"][name] for changed in changes for name in changed}
        return pd.DataFrame([start | changed for changed in changes]).rename(columns=FIELD_COLUMNS)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Each policy tried, with its scores on the search half and its searched fields."""
        if self.rows.empty:
            return pd.DataFrame(columns=[*OBJECTIVES, "value_kept", "within_limits", "on_front"])
        table, limits = scores(self.stage("search")), self.meta["settings"]
        references, ran = table.loc[self.meta.get("references", [START])], table[OBJECTIVES].notna().all(axis=1)
        allowed = [max(excess(row, limits), shortfall(row, references, limits)) <= 0 for _, row in table.iterrows()]
        points = pd.concat([-table[["recall", "value_kept"]], table[COSTS]], axis=1).fillna(0).to_numpy()
        rivals = points[ran.to_numpy()]
        beaten = np.array([((rivals <= point).all(1) & (rivals < point).any(1)).any() for point in points])
        table = table.assign(within_limits=ran & np.array(allowed), on_front=ran & ~beaten)
        unmeasured = [name for name in (*GUARDED[1:], *COSTS[2:]) if table[name].isna().all()]
        return table.drop(columns=unmeasured).join(self._fields)

    @property
    def front(self) -> pd.DataFrame:
        """The policies that no other beats on recall, values kept and every cost at once, best first."""
        front = self.trials[self.trials["on_front"].astype(bool)].drop(columns="on_front")
        return front.sort_values(["recall", "prefill_per_turn"], ascending=[False, True], kind="stable").reset_index()

    def finalists(self, count: int) -> list[int]:
        """The best trials within the limits: by recall, then values kept, then prefill."""
        allowed = self.trials[self.trials["within_limits"].astype(bool)]
        ranked = allowed.sort_values(["recall", "value_kept", "prefill_per_turn"], ascending=[False, False, True])
        return [int(trial) for trial in ranked.index[:count]]

    @cached_property
    def shortlist(self) -> list[int]:
        """The trials that go to the held-out half, in the order in which they are tested.

        For quality it is the best, by the reader if one was asked. For cost it is the cheapest that loses no recall,
        and then the cheapest within a half, three quarters and all of the margin.
        """
        if self.rows.empty:
            return []
        chosen = self.finalists(1)
        if not (read := self.stage("finalists")).empty:
            means = read.groupby("trial", sort=False)[self._reader_metric].mean().fillna(-1)
            chosen = [int(means.index[int(means.argmax())])]
        if self.goal == "cost":
            allowed, start = self.trials[self.trials["within_limits"]], float(self.trials["recall"][START])
            tiers = [allowed[allowed["recall"] >= start - part * self.margin] for part in (0, 0.5, 0.75, 1)]
            chosen = [
                int(tier.sort_values("billed_per_turn", kind="stable").index[0]) for tier in tiers if len(tier)
            ] or chosen
        return [trial for trial in dict.fromkeys(chosen) if trial != START]

    @cached_property
    def candidate(self) -> int:
        """The last of the shortlist that held up, stopping at the first that did not. If none did, the first."""
        candidate = next(iter(self.shortlist), START)
        for trial in self.shortlist:
            if not self._holds(trial):
                break
            candidate = trial
        return candidate

    def _holds(self, trial: int) -> bool:
        if (gain := self._gain("held out", trial, "recall", "unit")) is None:
            return False
        if self.goal == "quality":
            return gain.low > 0
        bills = scores(self.stage("held out"))["billed_per_turn"]
        return bool(gain.mean >= -self.margin and bills[trial] < bills[START])

    @property
    def _reader_metric(self) -> str:
        return answer_metric(self.meta["origin"])

    def _gain(self, stage: str, trial: int, metric: str, cluster: str) -> stats.Estimate | None:
        rows = self.stage(stage)
        on = ["conversation", "probe", "item"]
        return None if rows.empty else stats.paired(rows, "trial", trial, START, metric, on, cluster)

    @cached_property
    def gain(self) -> stats.Estimate | None:
        """Held-out recall of the candidate minus the starting policy's. None if there was no candidate."""
        return self._gain("held out", self.candidate, "recall", "unit")

    @cached_property
    def reader_gain(self) -> stats.Estimate | None:
        """The same for the reader's answers. None with no reader, or no answer that could be scored."""
        gain = self._gain("confirmation", self.candidate, self._reader_metric, "conversation")
        return gain if gain and gain.n else None

    @property
    def forced(self) -> bool:
        """The starting policy breaks a limit and the candidate does not, so no gain is asked of it."""
        return self.candidate != START and not self.trials.loc[START, "within_limits"]

    @property
    def vetoed(self) -> bool:
        """The candidate held up by its prompts, but the reader answered worse from them."""
        return self._holds(self.candidate) and self.reader_gain is not None and self.reader_gain.mean < -self.margin

    @property
    def accepted(self) -> bool:
        """Whether `policy` is the candidate."""
        return self.forced or (self._holds(self.candidate) and not self.vetoed)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """Each field's part in a random forest's account of recall, and which way recall moved with it."""
        tried = self.trials.dropna(subset="recall")
        if len(tried) < _MIN_FOR_IMPORTANCE or tried["recall"].nunique() < 2:
            return pd.DataFrame(columns=["field", "importance", "rank_correlation"])
        from sklearn.ensemble import ExtraTreesRegressor

        fields = self._fields.loc[tried.index].select_dtypes(["number", "bool"]).astype(float)
        fields = fields.loc[:, fields.nunique() > 1]
        forest = ExtraTreesRegressor(100, min_samples_leaf=2, random_state=0).fit(fields, tried["recall"])
        correlations = fields.corrwith(tried["recall"], method="spearman").to_numpy()
        table = {"field": fields.columns, "importance": forest.feature_importances_, "rank_correlation": correlations}
        return pd.DataFrame(table).sort_values("importance", ascending=False, ignore_index=True)

    @property
    def start_name(self) -> str:
        return "default" if self.meta["settings"]["policy"] in (None, "default") else "starting policy"

    @property
    def candidate_name(self) -> str:
        return "tuned" if self.accepted else "rejected candidate"

    def table(self) -> pd.DataFrame:
        """The starting policy and the candidate on the held-out half; with no candidate, the first on the other."""
        if self.rows.empty:
            return pd.DataFrame([{"strategy": self.start_name, "returned": True}])
        held = not self.stage("held out").empty
        rows = self.stage("held out" if held else "search")
        rows = rows[rows["trial"].isin([START, self.candidate] if held else [START])]
        shares = [name for name in ("recall", *GUARDED) if name in rows and rows[name].notna().any()] or ["recall"]
        table = stats.summarize(rows, "trial", shares, "unit" if held else "conversation", shares).set_index("trial")
        table["n"] = rows.groupby("trial")["recall"].count()
        costs = scores(pd.concat([rows, self.stage("full history")]))[COSTS].dropna(axis=1, how="all")
        table = table.join(costs, how="outer").reindex([*table.index, *costs.index.intersection([FULL])])
        names = {self.candidate: self.candidate_name, START: self.start_name, FULL: "full"}
        table.insert(0, "strategy", table.index.map(names))
        returned = table.index == (self.candidate if self.accepted else START)
        return table.assign(data="held out" if held else "search", returned=returned).reset_index(drop=True)
