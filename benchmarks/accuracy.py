#!/usr/bin/env python3
"""Measures what INT8 costs the five COCO models, and how well `saccade quantize` predicts it.

    benchmarks/accuracy.py $SACCADE_TEST_DATA [--parts loss estimate backends] [--models NAME...]
        [--set coco128]

It prints the tables of docs/quantisation.md. It needs only Python's own library.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MODELS = {
    "yolov8n": "onnx/yolov8n.onnx",
    "yolov5n": "onnx/yolov5n_fp16.onnx",
    "yolox_nano": "onnx/yolox_nano.onnx",
    "yolo-fastest-xl": "darknet/yolo-fastest-1.1-xl.cfg",
    "yolo-fastest": "darknet/yolo-fastest-1.1.cfg",
}

# Deliberately bad quantisations, as a card's net_quantization_param.
SPOILED = {
    "6-bit activations": {"bitwidth_activations": 6},
    "5-bit activations": {"bitwidth_activations": 5},
    "5-bit weights": {"bitwidth_weights": 5},
    "ranges cut to half": {"range_expansion_factor": 0.5},
}
SUBSETS = range(3)


@dataclass
class Result:
    ap: float
    report: dict[str, Any]
    seconds: float


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.data: Path = arguments.data.resolve()
        self.scratch = scratch
        images = sorted((self.data / "calibration").iterdir())
        for subset in SUBSETS:  # each leaves out a different third
            (scratch / str(subset)).mkdir()
            for index, image in enumerate(images):
                if index % len(SUBSETS) != subset:
                    (scratch / str(subset) / image.name).symlink_to(image)

    def run(self, *words: object, backend: str = "") -> dict[str, Any]:
        options = [
            "--json",
            "--backend",
            backend or self.arguments.backend,
            "--threads",
            self.arguments.threads,
        ]
        command = [str(word) for word in (self.arguments.saccade, *words, *options)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SystemExit(f"{' '.join(command)}\n{result.stderr}")
        return dict(json.loads(result.stdout))

    def ap(self, model: Path, *words: str, backend: str = "") -> float:
        coco = self.data / self.arguments.set
        truth = ["--annotations", coco / "instances.json", "--images", coco / "images"]
        return float(self.run("eval", "--model", model, *truth, *words, backend=backend)["ap"])

    def path(self, name: str) -> Path:
        return self.data / "models" / MODELS[name]

    def float_ap(self, name: str) -> float:
        return self.ap(self.path(name), "--precision", "fp32")

    def quantise(self, model: Path, subset: int, output: Path, *words: str, backend: str = "") -> Result:
        start = time.monotonic()
        calibration = ["--calibration", self.scratch / str(subset)]
        report = self.run("quantize", "--model", model, *calibration, "-o", output, *words, backend=backend)
        seconds = time.monotonic() - start
        return Result(self.ap(output), report, seconds)

    def by_default(self, name: str, subset: int) -> Result:
        return self.quantise(self.path(name), subset, self.scratch / f"{name}-{subset}.sac")

    def spoiled(self, name: str, how: str) -> Result:
        card = self.scratch / f"{name} {how}.yaml"
        card.write_text(json.dumps({"path": str(self.path(name)), "net_quantization_param": SPOILED[how]}))
        return self.quantise(card, 0, card.with_suffix(".sac"), "--max-loss", "100")

    def made_on_cpu(self, name: str) -> tuple[float, float]:
        output = self.scratch / f"{name}-cpu.sac"
        result = self.quantise(self.path(name), 0, output, backend="cpu")
        return self.ap(output, backend="cpu"), result.ap


def print_table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    titles = list(titles)
    for row in (titles, ["---"] * len(titles), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def estimate_of(result: Result) -> str:
    return f"{result.report['estimated_loss']:.2f}" if result.report["verified"] else "not verified"


def print_losses(floats: dict[str, Future[float]], runs: dict[str, list[Future[Result]]]) -> None:
    rows, losses = [], []
    for name, futures in runs.items():
        exact, results = floats[name].result(), [future.result() for future in futures]
        losses.append(exact - statistics.mean(result.ap for result in results))
        rows.append(
            [
                name,
                f"{exact:.2f}",
                ", ".join(f"{result.ap:.2f}" for result in results),
                f"{losses[-1]:.2f}",
                ", ".join(estimate_of(result) for result in results),
                f"{min(result.report['int8_share'] for result in results):.1%}",
                str(max(len(result.report["kept_layers"]) for result in results)),
                f"{max(result.seconds for result in results):.1f}",
            ]
        )
    titles = ["Model", "Float", "INT8", "Mean loss", "Estimates", "In INT8", "Layers kept", "Seconds"]
    print_table(titles, [*rows, ["mean", "", "", f"{statistics.mean(losses):.2f}", "", "", "", ""]])


def print_estimates(floats: dict[str, Future[float]], runs: dict[str, list[Future[Result]]]) -> None:
    def cell(name: str, result: Result) -> str:
        return f"{estimate_of(result)} / {floats[name].result() - result.ap:.2f}"

    rows = [[name, *(cell(name, future.result()) for future in futures)] for name, futures in runs.items()]
    print_table(["Estimated / true loss", *SPOILED], rows)
    pairs = [
        (result.report["estimated_loss"], floats[name].result() - result.ap)
        for name, futures in runs.items()
        for result in (future.result() for future in futures)
        if result.report["verified"]
    ]
    correlation = statistics.correlation([estimate for estimate, _ in pairs], [true for _, true in pairs])
    print(f"The correlation of estimated and true loss is {correlation:.2f}.\n")


def parse_arguments() -> argparse.Namespace:
    parts = ["loss", "estimate", "backends"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds models/, calibration/ and the sets")
    parser.add_argument("--set", default="coco500", help="the images to score on")
    parser.add_argument("--saccade", type=Path, default=Path(__file__).parents[1] / "build" / "saccade")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--threads", type=int, default=2, help="for each job")
    parser.add_argument("--jobs", type=int, default=max(1, len(os.sched_getaffinity(0)) * 3 // 4))
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()

    def models_for(*parts: str) -> list[str]:
        return arguments.models if set(parts) & set(arguments.parts) else []

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        bench = Bench(arguments, Path(scratch))
        portable = {m: pool.submit(bench.made_on_cpu, m) for m in models_for("backends")}
        floats = {m: pool.submit(bench.float_ap, m) for m in models_for("loss", "estimate")}
        good = {m: [pool.submit(bench.by_default, m, s) for s in SUBSETS] for m in models_for("loss")}
        bad = {m: [pool.submit(bench.spoiled, m, how) for how in SPOILED] for m in models_for("estimate")}
        if good:
            print_losses(floats, good)
        if bad:
            print_estimates(floats, bad)
        if portable:
            rows = [[name, *(f"{ap:.2f}" for ap in future.result())] for name, future in portable.items()]
            print_table(["Made on cpu", "AP on cpu", f"AP on {arguments.backend}"], rows)


if __name__ == "__main__":
    main()
