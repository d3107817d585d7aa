"""Fit the candidates, pick among them, and score that whole procedure by nested validation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.progress import progress_bar
from skyleaf.regression import candidates as contest
from skyleaf.regression.folds import Folds, Split
from skyleaf.regression.forms import evaluate
from skyleaf.regression.importance import importance
from skyleaf.regression.inputs import Feature, encode, is_text
from skyleaf.regression.model import Card, Member, Model
from skyleaf.regression.outcome import Amount, Classes, score
from skyleaf.regression.picking import Pick, pick
from skyleaf.regression.smooth import Training
from skyleaf.regression.trials import Trials
from skyleaf.sources.tables import id_texts, listed, numbers

MIN_ROWS, MAX_ROWS, MAX_CELLS, MAX_CLASSES = 8, 200_000, 100_000_000, 20
PICKED = "picked"
_EQUATION_INPUTS = 3


@dataclass(frozen=True)
class Fit:
    """A `model` fitted on all rows, and what to expect of it.

    `predictions` has the held-out rows, on the table's index: `observed`, `fold` and the columns of
    `Model.predict` but its flags. Neither they nor the `scores` on them had a say in their own tuning,
    pick or interval. `leaderboard` has a row a `model`, with `picked` first: the same scores, and those on
    its training rows as `train_...`. `importance()` measures what the features add.
    """

    model: Model
    predictions: pd.DataFrame
    scores: dict[str, float]
    leaderboard: pd.DataFrame
    importance: Callable[[], pd.DataFrame]


def fit_model(
    features: pd.DataFrame,
    target: pd.Series,
    folds: Folds,
    candidates: Iterable[str] | None = None,
    *,
    seed: int = 0,
    source: object = "The table",
    progress: bool = False,
) -> Fit:
    """Predict `target` from every column of `features`; rows pair by position.

    Features may have gaps and text. Rows without a target are left out. `candidates` are names from
    `candidates.CANDIDATES`; all that suit the data by default. `source` names the table in errors.
    """
    observed, classes = _observed(target, source)
    known = pd.notna(observed)
    table, observed, folds = features[known].rename(columns=str), observed[known], folds.of(known)
    _check_size(table, folds, source)
    described = [Feature.of(table, name, source) for name in table]
    y = (observed[:, None] == np.array(classes) if classes else observed[:, None]).astype(float)
    study = _Study(Training(encode(described, table, source), y, seed), observed, classes, folds)
    names = contest.choose(candidates, study.data.x, y)
    with progress_bar("Fitting", 1, progress) as update:
        study.trials.run(study.data, names, update)
    predictions = study.predictions(PICKED)
    scores = score(predictions["observed"], predictions)
    return Fit(
        study.model(str(target.name), described, scores),
        predictions.set_axis(table.index[predictions.index]),
        scores,
        study.leaderboard(names),
        partial(study.importance, described),
    )


@dataclass
class _Study:
    """Nested validation: each outer fold is predicted by a pick made on inner folds of the other rows."""

    data: Training
    observed: np.ndarray
    classes: list[str]
    folds: Folds

    def __post_init__(self) -> None:
        everything = np.ones(len(self.observed), bool)
        self.outer, self.whole = self.folds.outer(), Split(everything, everything)
        self.inner = [self.folds.inner(split) for split in self.outer]
        is_single = len(self.outer) == 1
        self.last_inner = self.inner[0] if is_single else self.outer
        self.training = Split(self.outer[0].train, self.outer[0].train) if is_single else self.whole
        passing = [split for splits in self.inner for split in splits]
        self.trials = Trials([*self.outer, self.whole, self.training], passing)

    @cached_property
    def picks(self) -> list[Pick]:
        """One for each outer fold, and then the final model's."""
        return [self._pick(splits) for splits in (*self.inner, self.last_inner)]

    def predictions(self, name: str) -> pd.DataFrame:
        """A candidate's held-out predictions, indexed by position."""
        steps = zip(self.outer, self.inner, self.picks, strict=False)
        table = pd.concat([self._columns(name, *step) for step in steps]).sort_index()
        table.insert(0, "observed", self.observed[table.index])
        return table.assign(fold=self.folds.fold[table.index] + 1)

    def leaderboard(self, names: list[str]) -> pd.DataFrame:
        rows: list[dict[str, Any]] = []
        for name in (PICKED, *names):
            held_out = self.predictions(name)
            trained = self._columns(name, self.training, self.last_inner, self.picks[-1])
            train = score(self.observed[trained.index], trained)
            train_scores = {f"train_{key}": value for key, value in train.items() if key != "coverage"}
            rows.append({"model": name, **score(held_out["observed"], held_out), **train_scores})
        ranked = sorted(rows[1:], key=lambda row: row["brier" if self.classes else "rmse"])
        return pd.DataFrame([rows[0], *ranked])

    def model(self, target: str, features: list[Feature], scores: dict[str, float]) -> Model:
        trial, final = self.trials[self.whole], self.picks[-1]
        forms = {name: trial.forms[name].only(np.flatnonzero(final.mixes[name])) for name in final.weights}
        members = [
            Member(
                candidate=name,
                weight=final.weights[name],
                form=type(form).__name__.lower(),
                mix=list(filter(None, final.mixes[name])),
            )
            for name, form in forms.items()
        ]
        outcome = self._outcome(final, self.last_inner)
        if isinstance(outcome, Amount):  # The pick flatters its own errors; the nested ones are free of it.
            nested = self.predictions(PICKED)
            outcome.spread = outcome.spread.of(nested["observed"].to_numpy(), nested["predicted"].to_numpy())
        card = Card(
            target=target,
            outcome=outcome,
            members=members,
            rows=len(self.observed),
            validation=self.folds.description,
            scores=dict(scores),
            features=features,
        )
        return Model(card, trial.filler, list(forms.values()))

    def importance(self, features: list[Feature]) -> pd.DataFrame:
        steps = zip(self.outer, self.picks, strict=False)
        folds = [(np.flatnonzero(split.test), partial(self._outputs, split, each)) for split, each in steps]
        return importance(features, self.data.x, self.data.y, folds)

    def _pick(self, splits: list[Split]) -> Pick:
        rows, outputs = self.trials.held_out(splits)
        part = np.repeat(np.arange(len(splits)), [split.test.sum() for split in splits])
        is_narrow = self.data.x.shape[1] <= _EQUATION_INPUTS and not self.classes
        return pick(outputs, self.data.y[rows], part, is_narrow)

    def _outcome(self, chosen: Pick, splits: list[Split]) -> Amount | Classes:
        rows, outputs = self.trials.held_out(splits)
        y, blended = self.data.y[rows], chosen.blend(outputs)
        return Classes.of(y, blended, self.classes) if self.classes else Amount.of(y, blended)

    def _columns(self, name: str, split: Split, inner: list[Split], chosen: Pick) -> pd.DataFrame:
        chosen = chosen if name == PICKED else chosen.alone(name)
        outputs = chosen.blend(self.trials[split].outputs_for(split.test))
        return self._outcome(chosen, inner).columns(outputs).set_axis(np.flatnonzero(split.test))

    def _outputs(self, split: Split, chosen: Pick, x: np.ndarray) -> np.ndarray:
        trial = self.trials[split]
        return chosen.blend({name: evaluate(trial.forms[name], trial.filler(x)) for name in chosen.weights})


