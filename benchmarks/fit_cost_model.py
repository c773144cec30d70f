"""Fits the weights of hal/backends/cuda/cost.cpp to timings, and says how much its choices lose to the best ones.

usage: SACCADE_TUNE_LOG=tune.tsv saccade bench --tune ...      (for several models and batches)
       fit_cost_model.py tune.tsv [--ghz 1.755]
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Floats = NDArray[np.float64]
COST_CPP = Path(__file__).resolve().parents[1] / "hal" / "cuda" / "cost.cpp"


class Timings:
    """Lines of: shape, tiling, milliseconds, and `resource:count` for each term."""

    def __init__(self, path: Path, ghz: float) -> None:
        rows = [line.split("\t") for line in path.read_text().splitlines()]
        self.shapes, self.shape = np.unique([row[0] for row in rows], return_inverse=True)
        self.cycles = np.array([float(row[2]) * ghz * 1e6 for row in rows])
        self.counts = np.array([[float(term.split(":")[1]) for term in row[3].split()] for row in rows])
        resources = np.array([int(term.split(":")[0]) for term in rows[0][3].split()])
        self.membership = np.eye(resources.max() + 1)[resources]
        self.best = np.full(len(self.shapes), np.inf)
        np.minimum.at(self.best, self.shape, self.cycles)

    def estimate(self, weights: Floats) -> Floats:
        loads = (self.counts * weights) @ self.membership
        return loads[:, -1] + np.linalg.norm(loads[:, :-1], axis=1)

    def fit(self, start: Floats) -> Floats:
        """Only the order within a shape matters, and mostly among its fast tilings."""
        importance = (self.best[self.shape] / self.cycles) ** 4
        importance /= np.bincount(self.shape, importance)[self.shape]

        def residuals(logs: Floats) -> Floats:
            error = np.log(self.estimate(np.exp(logs)) / self.cycles)
            shared = np.bincount(self.shape, importance * error)
            within = np.sqrt(importance) * (error - shared[self.shape])
            return np.concatenate([within, 0.2 * shared, 0.01 * (logs - np.log(start))])

        return np.exp(least_squares(residuals, np.log(start), max_nfev=30).x)

    def losses(self, weights: Floats) -> str:
        """The time of the model's choices over that of the best, for each instruction and batch."""
        estimates = self.estimate(weights)
        totals: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
        for index, name in enumerate(self.shapes):
            rows = np.flatnonzero(self.shape == index)
            totals[" ".join(name.split()[:2])] += (
                self.cycles[rows[estimates[rows].argmin()]],
                self.best[index],
            )
        return "; ".join(f"{name} {chosen / best:.3f}" for name, (chosen, best) in totals.items())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("log", type=Path)
    parser.add_argument("--ghz", type=float, default=1.755, help="the GPU's clock while it was timed")
    arguments = parser.parse_args()
    timings = Timings(arguments.log, arguments.ghz)
    table = re.split(r"kWeights\[kCostTerms\] = \{|\};", COST_CPP.read_text())[1]
    present = np.array([float(weight) for weight in table.split(",")])
    fitted = timings.fit(present)
    print("present:", timings.losses(present))
    print("fitted: ", timings.losses(fitted))
    print(", ".join(f"{weight:.3g}" for weight in fitted))


if __name__ == "__main__":
    main()
