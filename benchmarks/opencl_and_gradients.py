"""Measures the opencl backend and the gradients against their baselines, and prints the tables.

usage: opencl_and_gradients.py DATA [--build build] [--parts cuda,opencv,torch,style] [--output FOLDER]

  cuda    opencl against the cuda backend, in FP32, before and after tuning. It needs an NVIDIA GPU
  opencv  opencl against the OpenCL target of OpenCV's dnn, on the same device. It needs OpenCV
  torch   VGG-19's style loss and gradient against PyTorch's, without TF32. It needs PyTorch, onnx and Pillow
  style   examples/style_transfer on each backend. The pictures are left in FOLDER

The build needs its tests. A backend that this machine lacks is left out.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
VGG = "models/onnx/vgg19-features.onnx"
# The example's: each tensor, its weight, and whether its Gram matrix is compared.
TERMS = [("relu4_2", 1.0, False), *((f"relu{i}_1", 1000 / min(32 << i, 512) ** 2, True) for i in range(1, 6))]


def run(*command: object) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return result.stdout


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def times_ms(action: Callable[[], object], repeats: int) -> list[float]:
    action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return times


class Comparison:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch = arguments, scratch
        self.data: Path = arguments.data
        self.build: Path = arguments.build
        machine = json.loads(
            subprocess.run(
                [self.build / "saccade", "doctor", "--json"], capture_output=True, check=False
            ).stdout
        )
        self.has_cuda = machine["float"]["backend"] != "cpu"
        present = {"cpu": True, "cuda": self.has_cuda, "opencl": bool(machine["opencl"])}
        self.backends = [name for name in arguments.backends.split(",") if present[name]]

    def bench(self, model: str, backend: str, *options: object) -> float:
        random = ["--random-weights"] if model.startswith("architectures") else []
        how = ["--backend", backend, "--precision", "fp32", "--json", *random, *options]
        return float(
            json.loads(run(self.build / "saccade", "bench", "--model", self.data / model, *how))["ms"]
        )

    def cuda(self) -> None:
        if not self.has_cuda:
            return
        print_heading("Model", "Batch", "cuda, ms", "opencl, ms", "Share", "opencl tuned, ms", "Share")
        for batch in (32, 1):
            for model in ("models/onnx/yolov8n.onnx", "architectures/yolov3-spp.cfg"):
                theirs = self.bench(model, "cuda", "--batch", batch)
                plain, tuned = (
                    self.bench(model, "opencl", "--batch", batch, *more) for more in ([], ["--tune"])
                )
                print_row(Path(model).stem, batch, theirs, plain, theirs / plain, tuned, theirs / tuned)

    def opencv(self) -> None:
        """Ours includes pre-processing a 1080p frame, and NMS. OpenCV's is only the network."""
        os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":GPU:" if self.has_cuda else ":CPU:")
        os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"
        import cv2

        if not cv2.ocl.useOpenCL():
            raise RuntimeError("OpenCV found no OpenCL device")
        print_heading(
            "Model",
            f"OpenCV {cv2.__version__} on {cv2.ocl.Device.getDefault().name()}, ms",
            "opencl, ms",
            "Ratio",
        )
        for model, size in (("models/darknet/yolo-fastest-1.1.cfg", 320), (VGG, 224)):
            path = self.data / model
            net = cv2.dnn.readNet(str(path), "" if model == VGG else str(path.with_suffix(".weights")))
            net.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)
            blob = np.random.default_rng(1).random((1, 3, size, size), np.float32)

            def forward(net: Any = net, blob: Any = blob) -> None:
                net.setInput(blob)
                net.forward(net.getUnconnectedOutLayersNames())

            theirs = float(np.median(times_ms(forward, 5)))
            ours = self.bench(model, "opencl", "--size", size)
            print_row(path.stem, theirs, ours, theirs / ours)

    def pictures(self) -> tuple[Path, Path]:
        return self.data / "dog.jpg", self.arguments.style or sorted(
            (self.data / "coco128/images").iterdir()
        )[0]

    def torch(self) -> None:
        import onnx
        import torch
        from PIL import Image
        from torch.nn import functional

        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        size, stem = self.arguments.size, self.scratch / "vgg"
        mean = np.array([103.939, 116.779, 123.68], "f4")[:, None, None]
        x, aim = (
            np.asarray(Image.open(path).convert("RGB").resize((size, size)), "f4").transpose(2, 0, 1)[
                None, ::-1
            ]
            - mean
            for path in self.pictures()
        )
        if self.arguments.dither:
            x = (x + np.random.default_rng(1).uniform(-0.5, 0.5, x.shape)).astype("f4")
        np.save(f"{stem}.npy", x)
        np.save(f"{stem}.target.npy", aim)

        def theirs(graph: Any, device: str, kind: Any) -> Callable[[], Any]:
            weights = {
                w.name: torch.tensor(onnx.numpy_helper.to_array(w), dtype=kind, device=device)
                for w in graph.initializer
            }
            layers = {
                "Conv": lambda *inputs: functional.conv2d(*inputs, padding=1),
                "Relu": functional.relu_,
                "MaxPool": lambda image: functional.max_pool2d(image, 2),
                "AveragePool": lambda image: functional.avg_pool2d(image, 2),
            }

            def features(image: Any) -> list[Any]:
                values = {graph.input[0].name: image, **weights}
                for node in graph.node:
                    values[node.output[0]] = layers[node.op_type](*(values[name] for name in node.input))
                rows = [values[name][0].flatten(1) for name, _, _ in TERMS]
                return [r @ r.T / r.shape[1] if term[2] else r for r, term in zip(rows, TERMS, strict=True)]

            targets = features(torch.tensor(aim, dtype=kind, device=device))

            def gradient() -> Any:
                image = torch.tensor(x, dtype=kind, device=device, requires_grad=True)
                triples = zip(TERMS, features(image), targets, strict=True)
                loss: Any = sum(term[1] * functional.mse_loss(own, target) for term, own, target in triples)
                loss.backward()
                loss.item()
                return image.grad.cpu().numpy()

            return gradient

        def error(actual: Any, wanted: Any) -> float:
            return float(np.linalg.norm(actual - wanted) / np.linalg.norm(wanted))

        print_heading(
            "Pooling",
            "Backend",
            "From PyTorch's FP64",
            "From its FP32",
            "Its FP32 from its FP64",
            "ms",
            "PyTorch, ms",
            "Ratio",
        )
        terms = [word for name, weight, gram in TERMS for word in ("--term", name, weight, int(gram))]
        model = onnx.load(self.data / VGG)
        for pooling in ("MaxPool", "AveragePool"):
            for node in model.graph.node:
                node.op_type = pooling if node.op_type == "MaxPool" else node.op_type
                if node.op_type == "AveragePool":
                    window = [one for one in node.attribute if one.name in ("kernel_shape", "strides")]
                    node.ClearField("attribute")
                    node.attribute.extend(window)
            onnx.save(model, self.scratch / "vgg.onnx")
            baselines: dict[str, tuple[Any, Any, float]] = {}
            for backend in self.backends:
                device = "cuda" if backend != "cpu" and self.has_cuda else "cpu"
                if device not in baselines:
                    in_fp32, in_fp64 = (
                        theirs(model.graph, device, kind) for kind in (torch.float32, torch.float64)
                    )
                    baselines[device] = in_fp64(), in_fp32(), min(times_ms(in_fp32, self.repeats(device)))
                exact, single, their_ms = baselines[device]
                how = ["--backend", backend, "--repeats", self.repeats(device) + 1, "--stems", stem]
                ms = float(
                    run(
                        self.build / "tests/loss_tool", "--model", self.scratch / "vgg.onnx", *terms, *how
                    ).split()[1]
                )
                ours = np.load(f"{stem}.gradient.npy")
                errors = error(ours, exact), error(ours, single), error(single, exact)
                print_row(pooling, backend, *errors, ms, their_ms, their_ms / ms)

    @staticmethod
    def repeats(device: str) -> int:
        return 20 if device == "cuda" else 2

    def style(self) -> None:
        print_heading("Backend", "Seconds", "Loss", "Over the first's")
        self.arguments.output.mkdir(parents=True, exist_ok=True)
        losses = []
        for backend in self.backends:
            files = [self.data / VGG, *self.pictures(), self.arguments.output / f"style-{backend}.jpg"]
            how = [
                "--backend",
                backend,
                "--size",
                self.arguments.size,
                "--iterations",
                self.arguments.iterations,
            ]
            start = time.perf_counter()
            output = run(self.build / "tests/style_transfer", *files, *how)
            losses.append(float(re.findall(r"loss (\S+) after", output)[0]))
            print_row(backend, time.perf_counter() - start, losses[-1], losses[-1] / losses[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--parts", default="cuda,opencv,torch,style")
    parser.add_argument("--backends", default="cuda,opencl,cpu", help="for torch and style")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--iterations", type=int, default=500)
    parser.add_argument("--dither", action="store_true", help="for torch: break the ties of flat regions")
    parser.add_argument("--style", type=Path, help="a picture")
    parser.add_argument("--output", type=Path, default=ROOT / "build/style")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(arguments, Path(scratch))
        for part in arguments.parts.split(","):
            getattr(comparison, part)()


if __name__ == "__main__":
    main()
