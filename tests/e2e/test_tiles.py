"""`roi` and `tiles`, in `detect`, `eval` and the service."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from onnx_oracle import overlap
from PIL import Image
from running import model, read_lines

WIDTH, HEIGHT = 960, 540
# At 4x2 the tiles are 283x300, and share columns 225 to 283, 451 to 508 and 677 to 734, and rows 240 to 300.
SMALL = [
    scenes.Shape("circle", (60, 60, 96, 96)),
    scenes.Shape("square", (236, 140, 272, 176)),  # whole in two tiles
    scenes.Shape("triangle", (432, 60, 472, 100)),  # whole in one, and cut in the next
    scenes.Shape("circle", (660, 222, 700, 262)),  # where four meet
]
LARGE = scenes.Shape("square", (400, 340, 560, 480))  # cut in both of its tiles
SHAPES = [*SMALL, LARGE]


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    path = tmp_path_factory.mktemp("far") / "far.png"
    Image.fromarray(scenes.draw(scenes.background(WIDTH, HEIGHT), SHAPES)).save(path)
    return path


def detect(saccade, path, picture, *options):
    return json.loads(saccade("detect", "--json", "--model", path, picture, *options).stdout)["detections"]


def finds(found, shape):
    boxes = [np.array(each["box"]) for each in found if each["label"] == shape.label]
    return any(overlap(box, np.array(shape.box)) > 0.75 for box in boxes)


def assert_finds(found, shapes):
    assert len(found) == len(shapes) and all(finds(found, shape) for shape in shapes), found


def test_tiles_find_small_objects_and_each_object_once(saccade, sample, far):
    untiled = detect(saccade, sample, far)
    assert not all(finds(untiled, shape) for shape in SMALL)
    found = detect(saccade, sample, far, "--tiles", "4x2")
    assert_finds(found, SHAPES)
    assert found == detect(saccade, sample, far, "--tiles", "4x2", "--batch", 4)
    assert_finds(detect(saccade, sample, far, "--tiles", "auto"), SHAPES)


def test_a_region_gives_what_its_pixels_give_as_a_picture(saccade, sample, far, tmp_path):
    Image.open(far).crop((384, 27, 768, 297)).save(tmp_path / "part.png")
    for tiles in ("1x1", "2x1"):
        alone = detect(saccade, sample, tmp_path / "part.png", "--tiles", tiles)
        found = detect(saccade, sample, far, "--roi", "0.4,0.05,0.8,0.55", "--tiles", tiles)
        assert_finds(found, SMALL[2:])
        assert [each["score"] for each in found] == [each["score"] for each in alone]
        shifts = np.array([each["box"] for each in found]) - [each["box"] for each in alone]
        assert np.allclose(shifts, [384, 27, 384, 27], atol=0.011)


def test_eval_and_the_service_take_them_too(saccade, service, sample, far, tmp_path):
    rows = [(scenes.LABELS.index(shape.label), *shape.box) for shape in SHAPES]
    coco = {
        "images": [{"id": 1, "file_name": far.name}],
        "categories": [{"id": i, "name": name} for i, name in enumerate(scenes.LABELS)],
        "annotations": [
            {"image_id": 1, "category_id": i, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for i, x1, y1, x2, y2 in rows
        ],
    }
    (tmp_path / "a.json").write_text(json.dumps(coco))

    def ap(*options):
        inputs = ["--annotations", tmp_path / "a.json", "--images", far.parent]
        return json.loads(saccade("eval", "--json", "--model", sample, *inputs, *options).stdout)["per_class"]

    assert min(ap("--tiles", "4x2").values()) > 50
    within = ap("--roi", "0.4,0,0.7,0.4")
    assert within["triangle"] > 50 and within["square"] == 0

    camera = {"uri": str(far), "roi": [0, 0, 0.6, 0.4], "tiles": "3x1"}
    running = service({"models": {"shapes": model()}, "cameras": {"lot": camera}}, wait=False)
    assert running.process.wait(600) == 0
    assert_finds(read_lines(tmp_path / "stdout.jsonl")[0]["detections"], SMALL[:3])


@pytest.mark.parametrize(
    "option",
    ["--roi=0,0,1", "--roi=0,0,640,480", "--roi=0.5,0,0.5,1", "--roi=0,0,nan,1", "--tiles=3", "--tiles=17x1"],
)
def test_a_bad_layout_is_refused(saccade, sample, far, option):
    name, _, value = option.partition("=")
    assert f"{name} is '{value}'" in saccade("detect", "--model", sample, far, option, status=2).stderr


@pytest.mark.slow
def test_people_far_off_in_a_4k_picture_are_each_found_once(saccade, data, tmp_path):
    yolo, part = data / "models" / "onnx" / "yolov8n.onnx", tmp_path / "part.png"
    video = cv2.VideoCapture(str(data / "video" / "Retail02_short.mp4"))
    people = cv2.resize(video.read()[1], (640, 360), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(part), people)
    cv2.imwrite(str(tmp_path / "far.png"), np.pad(people, ((200, 1600), (2800, 400), (0, 0))))
    near = detect(saccade, yolo, part, "--classes", "person", "--score", 0.5)
    far = detect(saccade, yolo, tmp_path / "far.png", "--classes", "person", "--tiles", "auto")
    boxes = np.array([each["box"] for each in far]) - [2800, 200, 2800, 200]
    matches = [sum(overlap(box, np.array(each["box"])) > 0.5 for box in boxes) for each in near]
    assert len(near) > 2 and matches == [1] * len(near)


@pytest.mark.slow
def test_mosaics_keep_most_of_their_pictures_accuracy(program, data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    import tiles

    yolo, coco = str(data / "models" / "onnx" / "yolov8n.onnx"), data / "coco128"
    mosaics = tiles.write_mosaics(coco / "instances.json", coco / "images", tmp_path, 6, 4)
    alone = tiles.average_precision(str(program), yolo, coco / "instances.json", coco / "images")
    assert tiles.average_precision(str(program), yolo, mosaics, tmp_path, "--tiles", "auto") > 0.8 * alone
