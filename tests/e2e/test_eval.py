"""`saccade eval`: pycocotools' numbers, from every format of annotations."""

import contextlib
import io
import json
import shutil

import cv2
import numpy as np
import onnx_heads
import pytest
import scenes
from onnx_oracle import detect, picture
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

WIDTH, HEIGHT = 320, 200
CATEGORY_IDS = (3, 7, 90)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Images, and for each a list of (class, x1, y1, x2, y2), careless enough that AP is middling."""
    images = tmp_path_factory.mktemp("données")
    rng = np.random.default_rng(1)
    truth = {}
    for seed in range(24):
        pixels, shapes = scenes.picture(seed, WIDTH, HEIGHT, count=4)
        cv2.imwrite(str(images / f"{seed:02}.png"), pixels[..., ::-1])
        objects = [(scenes.LABELS.index(s.label), *(s.box + rng.normal(0, 3, 4))) for s in shapes]
        if seed % 5 == 0:
            objects = objects[1:] + [(seed % 3, 5, 5, 40, 30)]
        truth[f"{seed:02}"] = [(o[0], *(max(0, int(edge)) for edge in o[1:])) for o in objects]
    truth["23"] = []
    return images, truth


def as_coco(truth, names=scenes.LABELS, crowds=False):
    annotations = []
    for number, objects in enumerate(truth.values()):
        boxes = [(label, [x1, y1, x2 - x1, y2 - y1], 0) for label, x1, y1, x2, y2 in objects]
        if crowds and number % 2 == 0:
            boxes = boxes[2:] + [(label, [0, 0, WIDTH * 0.8, HEIGHT], 1) for label, _, _ in boxes[:2]]
        for label, box, crowd in boxes:
            annotations.append(
                {"id": len(annotations) + 1, "image_id": number + 1, "category_id": CATEGORY_IDS[label]}
                | {"bbox": box, "area": box[2] * box[3], "iscrowd": crowd, "segmentation": [[1, 2, 3, 4]]}
            )
    return {
        "annotations": annotations,
        "images": [{"id": number + 1, "file_name": f"{stem}.png"} for number, stem in enumerate(truth)],
        "categories": [{"id": id_, "name": name} for id_, name in zip(CATEGORY_IDS, names, strict=True)][
            ::-1
        ],
    }


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


def write_yolo(folder, truth, newline="\n", order=(0, 1, 2)):
    for stem, objects in truth.items():
        lines = [
            f"{order.index(c)} {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT}\t"
            f"{(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}"
            for c, x1, y1, x2, y2 in objects
        ]
        if lines:
            (folder / f"{stem}.txt").write_bytes(newline.join(lines).encode("utf-8-sig"))
    return folder


def write_voc(folder, truth, first_pixel=1):
    for stem, objects in truth.items():
        elements = "".join(
            f"<object><name> &#{ord(scenes.LABELS[c][0].upper())};{scenes.LABELS[c][1:]} </name><pose/>"
            "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part><difficult>0</difficult>"
            f"<bndbox><xmin>{x1 + first_pixel}</xmin><ymin>{y1 + first_pixel}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}.0</ymax></bndbox></object>\r\n"
            for c, x1, y1, x2, y2 in objects
        )
        text = f'<?xml version="1.0"?>\n<!-- <object> -->\n<annotation verified="yes">{elements}</annotation>'
        (folder / f"{stem}.XML").write_text(text)
    return folder


@pytest.fixture(scope="module")
def score(saccade, sample, dataset):
    def run(annotations, *more, status=0, images=dataset[0]):
        arguments = ("--model", sample, "--annotations", annotations, "--images", images, "--json", *more)
        result = saccade("eval", *arguments, status=status)
        return json.loads(result.stdout) if result.stdout else result.stderr

    return run


@pytest.fixture(scope="module")
def plain(score, dataset, tmp_path_factory):
    return score(write_json(tmp_path_factory.mktemp("coco") / "plain.json", as_coco(dataset[1])))


def pycocotools_scores(saccade, model, annotations, images):
    """What pycocotools makes of the detections that `detect` prints."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        image_ids = {image["file_name"]: image["id"] for image in truth.dataset["images"]}
        categories = sorted(truth.cats)
        found = []
        for line in saccade(
            "detect", "--model", model, "--score", 0.005, "--json", images
        ).stdout.splitlines():
            frame = json.loads(line)
            for detection in frame["detections"][:100]:
                x1, y1, x2, y2 = detection["box"]
                found.append(
                    {"image_id": image_ids[frame["source"].split("/")[-1]], "score": detection["score"]}
                    | {"category_id": categories[detection["class_id"]], "bbox": [x1, y1, x2 - x1, y2 - y1]}
                )
        evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * evaluation.stats[0], 100 * evaluation.stats[1]