def _observed(target: pd.Series, source: object) -> tuple[np.ndarray, list[str]]:
    """The target's values, with None or NaN in its gaps, and its classes if it has them."""
    classes: list[str] = []
    if is_text(target) or pd.api.types.is_bool_dtype(target):
        texts = id_texts(target)
        spelling = {text.casefold(): text for text in reversed(texts) if text}
        values = np.array([spelling.get(text.casefold()) for text in texts], object)
        order = id_texts(target.cat.categories) if target.dtype == "category" else sorted(spelling.values())
        classes = [name for name in order if name in spelling.values()]
    else:
        values = numbers(target.to_frame(str(target.name)), str(target.name), source)
    if (distinct := pd.Series(values).nunique()) < 2:
        raise SkyleafError(f"{source}: '{target.name}' has {distinct} distinct values; a target must vary.")
    if len(classes) > MAX_CLASSES:
        raise SkyleafError(
            f"{source}: '{target.name}' is text with {len(classes):,} values ({listed(classes, 3)}); "
            f"a target is numbers without units, or at most {MAX_CLASSES} classes."
        )
    return values, classes


def _check_size(table: pd.DataFrame, folds: Folds, source: object) -> None:
    if not MIN_ROWS <= len(table) <= MAX_ROWS or not 0 < table.size <= MAX_CELLS:
        raise SkyleafError(
            f"{source}: has {len(table):,} rows with a target and {table.shape[1]:,} features; a fit needs "
            f"{MIN_ROWS} to {MAX_ROWS:,} rows, and 1 to {MAX_CELLS:,} values."
        )
    if min((split.train.sum() for split in folds.outer()), default=0) < 3:
        raise SkyleafError(
            f"{source}: holding out {folds.description} leaves under 3 rows to learn from; use finer groups."
        )
