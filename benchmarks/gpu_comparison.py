"""Times saccade and its baselines on one card, and prints the tables of docs/performance.md.

usage: gpu_comparison.py DATA [--build build] [--release OLD_BUILD]
                         [--parts floor,boards,crowded,torch,precisions]

DATA holds architectures/*.cfg, models/onnx/, calibration/ and coco128/. It needs nvcc, cuDNN, PyTorch,
OpenCV and the onnx package. Slow preparation runs side by side; everything that is timed runs alone.

`boards` and `crowded` compare with the build folder of an earlier release. Both builds need the target
sliced_benchmark: copy sliced.cpp and CMakeLists.txt from this folder to a release that lacks it.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

BASELINES = Path(__file__).resolve().parent / "baselines"
DARKNET = {"yolov3-tiny": 416, "yolov4-tiny": 416, "yolov3-spp": 608, "yolov4": 608}
NETWORKS = [*DARKNET, "yolov8n"]
BATCHES = (1, 32)
LARGE = "yolov3-spp"
LARGE_GOP = 141.4
BOARD_CASES = [("yolov8n", 87), ("yolox_nano", 87), ("yolov8n", 72), ("yolov4", 72), ("yolov4-tiny", 53)]
BOARD_BATCH = 16  # and as many slices

Case = tuple[str, int]  # a network and a batch


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def milliseconds(output: str) -> list[float]:
    return [float(ms) for ms in re.findall(r"([0-9.]+) ms", output)]


def time_in_turn(workers: Mapping[Case, subprocess.Popen[str]]) -> dict[Case, float]:
    """Each says when it is ready, and times its network when it is given a line."""
    for worker in workers.values():
        assert worker.stdout is not None
        worker.stdout.readline()
    return {case: milliseconds(worker.communicate("\n")[0])[0] for case, worker in workers.items()}


def print_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def xnor_form(cfg: str) -> str:
    """Every convolution becomes 1-bit, except the first and the heads' last."""
    sections = cfg.split("[convolutional]")
    inner = [
        text if "activation=linear" in text.split("[")[0] else "\nxnor=1" + text for text in sections[2:]
    ]
    return "[convolutional]".join(sections[:2] + inner)


def write_nv12(pictures: Sequence[Path], path: Path) -> None:
    """Each picture stretched to 1080p."""
    with path.open("wb") as file:
        for picture in pictures:
            bgr = cv2.resize(np.asarray(cv2.imread(str(picture))), (1920, 1080))
            planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
            file.write(planes[:1080].tobytes() + planes[1080:].reshape(2, -1).T.tobytes())