def test_agrees_with_pycocotools_on_coco(saccade, data):
    model, coco = data / "models/darknet/yolo-fastest-1.1.cfg", data / "coco128"
    annotations, images = coco / "instances.json", coco / "images"
    assert any(box["iscrowd"] for box in json.loads(annotations.read_text())["annotations"])
    arguments = ("--model", model, "--annotations", annotations, "--images", images, "--json")
    ours = json.loads(saccade("eval", *arguments).stdout)
    assert ours["images"] == 128
    assert ours["ap"] >= 14.1 - 0.7
    theirs = pycocotools_scores(saccade, model, annotations, images)
    assert (ours["ap"], ours["ap50"]) == pytest.approx(theirs, abs=0.1)


def test_crowds_are_neither_missed_nor_mistakes(score, dataset, tmp_path):
    crowded = as_coco(dataset[1], crowds=True)
    with_crowds = score(write_json(tmp_path / "crowds.json", crowded))["ap"]
    for box in crowded["annotations"]:
        box["iscrowd"] = 0
    assert score(write_json(tmp_path / "objects.json", crowded))["ap"] < with_crowds - 5
    crowded["annotations"] = [box for box in crowded["annotations"] if box["bbox"][3] != HEIGHT]
    assert score(write_json(tmp_path / "none.json", crowded))["ap"] < with_crowds - 5


def test_the_report(plain):
    assert 30 < plain["ap"] < plain["ap50"] < 100
    assert plain["images"] == 24
    assert list(plain["per_class"]) == list(scenes.LABELS)
    assert plain["ap"] == pytest.approx(np.mean(list(plain["per_class"].values())), abs=0.01)


def test_the_batch_changes_nothing(score, plain, dataset, tmp_path):
    assert score(write_json(tmp_path / "a.json", as_coco(dataset[1])), "--batch", 5) == plain


def test_yolo_labels(score, plain, dataset, tmp_path):
    assert score(write_yolo(tmp_path, dataset[1], newline="\r\n\r\n")) == plain


def test_yolo_labels_follow_their_classes_file(score, plain, dataset, tmp_path):
    (tmp_path / "classes.txt").write_text("triangle\ncircle\nsquare\n")
    assert score(write_yolo(tmp_path, dataset[1], order=(2, 0, 1)))["per_class"] == plain["per_class"]


NAMES_YAML = "train: ../train/images\nnames: ['triangle', 'circle', 'square']\n"
LAYOUTS = {
    "Label Studio": ("labels", "classes.txt", "triangle\ncircle\nsquare"),
    "CVAT": ("obj_train_data", "obj.names", "triangle\r\ncircle\r\nsquare\r\n"),
    "Roboflow": ("valid/labels", "data.yaml", NAMES_YAML),
    "Roboflow for Darknet": ("valid", "valid/_darknet.labels", "triangle\ncircle\nsquare"),
    "Ultralytics": (
        "labels/val",
        "shapes.yaml",
        "val: images/val\nnames:\n  0: triangle\n  1: circle\n  2: square\n",
    ),
}


