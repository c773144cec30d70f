"""Exports detection transformers from their makers' own code, with what that code detects in one picture.

usage: export_transformers.py FOLDER REPOSITORIES [NAME...]

It needs the packages of requirements.txt beside it. REPOSITORIES holds clones of lyuwenyu/RT-DETR,
Peterande/D-FINE, ShihuaHuang95/DEIM and facebookresearch/detr. `detr-r50` has its trained weights, from
Hugging Face, and the rest have seeded random ones. The picture is $SACCADE_TEST_DATA/dog.jpg.

Each NAME gives NAME.onnx, and NAME.npz with the picture at the network's size and the rows of x1, y1, x2, y2,
score and class that the makers' post-processing gives for it. tests/e2e/test_onnx_transformer_families.py
reads them.
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Ultralytics reads these on import. Without them it goes online, installs packages and keeps settings.
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
os.environ["YOLO_CONFIG_DIR"] = tempfile.gettempdir()

import numpy as np  # noqa: E402
import torch  # noqa: E402

HEIGHT, WIDTH = 192, 256
SAMPLE = Path(os.environ.get("SACCADE_TEST_DATA", "")) / "dog.jpg"


def picture(height: int = HEIGHT, width: int = WIDTH) -> torch.Tensor:
    """RGB from 0 to 1, in 256 levels."""
    from PIL import Image

    rgb = np.array(Image.open(SAMPLE).resize((width, height)))
    return torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255


def standardised(images: torch.Tensor) -> torch.Tensor:
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (images - mean) / deviation


def enliven(network: torch.nn.Module, backbone: Callable[[], Any]) -> None:
    """Fresh networks have layers of zeros and norms that do nothing, which would hide mistakes."""
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.Linear) and not module.weight.any():
                module.weight.normal_(0, 0.5 / module.in_features**0.5)
            if isinstance(module, (torch.nn.LayerNorm, torch.nn.BatchNorm2d)):
                module.weight.uniform_(0.4, 0.8 if isinstance(module, torch.nn.BatchNorm2d) else 1.6)
                module.bias.normal_(0, 0.1)
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
            if type(module).__name__ == "LearnableAffineBlock":
                module.scale.uniform_(0.5, 1.5)
                module.bias.normal_(0, 0.3)
        network.eval()
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.train()
        backbone()
    network.eval()


def save_rows(path: Path, images: torch.Tensor, boxes: Any, scores: Any, labels: Any) -> None:
    rgb = (images[0].permute(1, 2, 0) * 255).round().byte()
    rows = torch.cat([boxes, scores[:, None], labels[:, None]], 1)
    np.savez(path.with_suffix(".npz"), rgb=rgb.numpy(), rows=rows.detach().numpy())


class WithPostprocessor(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, postprocessor: torch.nn.Module) -> None:
        super().__init__()
        self.model, self.postprocessor = model, postprocessor

    def forward(self, images: torch.Tensor, orig_target_sizes: torch.Tensor) -> Any:
        return self.postprocessor(self.model(images), orig_target_sizes)


def export_rt_detr(folder: str, package: str, config: str, path: Path, repositories: Path) -> None:
    """RT-DETR, D-FINE and DEIM share one configuration system and one export script."""
    sys.path.insert(0, str(repositories / folder))
    settings = importlib.import_module(package + ".core").YAMLConfig(
        str(repositories / folder / "configs" / config),
        eval_spatial_size=[HEIGHT, WIDTH],
        PResNet={"pretrained": False},
        HGNetv2={"pretrained": False},
    )
    images, size = picture(), torch.tensor([[WIDTH, HEIGHT]])
    enliven(settings.model, lambda: settings.model(images))
    whole = WithPostprocessor(settings.model.deploy(), settings.postprocessor.deploy()).eval()
    labels, boxes, scores = (x[0] for x in whole(images, size))
    save_rows(path, images, boxes, scores, labels)
    if path.stem.endswith("-bare"):
        return torch.onnx.export(whole.model, (images,), path, opset_version=17, dynamo=False)
    names = {"input_names": ["images", "orig_target_sizes"], "output_names": ["labels", "boxes", "scores"]}
    if path.stem.endswith("-dynamo"):
        return torch.onnx.export(whole, (images, size), path, **names, dynamo=True, verbose=False)
    batch = {name: {0: "N"} for name in names["input_names"]}
    torch.onnx.export(
        whole, (images, size), path, **names, dynamic_axes=batch, opset_version=16, dynamo=False
    )


def export_detr(path: Path, repositories: Path) -> None:
    sys.path.insert(0, str(repositories / "detr"))
    importlib.import_module("models.backbone").is_main_process = lambda: False  # or it downloads ResNet-50
    network, postprocess = importlib.import_module("hubconf").detr_resnet50(return_postprocessor=True)
    images = picture()
    for name, tensor in network.state_dict().items():
        if name.endswith("bn3.weight"):  # Frozen batch norm lets a fresh ResNet's sums grow without bound.
            tensor.fill_(0.2)
        if name.endswith("in_proj_weight"):  # Or all queries attend alike.
            tensor.mul_(3)
    enliven(network, lambda: None)
    (found,) = postprocess(network(standardised(images)), torch.tensor([[HEIGHT, WIDTH]]))
    save_rows(path, images, found["boxes"], found["scores"], found["labels"])
    names = {"input_names": ["inputs"], "output_names": ["pred_logits", "pred_boxes"]}
    torch.onnx.export(network, (images,), path, **names, opset_version=12, dynamo=False)


class FirstOutputs(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self.model(*inputs)
        return outputs.logits, outputs.pred_boxes


def export_trained_detr(path: Path, _: Path) -> None:
    """With Hugging Face's second input, a mask of the pixels that are not padding, and at any size."""
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor

    name = "facebook/detr-resnet-50"
    config = DetrConfig.from_pretrained(name, use_pretrained_backbone=False)
    network = DetrForObjectDetection.from_pretrained(name, config=config).eval()
    images = picture(384, 512)
    inputs = (standardised(images), torch.ones(1, 384, 512, dtype=torch.int64))
    (found,) = DetrImageProcessor().post_process_object_detection(network(*inputs), 0, [(384, 512)])
    save_rows(path, images, found["boxes"], found["scores"], found["labels"])
    torch.onnx.export(
        FirstOutputs(network).eval(),
        inputs,
        path,
        input_names=["pixel_values", "pixel_mask"],
        output_names=["logits", "pred_boxes"],
        dynamic_axes={"pixel_values": {0: "N", 2: "H", 3: "W"}, "pixel_mask": {0: "N", 1: "H", 2: "W"}},
        opset_version=17,
        dynamo=False,
    )