def most_crowded(folder: Path, count: int) -> list[Path]:
    coco = json.loads((folder / "instances.json").read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    objects = Counter(annotation["image_id"] for annotation in coco["annotations"])
    return [folder / "images" / names[image] for image, _ in objects.most_common(count)]


class Comparison:
    def __init__(self, build: Path, release: Path | None, data: Path, scratch: Path) -> None:
        self.build, self.release, self.data, self.scratch = build, release, data, scratch
        self.program = build / "saccade"
        self.torch: dict[Case, float] = {}

    def source(self, network: str) -> Path:
        return self.data / (
            f"architectures/{network}.cfg" if network in DARKNET else f"models/onnx/{network}.onnx"
        )

    def quantise(self, network: str) -> None:
        weights = ["--random-weights"] if network in DARKNET else ["--calibration", self.data / "calibration"]
        run(
            (self.release or self.build) / "saccade",  # a release reads no later one's files
            "-q",
            "quantize",
            "-m",
            self.source(network),
            *weights,
            "-o",
            self.scratch / f"{network}.sac",
        )

    def start_torch(self, network: str, batch: int) -> subprocess.Popen[str]:
        arguments = [
            BASELINES / "torch_fp16.py",
            self.source(network),
            DARKNET[network],
            batch,
            "--compile",
            "--wait",
        ]
        pipe = subprocess.PIPE
        return subprocess.Popen([sys.executable, *map(str, arguments)], stdin=pipe, stdout=pipe, text=True)

    def prepare(self, parts: Sequence[str]) -> None:
        cases = [(network, batch) for network in DARKNET for batch in BATCHES if "torch" in parts]
        workers = {case: self.start_torch(*case) for case in cases}
        with ThreadPoolExecutor(len(NETWORKS) + 2) as pool:
            jobs = pool.map(self.quantise, [*NETWORKS, "yolox_nano"])
            run(
                "nvcc",
                "-O2",
                "-std=c++17",
                BASELINES / "cudnn_convs.cu",
                "-lcudnn",
                "-o",
                self.scratch / "cudnn",
            )
            write_nv12(sorted((self.data / "coco128/images").iterdir()), self.scratch / "all.nv12")
            write_nv12(most_crowded(self.data / "coco128", BOARD_BATCH), self.scratch / "crowded.nv12")
            list(jobs)
        self.torch = time_in_turn(workers)

    def bench(self, model: Path, batch: int, *options: object) -> dict[str, float]:
        command = [
            self.program,
            "-q",
            "bench",
            "-m",
            model,
            "--batch",
            batch,
            "--seconds",
            0.5,
            "--json",
            *options,
        ]
        if model.stem not in (*DARKNET, "xnor"):  # a trained model, whose time depends on the scene
            command += ["--pictures", self.data / "coco128/images"]
        report: dict[str, float] = json.loads(run(*command))
        return report

    def ours(self, network: str, batch: int, *options: object) -> float:
        return self.bench(self.scratch / f"{network}.sac", batch, *options)["ms"]

    def start_cudnn(self, network: str, precision: str, batch: int) -> subprocess.Popen[str]:
        if network in DARKNET:
            layers = run(sys.executable, BASELINES / "darknet_cfg.py", self.source(network), DARKNET[network])
        else:
            layers = run(sys.executable, BASELINES / "onnx_convs.py", self.source(network))
        environment = {**os.environ, "ONLY": precision, "LOCK": str(self.scratch / "lock")}
        pipe = subprocess.PIPE
        worker = subprocess.Popen(
            [self.scratch / "cudnn", str(batch)], stdin=pipe, stdout=pipe, text=True, env=environment
        )
        assert worker.stdin is not None
        print(layers, "end", file=worker.stdin, flush=True)
        return worker

    def floor(self) -> None:
        print_heading(
            "Network",
            "Batch",
            "cuDNN INT8 convolutions, ms",
            "saccade INT8, ms",
            "Floor / ours",
            "The same under `--as-sm 87`",
            "Start, ms",
            "MB",
        )
        cases = [(network, batch) for network in NETWORKS for batch in BATCHES]
        floors = time_in_turn({case: self.start_cudnn(case[0], "int8", case[1]) for case in cases})
        ratios, as_orin = [], []
        for network in NETWORKS:
            for batch in BATCHES:
                floor = floors[network, batch]
                ours = self.bench(self.scratch / f"{network}.sac", batch)
                ratios.append(floor / ours["ms"])
                as_orin.append(floor / self.ours(network, batch, "--as-sm", 87))
                print_row(
                    network,
                    batch,
                    floor,
                    ours["ms"],
                    ratios[-1],
                    as_orin[-1],
                    ours["startup_ms"],
                    round(ours["memory_mb"]),
                )
        print_row("Geometric mean", "", "", "", *map(statistics.geometric_mean, (ratios, as_orin)), "", "")

    def against_torch(self) -> None:
        print_heading(
            "Network", "Batch", "torch.compile FP16, ms", "saccade FP16, ms", "torch / FP16", "FP16 / INT8"
        )
        for (network, batch), torch in self.torch.items():
            half = self.ours(network, batch, "--precision", "fp16")
            print_row(network, batch, torch, half, torch / half, half / self.ours(network, batch))

    def precisions(self) -> None:
        xnor = self.scratch / "xnor.cfg"
        xnor.write_text(xnor_form(self.source(LARGE).read_text()))
        times = {
            "`cuda` FP32": self.ours(LARGE, 32, "--precision", "fp32"),
            "`tensor-core` FP16": self.ours(LARGE, 32, "--precision", "fp16"),
            "`cuda` FP16 (`half2`)": self.ours(LARGE, 32, "--precision", "fp16", "--backend", "cuda"),
            "`cudnn` FP16": self.ours(LARGE, 32, "--precision", "fp16", "--backend", "cudnn"),
            "`dp4a` INT8": self.ours(LARGE, 32, "--backend", "dp4a"),
            "cuDNN's INT8x4 convolutions alone": time_in_turn(
                {(LARGE, 32): self.start_cudnn(LARGE, "int8x4", 32)}
            )[LARGE, 32],
            "`tensor-core` INT8": self.ours(LARGE, 32),
            "`tensor-core` 1-bit": self.bench(xnor, 32, "--random-weights")["ms"],
        }
        print_heading(f"{LARGE}, batch 32", "ms", "Top/s", "Over our FP32", "Over our FP16")
        for name, ms in times.items():
            print_row(
                name,
                ms,
                round(32 * LARGE_GOP / ms),
                times["`cuda` FP32"] / ms,
                times["`tensor-core` FP16"] / ms,
            )

    def in_turns(self, network: str, frames: str, *arguments: object, turns: int = 1) -> list[float]:
        """The release's milliseconds, this build's, and their ratio, with sliced_benchmark's `arguments`."""
        if self.release is None:
            raise SystemExit("this part needs --release")
        files = (self.scratch / f"{network}.sac", self.scratch / f"{frames}.nv12")
        programs = [build / "benchmarks/sliced_benchmark" for build in (self.release, self.build)]
        times = [[milliseconds(run(one, *files, *arguments))[0] for one in programs] for _ in range(turns)]
        old, new = map(statistics.median, zip(*times, strict=True))
        return [old, new, old / new]

    def boards(self) -> None:
        columns = ("release, ms", "now, ms", "ratio")
        print_heading(
            "Network",
            "`--as-sm`",
            *(f"{where}: {column}" for where in ("Whole card", "Slices") for column in columns),
        )
        for network, sm in BOARD_CASES:
            whole = self.in_turns(network, "all", 0, BOARD_BATCH, sm, 0.25, turns=3)
            print_row(network, sm, *whole, *self.in_turns(network, "all", BOARD_BATCH, 1, sm, 0.25))

    def crowded(self) -> None:
        print_heading("Network", "`--as-sm`", "Batch", "Release, ms", "Now, ms", "Ratio")
        for network in ("yolov8n", "yolox_nano"):
            for sm, batch in ((90, 1), (90, BOARD_BATCH), (87, BOARD_BATCH), (72, BOARD_BATCH)):
                print_row(network, sm, batch, *self.in_turns(network, "crowded", 0, batch, sm, 0.005))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--release", type=Path)
    parser.add_argument("--parts", default="floor,boards,crowded,torch,precisions")
    arguments = parser.parse_args()
    parts = arguments.parts.split(",")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch  # no tuning cache: these are the default kernels
        comparison = Comparison(arguments.build, arguments.release, arguments.data, Path(scratch))
        tables = {
            "floor": comparison.floor,
            "torch": comparison.against_torch,
            "precisions": comparison.precisions,
            "boards": comparison.boards,
            "crowded": comparison.crowded,
        }
        print(run("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").strip())
        comparison.prepare(parts)
        for part in parts:
            tables[part]()


if __name__ == "__main__":
    main()
