"""Fitting every candidate on every split, once."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from skyleaf.regression.candidates import CANDIDATES
from skyleaf.regression.folds import Split
from skyleaf.regression.forms import Form, evaluate
from skyleaf.regression.inputs import Filler
from skyleaf.regression.smooth import Training

_CELLS_AT_ONCE = 60_000_000


@dataclass(frozen=True)
class Trial:
    """The candidates as fitted on some rows, and their (rows, settings, outputs) for the `asked` rows."""

    filler: Filler
    forms: dict[str, Form]
    asked: np.ndarray
    outputs: dict[str, np.ndarray]

    def outputs_for(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: outputs[rows[self.asked]] for name, outputs in self.outputs.items()}


class Trials:
    """The trials that some splits need; splits with the same training rows share one."""

    def __init__(self, kept: Sequence[Split], passing: Sequence[Split]) -> None:
        """Forms stay in memory for the `kept` splits only."""
        self._kept = {split.train.tobytes() for split in kept}
        self._asked: dict[bytes, np.ndarray] = {}
        self._done: dict[bytes, Trial] = {}
        for train, test in (*kept, *passing):
            self._asked[train.tobytes()] = test | self._asked.get(train.tobytes(), False)

    def run(self, data: Training, names: list[str], report: Callable[[float], None]) -> None:
        """Fit on all cores, and `report` the share that is done."""
        from joblib import cpu_count
        from sklearn.exceptions import ConvergenceWarning
        from threadpoolctl import threadpool_limits

        workers = int(np.clip(_CELLS_AT_ONCE // data.x.size, 1, cpu_count()))
        with warnings.catch_warnings(), threadpool_limits(1 if workers > 1 else None):
            warnings.simplefilter("ignore", ConvergenceWarning)  # A rough fit only loses the contest.
            warnings.simplefilter("ignore", RuntimeWarning)
            with ThreadPoolExecutor(workers) as pool:
                trials = pool.map(lambda key: self._fit(key, data, names), self._asked)
                for key, trial in zip(self._asked, trials, strict=True):
                    self._done[key] = trial
                    report(len(self._done) / len(self._asked))

    def __getitem__(self, split: Split) -> Trial:
        return self._done[split.train.tobytes()]

    def held_out(self, splits: Sequence[Split]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The test rows of the splits, one split after another, and each candidate's outputs for them."""
        parts = [self[split].outputs_for(split.test) for split in splits]
        rows = np.concatenate([np.flatnonzero(split.test) for split in splits])
        return rows, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _fit(self, key: bytes, data: Training, names: list[str]) -> Trial:
        train, asked = np.frombuffer(key, bool), self._asked[key]
        filler = Filler.of(data.x[train])
        training, x = Training(filler(data.x[train]), data.y[train], data.seed), filler(data.x[asked])
        forms = {name: CANDIDATES[name](training) for name in names}
        outputs = {name: evaluate(form, x) for name, form in forms.items()}
        return Trial(filler, forms if key in self._kept else {}, asked, outputs)