def export_hugging_face_rt_detr(path: Path, _: Path) -> None:
    from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrImageProcessor, RTDetrResNetConfig

    sizes = [64, 128, 256, 512]
    backbone = RTDetrResNetConfig(
        depths=[1] * 4, hidden_sizes=sizes, layer_type="basic", out_indices=[2, 3, 4]
    )
    config = RTDetrConfig(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=sizes[1:],
        decoder_layers=2,
        hidden_expansion=0.5,
        initializer_range=0.05,
        num_labels=80,
    )
    network, images = RTDetrForObjectDetection(config), picture()
    enliven(network, lambda: network(images))
    (found,) = RTDetrImageProcessor().post_process_object_detection(network(images), 0, [(HEIGHT, WIDTH)])
    save_rows(path, images, found["boxes"], found["scores"], found["labels"])
    torch.onnx.export(
        FirstOutputs(network).eval(),
        (images,),
        path,
        input_names=["pixel_values"],
        dynamic_axes={"pixel_values": {0: "N", 2: "H", 3: "W"}},
        opset_version=17,
        dynamo=False,
    )


def export_rf_detr(path: Path, _: Path) -> None:
    from rfdetr import RFDETRNano

    model = RFDETRNano(pretrain_weights=None, resolution=320, positional_encoding_size=20, device="cpu")
    network, images = model.model.model, picture(320, 320)
    enliven(network, lambda: None)
    (found,) = model.model.postprocess(network(standardised(images)), torch.tensor([[320, 320]]))
    save_rows(path, images, found["boxes"], found["scores"], found["labels"])
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        Path(model.export(output_dir=folder, verbose=False)).replace(path)


def export_ultralytics(path: Path, _: Path) -> None:
    from ultralytics import RTDETR

    model, images = RTDETR("rtdetr-l.yaml"), picture(256, 256)
    enliven(model.model, lambda: model.model(images))
    (found,) = model.predict(images, conf=0.0, imgsz=256, verbose=False)
    save_rows(path, images, found.boxes.xyxy, found.boxes.conf, found.boxes.cls)
    Path(model.export(format="onnx", imgsz=256)).replace(path)


rt_detr = partial(export_rt_detr, "RT-DETR/rtdetrv2_pytorch", "src")
d_fine = partial(export_rt_detr, "D-FINE", "src", "dfine/dfine_hgnetv2_s_coco.yml")
EXPORTERS: dict[str, Callable[[Path, Path], None]] = {
    **dict.fromkeys(["rt-detr", "rt-detr-bare"], partial(rt_detr, "rtdetr/rtdetr_r18vd_6x_coco.yml")),
    **dict.fromkeys(
        ["rt-detr-v2", "rt-detr-v2-dynamo"], partial(rt_detr, "rtdetrv2/rtdetrv2_r18vd_120e_coco.yml")
    ),
    **dict.fromkeys(["d-fine", "d-fine-bare"], d_fine),
    "deim": partial(export_rt_detr, "DEIM", "engine", "deim_dfine/deim_hgnetv2_s_coco.yml"),
    "detr": export_detr,
    "detr-r50": export_trained_detr,
    "rt-detr-hugging-face": export_hugging_face_rt_detr,
    "rt-detr-v2-discrete": partial(rt_detr, "rtdetrv2/rtdetrv2_r18vd_dsp_3x_coco.yml"),
    "rf-detr": export_rf_detr,
    "rt-detr-ultralytics": export_ultralytics,
}


def export(name: str, folder: Path, repositories: Path) -> None:
    os.chdir(folder)
    torch.manual_seed(1)
    EXPORTERS[name](folder / f"{name}.onnx", repositories)


def main() -> int:
    folder, repositories = (Path(argument).resolve() for argument in sys.argv[1:3])
    folder.mkdir(parents=True, exist_ok=True)
    failed = False
    for name in sys.argv[3:] or EXPORTERS:
        # The repositories' packages have the same names, so each export has a process of its own.
        process = multiprocessing.Process(target=export, args=(name, folder, repositories))
        process.start()
        process.join()
        print(name, "failed" if process.exitcode else "exported", flush=True)
        failed = failed or process.exitcode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
