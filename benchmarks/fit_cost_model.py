"""Fits the weights of the GPU's cost model to timings, and says how much its choices lose to the best ones.

usage: SACCADE_TUNE_LOG=tune.tsv saccade bench --tune ...      (for several models and batches)
       fit_cost_model.py tune.tsv [--ghz 1.755] [--write]

The weights are the second arguments of `cost.add("name", ...)` in hal/backends/cuda.
--write replaces them there.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SOURCES = sorted((Path(__file__).resolve().parents[1] / "hal" / "backends" / "cuda").glob("*.cpp"))
WEIGHT = re.compile(r'(cost\.add\(\s*"([^"]+)",\s*)([0-9.e+-]+)')
RESOURCES = 6  # the last overlaps nothing
SHARED_ERROR = 0.5  # how much a layer's level counts: it decides what is fused, but not which tile is taken
PRIOR = 0.05  # holds a weight where it is, if the timings say nothing of it


class Timings:
    """Lines of: layer, choice, milliseconds, and `name:resource:count;` for each term."""

    def __init__(self, rows: list[list[str]], ghz: float) -> None:
        self.layers, self.layer = np.unique([row[0] for row in rows], return_inverse=True)
        self.cycles = np.array([float(row[2]) * ghz * 1e6 for row in rows])
        terms = [[term.split(":") for term in row[3].split(";")[:-1]] for row in rows]
        self.names = [term[0] for term in terms[0]]
        self.membership = np.eye(RESOURCES)[[int(term[1]) for term in terms[0]]]
        self.counts = np.array([[float(term[2]) for term in row] for row in terms])
        self.best = np.full(len(self.layers), np.inf)
        np.minimum.at(self.best, self.layer, self.cycles)
        self.importance = (self.best[self.layer] / self.cycles) ** 4
        self.importance /= np.bincount(self.layer, self.importance)[self.layer]

    def estimate(self, weights: Floats) -> tuple[Floats, Floats]:
        """The cycles, and the slopes of their logarithm against those of the weights."""
        parts = self.counts * weights
        loads = parts @ self.membership
        norm = np.linalg.norm(loads[:, :-1], axis=1)
        slopes = loads / norm[:, None]
        slopes[:, -1] = 1
        cycles = loads[:, -1] + norm
        return cycles, parts * (slopes @ self.membership.T) / cycles[:, None]

    def residuals(self, errors: Floats) -> Floats:
        """For each column: the errors within each layer, mostly of its fast choices, and its own."""
        shared = np.stack([np.bincount(self.layer, self.importance * column) for column in errors.T], axis=1)
        within = np.sqrt(self.importance)[:, None] * (errors - shared[self.layer])
        return np.concatenate([within, SHARED_ERROR * shared])

    def fit(self, start: Floats) -> Floats:
        """By Gauss-Newton steps on the weights' logarithms."""
        logs = np.log(start)
        for _ in range(40):
            cycles, slopes = self.estimate(np.exp(logs))
            both = self.residuals(np.column_stack([np.log(cycles / self.cycles), slopes]))
            error, jacobian = both[:, 0], both[:, 1:]
            gradient = jacobian.T @ error + PRIOR**2 * (logs - np.log(start))
            curvature = jacobian.T @ jacobian + 4 * PRIOR**2 * np.eye(len(logs))
            logs -= np.clip(0.7 * np.linalg.solve(curvature, gradient), -0.4, 0.4)
        return np.exp(logs)

    def losses(self, weights: Floats) -> str:
        """The time of the model's choices over that of the best, for each instruction and batch."""
        estimates = self.estimate(weights)[0]
        totals: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
        for index, name in enumerate(self.layers):
            rows = np.flatnonzero(self.layer == index)
            chosen = self.cycles[rows[estimates[rows].argmin()]]
            totals[" ".join(name.split()[:2])] += (chosen, self.best[index])
        spread = np.std(np.log(estimates / self.cycles))
        losses = "; ".join(f"{name} {chosen / best:.3f}" for name, (chosen, best) in totals.items())
        return f"{losses}; estimates are within {spread:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("log", type=Path)
    parser.add_argument("--ghz", type=float, default=1.755, help="the GPU's clock while it was timed")
    parser.add_argument("--write", action="store_true", help="put the fitted weights into the source")
    arguments = parser.parse_args()
    weights = {
        name: float(value) for source in SOURCES for _, name, value in WEIGHT.findall(source.read_text())
    }
    kernels = defaultdict(list)  # each kernel has terms of its own, and is known by its first
    for line in arguments.log.read_text().splitlines():
        row = line.split("\t")
        kernels[row[3].partition(":")[0]].append(row)
    for rows in kernels.values():
        timings = Timings(rows, arguments.ghz)
        present = np.array([weights[name] for name in timings.names])
        fitted = timings.fit(present)
        print("present:", timings.losses(present))
        print("fitted: ", timings.losses(fitted))
        weights.update(zip(timings.names, fitted, strict=True))
    for source in SOURCES if arguments.write else []:
        text = source.read_text()
        if WEIGHT.search(text):
            source.write_text(WEIGHT.sub(lambda match: f"{match[1]}{weights[match[2]]:.3g}", text))


if __name__ == "__main__":
    main()