@pytest.mark.parametrize("tool", LAYOUTS)
def test_yolo_labels_follow_the_names_where_each_tool_leaves_them(score, plain, dataset, tmp_path, tool):
    folder, file, text = LAYOUTS[tool]
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / file).write_text(text)
    (tmp_path / "card.yaml").write_text("path: model.onnx\n")
    labels = write_yolo(tmp_path / folder, dataset[1], order=(2, 0, 1))
    assert score(f"{labels}/")["per_class"] == plain["per_class"]


def test_two_lists_of_names_must_agree(score, dataset, tmp_path):
    (tmp_path / "classes.txt").write_text("circle\nsquare\ntriangle")
    (tmp_path / "data.yaml").write_text(NAMES_YAML)
    assert "name different classes" in score(write_yolo(tmp_path, dataset[1]), status=2)


def rewrite_lines(folder, numbers_of):
    for file in folder.glob("*.txt"):
        rows = [line.split() for line in file.read_text("utf-8-sig").splitlines()]
        file.write_text(
            "".join(" ".join(map(str, [c, *numbers_of(*map(float, box))])) + "\n" for c, *box in rows)
        )
    return folder


def test_keypoints_are_not_read_as_outlines(score, plain, dataset, tmp_path):
    def labels(numbers_of):
        return rewrite_lines(write_yolo(tmp_path, dataset[1]), numbers_of)

    assert score(labels(lambda x, y, w, h: [x - w / 2, y, x, y - h / 2, x + w / 2, y, x, y + h / 2])) == plain
    assert score(labels(lambda x, y, w, h: [x, y, w, h, x, y, 2, 0, 0, 0])) == plain
    assert "kpt_shape: [2, 2]" in score(labels(lambda x, y, w, h: [x, y, w, h, x, y, x + w / 4, y]), status=2)
    (tmp_path / "data.yaml").write_text(f"names: {list(scenes.LABELS)}\nkpt_shape: [2, 2]\n")
    assert score(tmp_path) == plain


def test_a_parent_category_is_no_class(score, plain, dataset, tmp_path):
    exported = as_coco(dataset[1], names=("Kreis", "Quadrat", "Dreieck"))
    for category in exported["categories"]:
        category["supercategory"] = "Formen"
    exported["categories"].append({"id": 0, "name": "Formen", "supercategory": "none"})
    assert score(write_json(tmp_path / "a.json", exported))["ap"] == plain["ap"]


def test_one_class_needs_no_name(saccade, tmp_path):
    model = onnx_heads.saved(tmp_path, onnx_heads.distances, classes=1)
    image = picture(tmp_path, onnx_heads.WIDTH, onnx_heads.HEIGHT)[0]
    x1, y1, x2, y2 = detect(saccade, model, image)[0, :4]
    first = 1 if min(x1, y1) > 0 else 0
    image.with_suffix(".xml").write_text(
        f"<annotation><object><name>tile</name><bndbox><xmin>{x1 + first}</xmin><ymin>{y1 + first}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object></annotation>"
    )
    result = saccade("eval", "--model", model, "--annotations", tmp_path, "--images", tmp_path, "--json")
    assert json.loads(result.stdout)["per_class"] == {"tile": 100}


@pytest.mark.parametrize("first_pixel", [0, 1])
def test_voc_labels(score, plain, dataset, tmp_path, first_pixel):
    assert any(0 in box[1:3] for boxes in dataset[1].values() for box in boxes)
    result = score(write_voc(tmp_path, dataset[1], first_pixel))
    assert {name.lower(): ap for name, ap in result["per_class"].items()} == plain["per_class"]


def test_names_come_before_order(score, plain, dataset, tmp_path):
    swapped = as_coco(dataset[1], names=("square", "circle", "triangle"))
    assert score(write_json(tmp_path / "swapped.json", swapped))["per_class"]["circle"] < 5
    foreign = as_coco(dataset[1], names=("Kreis", "Quadrat", "triangle"))
    assert score(write_json(tmp_path / "foreign.json", foreign))["ap"] == plain["ap"]
    foreign = as_coco(dataset[1], names=("Kreis", "Quadrat", "Dreieck"))
    foreign["categories"].append({"id": 1, "name": "Stern"})
    assert "match none of the model's 3 classes" in score(
        write_json(tmp_path / "four.json", foreign), status=2
    )


