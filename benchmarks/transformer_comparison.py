"""Times RT-DETR-R18 at 640 on one card: saccade's whole detector against torch.compile.

usage: transformer_comparison.py RT_DETR [--build build] [--batches 1 16] [--layers] [--no-torch]

RT_DETR is a clone of lyuwenyu/RT-DETR, which needs torchvision, SciPy and TensorBoard. The weights are
random. saccade is timed from 1080p NV12 frames to boxes on the host. PyTorch has its input ready and leaves
its boxes on the card: FP16, channels-last, frozen so that batch norm folds, cuDNN's search on, replayed as
a CUDA graph.
"""

import argparse
import importlib
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

SIZE = 640


class Detector(torch.nn.Module):
    def __init__(self, repository: Path) -> None:
        super().__init__()
        root = repository / "rtdetrv2_pytorch"
        sys.path.insert(0, str(root))
        # Their data sets need more packages, and the model's code imports only this name from there.
        sys.modules["src.data"] = data = ModuleType("src.data")
        vars(data)["DataLoader"] = torch.utils.data.DataLoader
        config = importlib.import_module("src.core").YAMLConfig(
            str(root / "configs/rtdetr/rtdetr_r18vd_6x_coco.yml"),
            PResNet={"pretrained": False},
            RTDETRTransformer={"eval_spatial_size": [SIZE, SIZE]},  # or it makes its anchors for every batch
        )
        self.model, self.postprocessor = config.model.deploy(), config.postprocessor.deploy()
        self.register_buffer("size", torch.tensor([[SIZE, SIZE]]))

    def forward(self, images: torch.Tensor) -> Any:
        return self.postprocessor(self.model(images), self.size)

    def in_fp16(self, device: str) -> torch.nn.Module:
        """The makers keep some tables as plain attributes, which `to` passes over."""
        for module in self.modules():
            for name, value in list(vars(module).items()):
                if isinstance(value, torch.Tensor):
                    setattr(module, name, value.to(device, torch.half if value.is_floating_point() else None))
        return self.to(device, torch.half, memory_format=torch.channels_last)


def bench(program: Path, model: Path, precision: str, batch: int, layers: bool) -> float:
    options = ["--precision", precision, "--batch", str(batch), "--random-weights"]
    command = [str(program), "bench", "--model", str(model), *options]
    if layers:
        subprocess.run([*command, "--layers"], stdout=sys.stderr, check=True)
    report = json.loads(subprocess.check_output([*command, "--json"]))
    if report["backend"] == "cpu" or report["precision"] != precision:
        raise SystemExit(f"saccade ran in {report['precision']} on {report['backend']}")
    return float(report["ms"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repository", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--layers", action="store_true", help="also show saccade's time for each kernel")
    parser.add_argument("--no-torch", action="store_true", help="leave out the baseline, which takes minutes")
    arguments = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).resolve().parent / "baselines"))
    median_ms = importlib.import_module("torch_fp16").median_ms
    torch.manual_seed(1)
    torch.backends.cudnn.benchmark = True
    importlib.import_module("torch._inductor.config").freezing = True  # type: ignore[attr-defined]

    detector = Detector(arguments.repository).eval()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "rt-detr-r18.onnx")
        torch.onnx.export(detector, (torch.rand(1, 3, SIZE, SIZE),), model, opset_version=16, dynamo=False)
        compiled = torch.compile(detector.in_fp16("cuda"), dynamic=False)
        print(torch.cuda.get_device_name())
        print("| Batch | torch.compile (ms) | FP16 (ms) | INT8 (ms) | FP16 over torch | INT8 over FP16 |")
        print("|---|---|---|---|---|---|")
        for batch in arguments.batches:
            baseline = math.nan if arguments.no_torch else median_ms(compiled, batch, SIZE)
            fp16, int8 = (
                bench(arguments.build / "saccade", model, precision, batch, arguments.layers)
                for precision in ("fp16", "int8")
            )
            figures = [baseline, fp16, int8, baseline / fp16, fp16 / int8]
            print(f"| {batch} |", " | ".join(f"{figure:.3g}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
