"""Cards, labels, and finding a model's files."""

import json
import shutil

import pytest
import yaml
from conftest import ROOT
from tensors import detect

SAMPLE = ROOT / "models" / "sample"
CARDS = sorted((ROOT / "models").glob("*.yaml"))


@pytest.fixture
def folder(tmp_path):
    """The sample's network, with no labels and no card."""
    for suffix in (".cfg", ".weights"):
        shutil.copy(SAMPLE / f"sample{suffix}", tmp_path / f"net{suffix}")
    return tmp_path


def inspect(saccade, model, *options):
    return json.loads(saccade("inspect", "--json", "--model", model, *options).stdout)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.names", "\ufeffa\r\n\r\n b c \r\nné"),
        ("x.DATA", "classes = 3\nnames = data/x.txt  # as Darknet is run\n"),
        (
            "map.prototxt",
            "item { name: 'x' label: 2 display_name: 'né' }\n"
            "item { label: 0 name: 'a' } item { id: 1 name: 'b c' }",
        ),
        ("data.yaml", "path: ../set\nnames:\n  0: a\n  2: né\n  1: b c\n"),
        ("data.yml", "nc: 3\r\nnames: [a, 'b c', né]"),
    ],
)
def test_label_formats(saccade, folder, name, text):
    (folder / "x.txt").write_text("a\nb c\nné\n")
    (folder / name).write_bytes(text.encode())
    assert inspect(saccade, folder / "net.cfg", "--labels", folder / name)["labels"] == ["a", "b c", "né"]


def test_labels_are_found_only_when_one_file_fits(saccade, folder):
    (folder / "other.names").write_text("a\nb\n")
    (folder / "right.names").write_text("a\nb\nc\n")
    assert inspect(saccade, folder / "net.cfg")["labels"] == ["a", "b", "c"]
    (folder / "other.names").write_text("x\ny\nz\n")
    result = saccade("detect", "--json", "--model", folder / "net.cfg", SAMPLE / "picture.jpg")
    assert "several .names files" in result.stderr
    assert {found["label"] for found in json.loads(result.stdout)["detections"]} <= {"0", "1", "2"}


def test_a_flag_beats_the_card_and_the_card_beats_the_file(saccade, folder):
    card = folder / "cards" / "net.yaml"
    card.parent.mkdir()
    everything = detect(saccade, folder / "net.cfg", SAMPLE / "picture.jpg")[0]["detections"]
    wanted = "abc"[everything[0]["class_id"]]
    card.write_text(
        f"path: ../net.cfg\nlabels: [a, b, c]\nclasses: [{wanted}]\nsize: 192x128\nscale: 1/255\n"
    )
    assert inspect(saccade, card)["inputs"][0]["shape"] == [1, 3, 128, 192]
    assert {found["label"] for found in detect(saccade, card, SAMPLE / "picture.jpg")[0]["detections"]} == {
        wanted
    }
    overridden = detect(saccade, card, SAMPLE / "picture.jpg", "--size", "160x160", "--classes", "a,1,c")[0][
        "detections"
    ]
    assert [found["box"] for found in overridden] == [found["box"] for found in everything]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("path: net.cfg\nscroe: 0.5", ["card.yaml: line 2", "no key 'scroe'", "score"]),
        ("path: net.cfg\nscore: high", ["line 2", "score should be a number", "not 'high'"]),
        ("path: net.cfg\nscore: 1\nscore: 0", ["line 3", "twice"]),
        ("path: net.cfg\nscore: 25", ["card.yaml: line 2: score should be a number from 0 to 1"]),
        ("path: net.cfg\nmean: [1, 2]", ["mean should be one number, or three"]),
        ("path: net.cfg\nsize: 100x", ["card.yaml: line 2: size should be WxH"]),
        ("path: net.cfg\nlabels: coco", ["80 labels", "3 classes"]),
        ("path: net.cfg\nlabels: [a, b, c]\nclasses: dog", ["no class 'dog'", "a, b, c"]),
        ("path: net.cfg\nhead: yolov8", ["card.yaml: `head` is only for ONNX"]),
        ("path: net.cfg\nanchors: [1, 2]", ["card.yaml: anchors should be", "are 1, 2"]),
        ("path: net.cfg\nlabels: [a, b]", ["card.yaml has 2 labels"]),
        (
            "path: net.cfg\nnet_quantization_param: {bitwidth_weights: 99}",
            ["card.yaml: line 2", "bitwidth_weights"],
        ),
        ("path: [net.cfg", ["card.yaml: line"]),
        ("path: " + "[" * 10000, ["card.yaml"]),
        ("path: card.yaml", ["not another card"]),
        ("path: gone.cfg", ["card.yaml", "gone.cfg, is not there"]),
        ("path: net.weights", ["give the .cfg"]),
        ("labels: coco", ["needs `path:`"]),
    ],
    ids=range(18),
)
def test_bad_cards_are_refused(saccade, folder, text, words):
    (folder / "card.yaml").write_text(text)
    message = saccade("inspect", "--model", folder / "card.yaml", status=2).stderr
    assert all(word in message for word in words), message


def test_missing_weights_list_the_candidates(saccade, folder):
    (folder / "net.weights").rename(folder / "net_best.weights")
    (folder / "net_last.weights").touch()
    message = saccade("detect", "--model", folder / "net.cfg", SAMPLE / "picture.jpg", status=2).stderr
    assert "net_best.weights" in message and "net_last.weights" in message


def test_bundled_cards_fit_their_models(saccade, data, tmp_path):
    """Each is tried on the published description, without weights. YOLO11's has YOLOv8's classes."""
    stand_ins = {"yolov5n": "yolov5n_fp16", "yolo11n": "yolov8n"}
    files = {
        path.stem: path for path in data.glob("[am]*/**/*") if path.suffix in (".cfg", ".prototxt", ".onnx")
    }
    assert len(CARDS) > 10
    for card in CARDS:
        keys = yaml.safe_load(card.read_text())
        assert keys["licence"] and keys["source"]
        keys.pop("weights", None)
        keys["path"] = str(
            files.get(stand_ins.get(card.stem, card.stem)) or files[keys["path"].rsplit(".", 1)[0]]
        )
        (tmp_path / "card.yaml").write_text(yaml.safe_dump(keys))
        assert {"person", "face"} & set(inspect(saccade, tmp_path / "card.yaml")["labels"]), card
