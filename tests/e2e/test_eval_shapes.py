"""`eval`'s mask and keypoint AP, against pycocotools on `detect`'s own results."""

import json

import cv2
import numpy as np
import pytest
from instances import POINTS, decode_mask, head
from onnx_heads import HEIGHT, WIDTH, saved
from onnx_oracle import picture
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def detect_all(saccade, model, *images):
    lines = saccade("detect", "--model", model, *images, "--json", "--score", 0.005).stdout.splitlines()
    return [json.loads(line)["detections"][:100] for line in lines]


def pycocotools_ap(path, kind, found_by_image, category_of, points=17):
    results = [
        {"image_id": image, "category_id": category_of(one), "score": one["score"]}
        | ({"segmentation": one["mask"]} if kind == "segm" else {"keypoints": sum(one["keypoints"], [])})
        for image, found in found_by_image.items()
        for one in found
    ]
    truth = COCO(path)
    measure = COCOeval(truth, truth.loadRes(results), kind)
    if points != 17:
        measure.params.kpt_oks_sigmas = np.full(points, 1 / points)
    measure.evaluate()
    measure.accumulate()
    measure.summarize()
    return 100 * measure.stats[0]


def evaluate(saccade, model, path, images, status=0):
    result = saccade(
        "eval", "--model", model, "--annotations", path, "--images", images, "--json", status=status
    )
    return result.stderr if status else json.loads(result.stdout)


def true_mask(one, form, random):
    """Roughly the found one, as polygons, runs or compressed runs."""
    mask = decode_mask(one["mask"]) & (random.random((HEIGHT, WIDTH)) > random.uniform(0, 0.3))
    if form == 0:
        outlines = cv2.findContours(
            np.uint8(decode_mask(one["mask"])), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_TC89_L1
        )[0]
        polygons = [
            (line.ravel() + random.uniform(-1, 2, line.size)).tolist() for line in outlines if len(line) > 2
        ]
        if polygons:
            return polygons
    if form == 1:
        changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
        return {"counts": np.diff([0, *changes, mask.size]).tolist(), "size": [HEIGHT, WIDTH]}
    return {"size": [HEIGHT, WIDTH], "counts": coco_mask.encode(np.asfortranarray(mask))["counts"].decode()}


def true_points(one, form, random):
    points = np.array(one["keypoints"]) + random.normal(0, 5, (POINTS, 3))
    points[:, 2] = random.integers(0, 3, POINTS) * (form != 0)
    return {"keypoints": points.ravel().tolist(), "num_keypoints": int((points[:, 2] > 0).sum())}


def annotate(saccade, folder, task):
    """Returns a model, annotations that are near some of what it finds, and all that it finds."""
    model, random = saved(folder, head, task=task), np.random.default_rng(1)
    paths = [picture(folder, WIDTH, HEIGHT, seed)[0].replace(folder / f"{seed}.png") for seed in range(6)]
    found, objects = dict(enumerate(detect_all(saccade, model, *paths))), []
    for image, detections in found.items():
        for i, one in enumerate(detections[:30:2]):
            x1, y1, x2, y2 = one["box"]
            fields = {"id": len(objects) + 1, "image_id": image, "category_id": one["class_id"]}
            fields |= {
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "area": (x2 - x1) * (y2 - y1) / 2,
                "iscrowd": int(i == 7),
            }
            shape = (
                {"segmentation": true_mask(one, i % 3, random)}
                if task == "segment"
                else true_points(one, i % 3, random)
            )
            objects.append(fields | shape)
    images = [
        {"id": i, "file_name": path.name, "width": WIDTH, "height": HEIGHT} for i, path in enumerate(paths)
    ]
    categories = [{"id": i, "name": str(i)} for i in range(3)]
    return model, {"info": {}, "images": images, "categories": categories, "annotations": objects}, found


def write(folder, annotations):
    (folder / "truth.json").write_text(json.dumps(annotations))
    return folder / "truth.json"


@pytest.mark.parametrize(
    ("task", "kind", "field"), [("segment", "segm", "mask_ap"), ("pose", "keypoints", "keypoint_ap")]
)
def test_it_agrees_with_pycocotools(saccade, tmp_path, task, kind, field):
    model, annotations, found = annotate(saccade, tmp_path, task)
    path = write(tmp_path, annotations)
    expected = pycocotools_ap(path, kind, found, lambda one: one["class_id"], POINTS)
    assert 5 < expected < 60
    assert evaluate(saccade, model, path, tmp_path)[field] == pytest.approx(expected, abs=0.05)

    for one in annotations["annotations"]:
        one.pop("segmentation" if task == "segment" else "keypoints")
    assert field not in evaluate(saccade, model, write(tmp_path, annotations), tmp_path)


@pytest.mark.parametrize(
    ("counts", "words"), [([5, 5], "do not cover its 96x64"), ("a b", "compressed runs")]
)
def test_broken_runs_are_refused(saccade, tmp_path, counts, words):
    model, annotations, _ = annotate(saccade, tmp_path, "segment")
    annotations["annotations"][4]["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": counts}
    message = evaluate(saccade, model, write(tmp_path, annotations), tmp_path, status=2)
    assert words in message and "truth.json" in message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "truth", "kind", "wanted"),
    [
        ("yolov8n-seg", "masks", "segm", {"ap": 31.8, "mask_ap": 24.4}),
        ("yolo11n-pose", "keypoints", "keypoints", {"keypoint_ap": 46.4}),
    ],
    ids=["masks", "keypoints"],
)
def test_trained_models_score_as_onnx_runtime_does(saccade, data, name, truth, kind, wanted):
    model, path, folder = (
        data / f"models/onnx/{name}.onnx",
        data / f"coco500/{truth}.json",
        data / "coco500/images",
    )
    scores = evaluate(saccade, model, path, folder)
    annotations = json.loads(path.read_text())
    images, ids = annotations["images"], {one["name"]: one["id"] for one in annotations["categories"]}
    found = detect_all(saccade, model, *(folder / image["file_name"] for image in images))
    by_image = {image["id"]: each for image, each in zip(images, found, strict=True)}
    expected = pycocotools_ap(path, kind, by_image, lambda one: ids[one["label"]])
    print(name, {key: scores[key] for key in wanted}, "pycocotools", expected)
    assert scores[list(wanted)[-1]] == pytest.approx(expected, abs=0.2)
    assert all(scores[key] >= value - 0.5 for key, value in wanted.items())
