"""Text files of every kind, as people's editors save them and in any locale, give the clean files' result."""

import json
import os
import re
import shutil
import subprocess

import caffe_files
import numpy as np
import pytest
from PIL import Image
from running import SAMPLE
from tensors import infer

PICTURE = SAMPLE / "picture.jpg"
PROTOTXT = """input: "x"
input_shape { dim: 1 dim: 3 dim: 4 dim: 4 }
layer {
  name: "c" type: "Convolution" bottom: "x" top: "y"
  convolution_param { num_output: 2 kernel_size: 1 }
}
layer { name: "r" type: "ReLU" bottom: "y" top: "z" relu_param { negative_slope: 0.25 } }
"""
# Each takes the text, and how its format starts a comment.
FORMS = {
    "crlf": lambda text, _: text.replace("\n", "\r\n").encode(),
    "cr": lambda text, _: text.replace("\n", "\r").encode(),
    "mark": lambda text, _: text.rstrip("\n").encode("utf-8-sig"),
    "utf-16": lambda text, _: text.replace("\n", "\r\n").encode("utf-16"),
    "blanks": lambda text, _: ("\n" + re.sub(r"(?<=[^\s]) ", "\t", text).replace("\n", " \t\n\n")).encode(),
    "comments": lambda text, mark: f"{mark} é\n{text}".replace("\n", f"  {mark} è\n").encode(),
    "dos-end": lambda text, _: text.encode() + b"\x1a",
}


def results(saccade, folder, form, name=str, **options):
    """What saccade makes of a file of each kind."""

    def save(file, text, comment="#"):
        (folder / name(file)).write_bytes(form(text, comment))
        return folder / name(file)

    def run(*arguments):
        return json.loads(saccade(*arguments, "--json", "--threads", 1, "--model", card, **options).stdout)

    for part in ("images", "yolo"):
        (folder / part).mkdir(parents=True)
    shutil.copy(PICTURE, folder / "images" / name("é.jpg"))
    shutil.copy(SAMPLE / "sample.weights", folder / name("net.weights"))
    save("net.cfg", (SAMPLE / "sample.cfg").read_text())
    save("net.names", "rond\ncarré\n三角\n")
    card = save("card.yaml", f"path: {name('net.cfg')}\nscore: 0.5\niou: 0.4\n")
    found = run("detect", PICTURE)
    assert {box["label"] for box in found["detections"]} <= {"rond", "carré", "三角"} and found["detections"]

    coco = {"images": [{"id": 1, "file_name": name("é.jpg")}], "annotations": []}
    coco["categories"] = [{"id": i, "name": label} for i, label in enumerate(["rond", "carré", "三角"])]
    yolo = ""
    for box in found["detections"]:
        x1, y1, x2, y2 = np.add(box["box"], [0.5, 0.5, 6.5, 0.5])
        coco["annotations"].append(
            {"image_id": 1, "category_id": box["class_id"], "bbox": [x1, y1, x2 - x1, y2 - y1]}
        )
        fractions = np.divide(
            [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1], [found["width"], found["height"]] * 2
        )
        yolo += " ".join(map(str, [box["class_id"], *fractions])) + "\n"
    (folder / "yolo" / name("é.txt")).write_bytes(form(yolo, "#"))
    annotations = save("coco.json", json.dumps(coco, indent=1, ensure_ascii=False) + "\n", "//")
    scores = [
        run("eval", "--images", folder / "images", "--annotations", path)
        for path in (annotations, folder / "yolo")
    ]
    assert scores[0] == scores[1] and 50 < scores[0]["ap"] < 100

    blobs = {"c": [np.arange(-3, 3).reshape(2, 3, 1, 1) / 8, np.array([0.5, -0.5])]}
    (folder / name("net.caffemodel")).write_bytes(caffe_files.caffemodel(blobs))
    x = np.ones((1, 3, 4, 4), np.float32)
    z = infer(lambda *words: saccade(*words, **options), save("net.prototxt", PROTOTXT), x, folder)["z"]
    assert z[0, :, 0, 0].tolist() == [-0.0625, -0.03125]
    return found, scores


