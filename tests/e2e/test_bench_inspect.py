"""`saccade bench` and `saccade inspect`, and the model options that all commands share."""

import json
import shutil

import pytest
from PIL import Image

QUICK = ("--seconds", 0, "--json")


@pytest.fixture
def bare_cfg(sample, tmp_path):
    """A network with no weights beside it."""
    return shutil.copy(sample.with_suffix(".cfg"), tmp_path / "bare.cfg")


def test_bench_reports_what_it_ran(saccade, sample):
    arguments = ("--model", sample, "--backend", "cpu", "--batch", 2, "--size", "192x128")
    report = json.loads(saccade("bench", *arguments, *QUICK).stdout)
    assert [report[key] for key in ("batch", "backend", "precision", "size")] == [2, "cpu", "fp32", "192x128"]
    assert 0 < report["ms"] <= report["p99_ms"]
    assert report["fps"] == pytest.approx(2000 / report["ms"], rel=0.01)
    assert report["startup_ms"] > 0
    assert report["memory_mb"] == json.loads(saccade("inspect", *arguments, "--json").stdout)["memory_mb"]


def test_tuning_the_cpu_is_said_to_do_nothing(saccade, sample):
    assert "nothing to tune" in saccade("bench", "-m", sample, "--backend", "cpu", "--tune", *QUICK).stderr


def test_bench_times_real_pictures(saccade, sample, tmp_path):
    arguments = ("bench", "--model", sample, "--backend", "cpu", "--batch", 2, "--pictures", tmp_path, *QUICK)
    assert f"{tmp_path}: this folder has no pictures" in saccade(*arguments, status=2).stderr
    Image.new("RGB", (64, 48), "grey").save(tmp_path / "scene.png")
    assert json.loads(saccade(*arguments).stdout)["candidates"] == 0
    Image.open(sample.with_name("picture.jpg")).save(tmp_path / "scene.png")
    assert json.loads(saccade(*arguments).stdout)["candidates"] >= 1
    assert "give one of them" in saccade(*arguments, "--input", sample.with_name("clip.mp4"), status=2).stderr


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_random_weights_give_nms_work(saccade, bare_cfg, precision):
    arguments = ("--model", bare_cfg, "--random-weights", "--backend", "cpu", "--precision", precision)
    report = json.loads(saccade("bench", *arguments, "--size", "416x416", *QUICK).stdout)
    assert report["precision"] == precision
    assert 100 <= report["candidates"] <= 1000


def test_bench_layers_account_for_every_multiply(saccade, sample):
    layers = json.loads(saccade("bench", "--model", sample, "--batch", 2, "--layers", *QUICK).stdout)[
        "layers"
    ]
    assert all(layer["kernel"] and layer["ms"] > 0 for layer in layers)
    assert all(layer["instruction"] for layer in layers if layer["tops"] > 0)
    gop = json.loads(saccade("inspect", "--model", sample, "--json").stdout)["gop"]
    assert sum(layer["tops"] * layer["ms"] for layer in layers) == pytest.approx(2 * gop, rel=0.01)
    text = saccade("bench", "--model", sample, "--layers", "--seconds", 0).stdout
    assert "Top/s" in text
    assert "frames/s" in text


def test_bench_takes_a_classifier(saccade, data):
    report = json.loads(saccade("bench", "--model", data / "models/caffe/lenet.prototxt", *QUICK).stdout)
    assert report["size"] == "28x28"
    assert "candidates" not in report


def test_inspect_needs_no_weights(saccade, sample, bare_cfg):
    bare = json.loads(saccade("inspect", "--model", bare_cfg, "--json").stdout)
    whole = json.loads(saccade("inspect", "--model", sample, "--json").stdout)
    assert (bare["has_weights"], whole["has_weights"]) == (False, True)
    assert bare["layers"] == whole["layers"]
    assert whole["labels"] == ["circle", "square", "triangle"]
    assert whole["inputs"][0]["shape"] == [1, 3, 160, 160]
    assert [whole["layers"][i]["type"] for i in (0, 1, -1)] == ["preprocess", "conv", "detect"]
    assert all(layer["instruction"] for layer in whole["layers"] if layer["type"] == "conv")
    assert "without weights" in saccade("inspect", "--model", bare_cfg).stdout


def test_inspect_shows_the_int8_plan(saccade, bare_cfg):
    arguments = ("--model", bare_cfg, "--backend", "cpu", "--precision", "int8", "--random-weights", "--json")
    report = json.loads(saccade("inspect", *arguments).stdout)
    assert {layer["precision"] for layer in report["layers"] if layer["type"] == "conv"} == {"int8"}
    refusal = saccade("inspect", "--model", bare_cfg, "--precision", "int8", status=2).stderr
    assert "--random-weights" in refusal


def test_inspect_counts_the_published_work(saccade, data):
    report = json.loads(
        saccade("inspect", "--model", data / "architectures/yolov4-tiny.cfg", "--json").stdout
    )
    assert report["gop"] == pytest.approx(6.9, abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--precision", "int4"), "auto, fp32, fp16 or int8"),
        (("--precision", "int8"), "calibrat"),
        (("--backend", "tpu"), "tensor-core"),
        (("--batch", 0), "from 1 to 1024"),
        (("--batch", 100000), "from 1 to 1024"),
        (("--threads", -1), "from 0 to 1024, not '-1'"),
        (("--as-sm", 7), "from 53 to 999, not '7'"),
        (("--streams", 2), "--input"),
        (("--seconds", -1), "--seconds"),
    ],
)
def test_bad_options(saccade, sample, arguments, cause):
    assert cause in saccade("bench", "--model", sample, *arguments, status=2).stderr


@pytest.mark.parametrize("command", ["bench", "inspect"])
def test_bad_model_files(saccade, sample, bare_cfg, tmp_path, command):
    assert "absent.onnx" in saccade(command, "--model", tmp_path / "absent.onnx", status=2).stderr
    picture = shutil.copy(sample.parent / "picture.jpg", tmp_path / "picture.onnx")
    assert "picture.onnx" in saccade(command, "--model", picture, status=2).stderr
    bare_cfg.with_suffix(".weights").write_bytes(sample.with_suffix(".weights").read_bytes()[:1000])
    assert "bare.weights" in saccade(command, "--model", bare_cfg, status=2).stderr
