"""Exports small detectors with seeded random weights from their makers' own packages.

usage: export_families.py FOLDER [NAME...]

It needs the packages of requirements.txt beside it. tests/e2e/test_onnx_families.py reads the folder.
Exports of one architecture share their weights, so each can be the oracle for another.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

# Ultralytics reads these on import. Without them it goes online, installs packages and keeps settings.
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
os.environ["YOLO_CONFIG_DIR"] = tempfile.gettempdir()

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402

HEIGHT, WIDTH = 128, 160

ULTRALYTICS: dict[str, tuple[str, dict[str, Any]]] = {
    "yolo11": ("yolo11n", {}),
    "yolo11-dynamic": ("yolo11n", {"dynamic": True}),
    "yolo11-unsimplified": ("yolo11n", {"dynamic": True, "simplify": False, "opset": 12}),
    "yolo11-half": ("yolo11n", {"quantize": 16}),
    "yolo11-batch2": ("yolo11n", {"batch": 2}),
    "yolo11-nms": ("yolo11n", {"nms": True, "iou": 0.5}),
    "yolo11-nms-dynamic": ("yolo11n", {"nms": True, "dynamic": True, "agnostic_nms": True}),
    "yolo11-default": ("yolo11n", {"imgsz": 640}),
    "yolo11-1class": ("yolo11n", {}),
    "yolo11-2class": ("yolo11n", {}),
    "yolov3-tiny": ("yolov3-tiny", {}),
    "yolov5u": ("yolov5n", {}),
    "yolov6": ("yolov6n", {}),
    "yolov8-ghost-p2": ("yolov8n-ghost-p2", {}),
    "yolov9": ("yolov9t", {}),
    "yolo12": ("yolo12n", {}),
    "yolov8-p6": ("yolov8n-p6", {"imgsz": [128, 192]}),
    "yolov10": ("yolov10n", {"nms": False}),
    "yolo26": ("yolo26n", {}),
    "yolo26-end2end": ("yolo26n", {"nms": False}),
    "yolo26-1class": ("yolo26n", {"nms": False}),
    "yolo26-dynamic": ("yolo26n", {"nms": False, "dynamic": True}),
    "yolo11-seg": ("yolo11n-seg", {}),
    "yolo11-pose": ("yolo11n-pose", {}),
    "yolo11-obb": ("yolo11n-obb", {}),
    "yolo11-seg-nms": ("yolo11n-seg", {"nms": True}),
    "yolo11-pose-nms": ("yolo11n-pose", {"nms": True}),
    "yolo11-obb-nms": ("yolo11n-obb", {"nms": True, "iou": 0.4}),
    "yolo11-seg-dynamic": ("yolo11n-seg", {"dynamic": True, "simplify": False}),
    "yolo11-obb-half": ("yolo11n-obb", {"quantize": 16}),
    "yolo26-seg": ("yolo26n-seg", {"nms": False}),
    "yolo26-pose": ("yolo26n-pose", {"nms": False}),
    "yolo26-obb": ("yolo26n-obb", {"nms": False}),
    "yolo11-cls": ("yolo11n-cls", {"imgsz": 64}),
}


def enliven(network: torch.nn.Module, brightest: float) -> None:
    """With fresh weights activations die out, and every image gives the biases. Batch norm revives them."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.5)
            torch.nn.init.normal_(module.bias, 0.5, 0.2)
    coarse = torch.rand(4, 3, 16, 24)
    with torch.no_grad():
        network.train()(brightest * torch.nn.functional.interpolate(coarse, scale_factor=8, mode="bilinear"))
    network.eval()


def spread(convolution: torch.nn.Conv2d, mean: float, deviation: float) -> None:
    """Makes the last convolution of a head give numbers that differ from cell to cell."""
    with torch.no_grad():
        weights = convolution.weight.normal_(0, 3 * deviation / convolution.in_channels**0.5)
        weights -= weights.mean(1, keepdim=True)
        assert convolution.bias is not None
        convolution.bias.fill_(mean)


