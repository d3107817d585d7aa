"""Adjusted line means and heritability, from the model trait = line + block + error."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class LineAnalysis(NamedTuple):
    """`means` has a row a line and a column a trait; `heritability` has a row a trait."""

    means: pd.DataFrame
    heritability: pd.DataFrame


def analyse(traits: pd.DataFrame, lines: pd.Series, blocks: pd.Series | None = None) -> LineAnalysis:
    """Least-squares line means, and broad-sense heritability on a line-mean basis.

    H² = Vg / (Vg + Ve / r), where r is the harmonic mean of the plots a line (Holland, Nyquist and
    Cervantes-Martínez 2003). The variances are Henderson's (1953) method 3, blocks fixed and lines random:
    for a balanced trial, the usual ANOVA. Plots that lack the trait, a line or a block are left out.
    """
    line, names = pd.factorize(lines)
    block = pd.factorize(blocks)[0] if blocks is not None else np.zeros(len(line), int)
    values = traits.to_numpy(float)
    known = np.isfinite(values) & ((line >= 0) & (block >= 0))[:, None]
    means, figures = np.full((len(names), values.shape[1]), np.nan), np.full((values.shape[1], 4), np.nan)
    pattern = pd.factorize(pd.Series([column.tobytes() for column in known.T], dtype=object))[0]
    for columns in (np.flatnonzero(pattern == each) for each in np.unique(pattern)):
        if (rows := known[:, columns[0]]).any():
            present, codes = np.unique(line[rows], return_inverse=True)
            design = codes, np.unique(block[rows], return_inverse=True)[1]
            means[np.ix_(present, columns)], figures[columns] = _fit(values[np.ix_(rows, columns)], *design)
    table = pd.DataFrame(figures, columns=["heritability", "line_variance", "error_variance", "replicates"])
    table.insert(0, "trait", traits.columns)
    return LineAnalysis(pd.DataFrame(means, pd.Index(names, name=lines.name), traits.columns), table)


def _fit(values: np.ndarray, line: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Line means, (lines, traits), and four figures a trait. Lines are absorbed; blocks are solved for."""
    counts = np.zeros((line.max() + 1, block.max() + 1))
    np.add.at(counts, (line, block), 1)
    per_line, per_block = counts.sum(axis=1), counts.sum(axis=0)
    plain = _sums(values, line) / per_line[:, None]
    information = np.diag(per_block) - counts.T @ (counts / per_line[:, None])
    scales, axes = np.linalg.eigh(information)
    scales, axes = scales[scales > 1e-8], axes[:, scales > 1e-8]
    effects = axes / scales @ (axes.T @ _sums(values - plain[line], block))
    adjusted = plain - counts @ effects / per_line[:, None]

    error_df, line_df = len(line) - len(per_line) - len(scales), len(per_line) + len(scales) - len(per_block)
    if min(error_df, line_df) < 1:
        return adjusted, np.full((values.shape[1], 4), np.nan)
    error_squares = ((values - adjusted[line] - effects[block]) ** 2).sum(axis=0)
    within_blocks = ((values - (_sums(values, block) / per_block[:, None])[block]) ** 2).sum(axis=0)
    error = error_squares / error_df
    genetic = (within_blocks - error_squares - line_df * error) / (len(line) - (counts**2 / per_block).sum())
    genetic, replicates = genetic.clip(0), np.full(len(error), 1 / np.mean(1 / per_line))
    total = np.where(np.ptp(values, axis=0) > 0, genetic + error / replicates, np.nan)
    with np.errstate(invalid="ignore"):
        return adjusted, np.column_stack([genetic / total, genetic, error, replicates])


def _sums(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(codes).sum().to_numpy()
