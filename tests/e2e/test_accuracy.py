"""The trained COCO models reach their AP on the CPU, from the bare file, and keep it in INT8."""

import json

import pytest
from tensors import COCO_MODELS, average_precision


@pytest.mark.parametrize(
    "name",
    [
        name if name.endswith("1.1.cfg") else pytest.param(name, marks=pytest.mark.slow)
        for name in COCO_MODELS
    ],
)
def test_float_ap(saccade, data, name):
    ap = average_precision(saccade, data, data / "models" / name, "--backend", "cpu")
    print(f"{name}: {ap:.2f} AP, reference {COCO_MODELS[name]}")
    assert ap >= COCO_MODELS[name] - 0.7


def test_int8_ap(saccade, data, tmp_path):
    """With no settings and no labels. On 128 images, chance alone would move it by as much as the bound."""
    name, in_float = "darknet/yolo-fastest-1.1.cfg", 11.14
    words = [
        "--model",
        data / "models" / name,
        "--calibration",
        data / "calibration",
        "-o",
        tmp_path / "a.sac",
    ]
    report = json.loads(saccade("quantize", *words, "--json").stdout)
    truth = ["--annotations", data / "coco500" / "instances.json", "--images", data / "coco500" / "images"]
    ap = json.loads(saccade("eval", "--model", tmp_path / "a.sac", *truth, "--json").stdout)["ap"]
    print(f"{name}: {ap:.2f} AP in INT8, and {in_float} in float")
    assert report["verified"] and report["int8_share"] == 1 and ap >= in_float - 0.4