@pytest.fixture(scope="module")
def clean(saccade, tmp_path_factory):
    return results(saccade, tmp_path_factory.mktemp("clean"), lambda text, _: text.encode())


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_every_text(saccade, clean, tmp_path, form):
    assert results(saccade, tmp_path / "données 模型", FORMS[form], str.upper) == clean


def test_a_locale_with_decimal_commas(saccade, sample, clean, tmp_path):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode != 0:
        pytest.skip("the locales package is not installed")
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE"}
    assert results(saccade, tmp_path / "größe", FORMS["crlf"], env=german) == clean
    # GStreamer may adopt the locale for the whole process.
    video = ["detect", "--model", sample, "--json", "--frames", 2, SAMPLE / "clip.mp4"]
    assert saccade(*video, env=german).stdout == saccade(*video).stdout


def test_a_cfg_saved_from_a_web_page(saccade, sample, tmp_path):
    (tmp_path / "sample.cfg.txt").write_text(
        (SAMPLE / "sample.cfg").read_text().replace("=", "\u00a0=\u00a0")
    )
    for name in ("sample.weights", "sample.names"):
        shutil.copy(SAMPLE / name, tmp_path)
    assert (
        saccade("detect", "-m", tmp_path / "sample.cfg.txt", PICTURE).stdout
        == saccade("detect", "-m", sample, PICTURE).stdout
    )


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("a.txt", "C#\n#2 pencil\n#\n", ["C#", "#2 pencil", "#"]),
        ("a.txt", "0  cat\n1: big dog\n2\tbird\n", ["cat", "big dog", "bird"]),
        ("a.txt", "0 km\n1 km\n5 km\n", ["0 km", "1 km", "5 km"]),
        ("a.yaml", "names: [no, null, 7]", ["no", "null", "7"]),
    ],
)
def test_labels_that_look_like_something_else(saccade, sample, tmp_path, name, text, labels):
    (tmp_path / name).write_text(text)
    assert (
        json.loads(saccade("inspect", "--json", "-m", sample, "--labels", tmp_path / name).stdout)["labels"]
        == labels
    )


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("cp1252", "class 1 is not UTF-8"), ("utf-16-le", "UTF-16 without a byte-order mark")],
)
def test_an_encoding_that_cannot_be_known_is_refused(saccade, sample, tmp_path, encoding, cause):
    (tmp_path / "a.names").write_text("rond\ncarré\ntriangle\n", encoding)
    message = saccade("inspect", "--model", sample, "--labels", tmp_path / "a.names", status=2).stderr
    assert "a.names" in message and cause in message


def test_pictures_of_other_formats_are_not_passed_over_in_silence(saccade, sample, tmp_path):
    for name in ("a.jpg", "b.HEIC", "c.tiff"):
        Image.open(PICTURE).save(tmp_path / name, "JPEG" if name == "a.jpg" else "TIFF")
    result = saccade("detect", "--json", "--model", sample, tmp_path)
    assert len(result.stdout.splitlines()) == 1 and "2 are passed over, such as b.HEIC" in result.stderr


def test_a_key_in_capitals_is_not_passed_over(saccade, tmp_path):
    (tmp_path / "a.cfg").write_text("[net]\nB1=0.9\n[conv]\nActivation=leaky\n")
    assert (
        "a.cfg: line 4: write activation= in lower case"
        in saccade("inspect", "-m", tmp_path / "a.cfg", status=2).stderr
    )


def test_options_as_people_type_them(saccade, sample):
    command = ["detect", "--json", "--model", sample, PICTURE]
    typed = saccade(
        *command, "--scale", "1/255", "--mean", "0, 0, 0", "--classes", "circle, square, triangle"
    )
    assert typed.stdout == saccade(*command).stdout
    assert "did you mean 'quantize'" in saccade("quantise", status=2).stderr
    assert "detect" in saccade("help").stdout
    assert "this is a folder" in saccade("inspect", "--model", SAMPLE, status=2).stderr