def test_only_the_chosen_classes_are_scored(score, plain, dataset, tmp_path):
    result = score(write_yolo(tmp_path, dataset[1]), "--classes", "square")
    assert result["per_class"] == {"square": plain["per_class"]["square"]}


def test_only_the_flag_changes_how_many_are_kept(saccade, sample, score, plain, dataset, tmp_path):
    labels = write_yolo(tmp_path, dataset[1])
    assert score(labels, "--max-detections", 1)["ap"] < plain["ap"] / 2
    card = tmp_path / "card.yaml"
    card.write_text(f"path: {sample.with_suffix('.cfg')}\nmax-detections: 1\n")
    result = saccade("eval", "--model", card, "--annotations", labels, "--images", dataset[0], "--json")
    assert json.loads(result.stdout) == plain


def test_bad_images_are_left_out_and_the_rest_are_scored(score, dataset, tmp_path):
    images = shutil.copytree(dataset[0], tmp_path / "images")
    (images / "03.png").write_bytes((images / "03.png").read_bytes()[:500])
    (images / "04.png").unlink()
    assert (
        score(write_json(tmp_path / "a.json", as_coco(dataset[1])), images=images, status=2)["images"] == 22
    )


LISTS = '"images": [{"id": 1, "file_name": "00.png"}], "categories": [{"id": 1, "name": "circle"}]'
BOX = '"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", "", "is empty"),
        ("a.json", "{\n" + LISTS[:30], "line 2"),
        ("a.json", "<html></html>", "web page"),
        ("a.json", "[" * 1000, "nests more than"),
        ("a.json", f"[{{{BOX}}}]", "is not COCO annotations"),
        ("a.json", f"{{{LISTS}}}", "holds no boxes"),
        (
            "a.json",
            f'{{{LISTS}, "annotations": [{{{BOX}}}, {{"image_id": 1}}]}}',
            'annotations[1] needs a "bbox"',
        ),
        (
            "a.json",
            f'{{{LISTS}, "annotations": [{{{BOX}, "image_id": 2}}]}}',
            "image_id that the file does not",
        ),
        ("00.txt", "0 0.5 0.5 0.1 0.1\n0 100 50 20 20", "00.txt:2: 100 is not a fraction"),
        ("00.txt", "0 0,5 0,5 0,1 0,1", '"0,5" is not a number'),
        ("00.txt", "0 0.5 0.5 -0.1 0.1", "00.txt:1: the box has a negative size"),
        ("00.txt", "0 0.5 0.5 0.1", "found 4 numbers"),
        ("00.txt", "3 0.5 0.5 0.1 0.1", "only 3 classes"),
        ("00.xml", "<annotation>\n<object><name>circle</name>", "00.xml:2: it is not well-formed XML"),
        ("00.xml", "<annotation><object><name>circle</name></object></annotation>", "no bndbox/xmin"),
        ("00.xml", "<a>" * 100000, "not well-formed"),
        ("00.xml", "<a>" * 100000 + "</a>" * 100000, "no <annotation>"),
        ("other.txt", "0 0.5 0.5 0.1 0.1", "named after an image"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_annotations(score, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    message = score(tmp_path / name if name == "a.json" else tmp_path, status=2)
    assert str(tmp_path) in message
    assert cause in message


def test_missing_files(score, dataset, tmp_path):
    assert "absent.json" in score(tmp_path / "absent.json", status=2)
    annotations = write_json(tmp_path / "a.json", as_coco(dataset[1]))
    assert "is not a folder" in score(annotations, images=tmp_path / "absent", status=2)
    assert "none of the images" in score(annotations, images=tmp_path, status=2)
