"""Whole `fit` and `predict` commands on 200 rows, against nested tuning of three models in scikit-learn."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import field_sets
from benchmarks.common import print_table, seconds, skyleaf_process


def peer(x: pd.DataFrame, y: pd.Series) -> None:
    grid = [
        {"model": [Ridge()], "model__alpha": np.logspace(-3, 5, 28)},
        {"model": [PLSRegression()], "model__n_components": range(1, 26)},
        {"model": [RandomForestRegressor(max_features=0.1, min_samples_leaf=2)]},
    ]
    search = GridSearchCV(Pipeline([("scale", StandardScaler()), ("model", Ridge())]), grid, cv=4)
    cross_val_predict(search, x.to_numpy(), y, cv=5)
    search.fit(x.to_numpy(), y)


def main() -> None:
    table = field_sets.wheat().head(200).filter(regex="^(wl|E1)")
    with tempfile.TemporaryDirectory() as name:
        file, model = Path(name, "table.csv"), Path(name, "model")
        table.to_csv(file, index=False)
        fit = skyleaf_process("fit", file, "--target", "E1", "-o", model)
        predict = skyleaf_process("predict", model, file, "-o", Path(name, "predicted"))
    peer_s = seconds(lambda: peer(table.drop(columns="E1"), table["E1"]))
    row = {"fit, 11 models and report, s": fit.seconds, "peak MB": fit.peak_mb, "predict, s": predict.seconds}
    print_table([row | {"scikit-learn, 3 models, s": peer_s, "times faster": peer_s / fit.seconds}])


if __name__ == "__main__":
    main()