def export_ultralytics(name: str, path: Path) -> None:
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    architecture, options = ULTRALYTICS[name]
    model = YOLO(architecture + ".yaml")
    if name.endswith("class"):  # as people train on their own data
        usual = model.model
        model.model = DetectionModel(usual.yaml, nc=int(name[-6]), verbose=False)
        model.model.args, model.model.task = usual.args, usual.task
    enliven(model.model, 1)
    for key, branches in model.model.model[-1].named_children():
        if key.endswith(("cv2", "cv3")):
            for branch in branches:
                spread(branch[-1], *((-4.5, 1.2) if key.endswith("cv3") else (1.5, 0.5)))
        if key.endswith(("cv4", "cv4_kpts")):
            for branch in branches:
                layer = branch[-1] if isinstance(branch, torch.nn.Sequential) else branch
                if isinstance(layer, torch.nn.Conv2d):
                    spread(layer, 0, 1)
    Path(model.export(**{"format": "onnx", "imgsz": [HEIGHT, WIDTH], **options})).replace(path)
    if model.task in ("segment", "pose", "obb"):
        predict(path, model.task, options.get("iou", 0.7))


def predict(path: Path, task: str, iou: float) -> None:
    """Leaves a picture beside the export, and what Ultralytics' own post-processing finds in it."""
    from ultralytics import YOLO

    coarse = np.random.default_rng(0).integers(0, 256, (HEIGHT // 8, WIDTH // 8, 3), dtype=np.uint8)
    picture = cv2.resize(coarse, (WIDTH, HEIGHT))
    cv2.imwrite(str(path.with_suffix(".png")), picture)
    found: Any = next(iter(YOLO(path, task=task).predict(picture, imgsz=[HEIGHT, WIDTH], iou=iou)))
    boxes = found.obb if task == "obb" else found.boxes
    if task == "obb":
        carried = boxes.xyxyxyxy
    else:
        carried = (found.masks if task == "segment" else found.keypoints).data
    arrays = {"boxes": boxes.xyxy, "scores": boxes.conf, "classes": boxes.cls, "carried": carried}
    np.savez_compressed(path.with_suffix(".npz"), iou=iou, **arrays)


def export_yolox(name: str, path: Path) -> None:
    from yolox.models import YOLOPAFPN, YOLOX, YOLOXHead

    network = YOLOX(YOLOPAFPN(0.33, 0.25), YOLOXHead(3, 0.25))
    enliven(network.backbone, 255)
    head = network.eval().head
    for convolutions, mean in ((head.reg_preds, 0.8), (head.obj_preds, -1.0), (head.cls_preds, -1.0)):
        for convolution in convolutions:
            spread(convolution, mean, 8)
    head.decode_in_inference = name == "yolox-decoded"
    example = torch.zeros(1, 3, HEIGHT, WIDTH)
    torch.onnx.export(network, (example,), path, input_names=["images"], opset_version=11, dynamo=False)


def export_torchvision(name: str, path: Path) -> None:
    from torchvision.models import get_model

    network = get_model(name, num_classes=10)
    enliven(network, 1)
    torch.onnx.export(network, (torch.zeros(1, 3, 64, 64),), path, input_names=["images"], verbose=False)


class DecodedSsd(torch.nn.Module):
    """torchvision's SSDlite up to its scores and its boxes from 0 to 1, as people cut it for export."""

    def __init__(self) -> None:
        from torchvision.models.detection import ssdlite320_mobilenet_v3_large

        super().__init__()
        self.ssd = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=4)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        from torchvision.models.detection.image_list import ImageList

        features = list(self.ssd.backbone(images).values())
        raw = self.ssd.head(features)
        (priors,) = self.ssd.anchor_generator(ImageList(images[:1], [(320, 320)]), features)
        boxes = self.ssd.box_coder.decode_single(raw["bbox_regression"][0], priors)
        return raw["cls_logits"].softmax(-1), boxes[None] / 320


def export_ssdlite(_: str, path: Path) -> None:
    network = DecodedSsd()
    enliven(network, 1)
    for branch in (network.ssd.head.classification_head, network.ssd.head.regression_head):
        for level in branch.module_list:
            spread(level[-1], 0, 0.5)
    example = torch.zeros(1, 3, 320, 320)
    torch.onnx.export(network, (example,), path, input_names=["images"], opset_version=17, dynamo=False)


EXPORTERS = {
    "ssdlite": export_ssdlite,
    **dict.fromkeys(ULTRALYTICS, export_ultralytics),
    **dict.fromkeys(["yolox", "yolox-decoded"], export_yolox),
    **dict.fromkeys(["mobilenet_v3_small", "shufflenet_v2_x0_5"], export_torchvision),
}


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    for name in sys.argv[2:] or EXPORTERS:
        torch.manual_seed(1)
        EXPORTERS[name](name, folder / f"{name}.onnx")
        print(name, flush=True)


if __name__ == "__main__":
    main()
