"""`saccade quantize` and the .sac file, as a user meets them."""

import json
import re
import shutil
from pathlib import Path
from urllib.request import urlopen

import cv2
import numpy as np
import pytest
import scenes

SAMPLE = Path(scenes.__file__).parent
PICTURE = SAMPLE / "picture.jpg"


def write_pictures(folder, pictures):
    folder.mkdir(exist_ok=True)
    for index, rgb in enumerate(pictures):
        cv2.imwrite(str(folder / f"{index:03}.png"), rgb[..., ::-1])
    return folder


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    pictures = (scenes.picture(seed, 240, 160, count=4)[0] for seed in range(32))
    return write_pictures(tmp_path_factory.mktemp("calibration"), pictures)


@pytest.fixture(scope="module")
def quantize(saccade, calibration):
    def run(model, output, *words, frames=calibration, status=0):
        result = saccade(
            "quantize", "--model", model, "--calibration", frames, "-o", output, *words, status=status
        )
        return json.loads(result.stdout) if "--json" in words else result

    return run


@pytest.fixture(scope="module")
def sac(quantize, sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("modèle") / "sample.sac"
    quantize(sample, path)
    return path


def detect(saccade, model, *words, source=PICTURE):
    lines = saccade("detect", "--model", model, source, "--json", *words).stdout.splitlines()
    return [json.loads(line)["detections"] for line in lines]


def assert_finds_the_shapes(saccade, model, *words, pixels=8):
    truth = json.loads((SAMPLE / "picture.jsonl").read_text())["objects"]
    found = detect(saccade, model, *words)[0]
    assert len(found) == len(truth)
    for shape in truth:
        assert any(
            d["label"] == shape["label"] and np.allclose(d["box"], shape["box"], atol=pixels) for d in found
        )


def precision(saccade, model, *words):
    return json.loads(saccade("bench", "--model", model, "--json", *words).stdout)["precision"]


def card(folder, settings):
    path = folder / "card.yaml"
    keys = {"path": str(SAMPLE / "sample.cfg"), "net_quantization_param": settings}
    path.write_text(json.dumps(keys))
    return path


def test_the_file_is_small_and_needs_nothing_else(saccade, sac):
    assert sac.stat().st_size < 0.3 * (SAMPLE / "sample.weights").stat().st_size
    assert [path.name for path in sac.parent.iterdir()] == [sac.name]
    assert_finds_the_shapes(saccade, sac)
    assert precision(saccade, sac, "--backend", "cpu") == "int8"


def test_a_float_model_is_told_the_command_for_int8(saccade, sample, sac):
    def log(model, *words):
        return saccade("detect", "--model", model, PICTURE, "--backend", "cpu", *words).stderr

    assert log(sample).count(f"For INT8: saccade quantize --model {sample} --calibration") == 1
    assert "For INT8" not in log(sample, "--precision", "fp32") + log(sac)


def test_one_file_runs_on_every_backend_and_in_float(saccade, sac):
    assert detect(saccade, sac, "--backend", "cpu") == detect(saccade, sac, "--backend", "reference")
    assert_finds_the_shapes(saccade, sac, "--precision", "fp32")
    assert_finds_the_shapes(saccade, sac, "--size", "192x128", pixels=12)


def test_a_version_1_file_still_runs(saccade):
    kept = Path(__file__).parent / "files" / "release-0.1" / "sample.sac"
    assert kept.read_bytes()[8:12] == b"\1\0\0\0"
    assert_finds_the_shapes(saccade, kept)


def test_the_result_is_repeatable_and_is_what_detect_calibrates(
    saccade, quantize, sample, sac, calibration, tmp_path
):
    quantize(sample, tmp_path / "again.sac", "--threads", 3)
    assert (tmp_path / "again.sac").read_bytes() == sac.read_bytes()
    assert detect(saccade, sample, "--calibration", calibration) == detect(saccade, sac)


def test_it_reports_its_estimate_and_draws_each_layer(quantize, sample, tmp_path):
    result = quantize(sample, tmp_path / "a.sac", "--report", tmp_path / "a.html")
    assert "estimated loss 0." in result.stdout and "100.0%" in result.stdout
    page = (tmp_path / "a.html").read_text()
    assert page.count("class=bar") == (SAMPLE / "sample.cfg").read_text().count("[convolutional]")


def compared_frames(path):
    """Each frame of a report, with the class, label and place of each box in float and in INT8."""
    box = r'<g( class=alone)?><rect x="(.+?)" y="(.+?)" width="(.+?)" height="(.+?)"/><text.*?>(\S+) '
    for pair in path.read_text().split("<div class=pair><svg")[1:]:
        jpeg = urlopen(re.search('href="(data:.*?)"', pair)[1]).read()
        sides = [
            [(bool(alone), label, np.array(place, float)) for alone, *place, label in re.findall(box, side)]
            for side in pair.split("<svg")
        ]
        yield cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), *sides


def test_the_report_shows_the_frames_that_differ_most(saccade, quantize, sample, tmp_path):
    result = quantize(sample, tmp_path / "a.sac", "--report", tmp_path / "a.html")
    assert result.stdout.startswith("INT8 is about as accurate as float")
    frames = list(compared_frames(tmp_path / "a.html"))
    assert len(frames) == 4
    picture, exact, _ = frames[0]
    cv2.imwrite(str(tmp_path / "shown.png"), picture)
    [found] = detect(saccade, sample, source=tmp_path / "shown.png")
    assert found
    for each in found:
        boxes = [[x, y, x + w, y + h] for _, label, (x, y, w, h) in exact if label == each["label"]]
        assert max(overlap(box, each["box"]) for box in boxes) > 0.8

    spoiled = card(tmp_path, {"bitwidth_activations": 2})
    quantize(spoiled, tmp_path / "a.sac", "--max-loss", 100, "--report", tmp_path / "b.html")
    assert "</h1>\n<p class=verdict>INT8 is clearly less accurate" in (tmp_path / "b.html").read_text()
    _, exact, int8 = next(compared_frames(tmp_path / "b.html"))
    assert any(alone for alone, *_ in exact + int8)


def test_too_few_objects_for_an_estimate_are_still_shown(quantize, sample, tmp_path):
    few = write_pictures(tmp_path / "few", (scenes.picture(seed, 240, 160, count=1)[0] for seed in range(16)))
    result = quantize(sample, tmp_path / "a.sac", "--report", tmp_path / "a.html", frames=few)
    assert "not verified" in result.stdout
    assert any(exact and int8 for _, exact, int8 in compared_frames(tmp_path / "a.html"))


def test_it_calibrates_on_video(saccade, quantize, sample, tmp_path):
    assert quantize(sample, tmp_path / "a.sac", "--json", frames=SAMPLE / "clip.mp4")["verified"]
    assert_finds_the_shapes(saccade, tmp_path / "a.sac")


def test_xnor_layers_take_a_bit_for_each_weight(saccade, quantize, sac, tmp_path):
    assert "not verified" in quantize(SAMPLE / "sample-xnor.yaml", tmp_path / "a.sac").stdout
    assert (tmp_path / "a.sac").stat().st_size < 0.6 * sac.stat().st_size
    assert_finds_the_shapes(saccade, tmp_path / "a.sac", pixels=12)


def test_a_harmful_layer_is_kept_in_float(quantize, tmp_path):
    """The first layer gains filters for red, for green and for their sum, which cancel in the second."""
    first, second = 16, 32
    weights = np.fromfile(SAMPLE / "sample.weights", np.float32)
    text = (SAMPLE / "sample.cfg").read_text().replace("filters=16", f"filters={first + 3}", 1)
    header, norm, taps, rest = np.split(weights, np.cumsum([5, 4 * first, 27 * first]))
    norm = np.hstack([norm.reshape(4, first), np.repeat([[0], [1], [0], [1]], 3, axis=1)])
    taps = np.concatenate([taps, np.repeat([1, 0, 0, 0, 1, 0, 1, 1, 0], 9)])
    next_norm, next_taps, rest = np.split(rest, np.cumsum([4 * second, 9 * first * second]))
    cancelling = np.random.default_rng(0).normal(0, 15, (second, 1, 9)) * np.array([[1], [1], [-1]])
    next_taps = np.hstack([next_taps.reshape(second, first, 9), cancelling])
    parts = [norm, taps, next_norm, next_taps, rest]
    (tmp_path / "m.weights").write_bytes(
        header.tobytes() + b"".join(p.astype(np.float32).tobytes() for p in parts)
    )
    (tmp_path / "m.cfg").write_text(text)

    careless = quantize(tmp_path / "m.cfg", tmp_path / "a.sac", "--json", "--max-loss", 100)
    checked = quantize(tmp_path / "m.cfg", tmp_path / "a.sac", "--json", "--report", tmp_path / "a.html")
    assert careless["estimated_loss"] > 1 and careless["kept_layers"] == []
    assert checked["estimated_loss"] < 0.2 and len(checked["kept_layers"]) == 1
    assert (tmp_path / "a.html").read_text().count("<tr class=kept>") == 1


def test_a_limit_that_cannot_be_met_writes_nothing(quantize, tmp_path):
    (tmp_path / "a.sac").write_text("the old one")
    model = card(tmp_path, {"bitwidth_activations": 3})
    result = quantize(
        model, tmp_path / "a.sac", "--max-loss", 0.01, "--report", tmp_path / "a.html", status=1
    )
    assert "cannot be quantised within 0.01 AP" in result.stderr
    assert (tmp_path / "a.sac").read_text() == "the old one"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.sac", "card.yaml"]


def test_finding_nothing_is_not_agreement(saccade, quantize, sample, tmp_path):
    empty = write_pictures(tmp_path / "empty", (scenes.background(240, 160, seed) for seed in range(16)))
    result = quantize(sample, tmp_path / "a.sac", frames=empty)
    assert "not verified" in result.stdout and "circle, square, triangle" in result.stdout
    assert "estimated loss" not in result.stdout and result.stdout.startswith("Whether INT8 is good enough")
    assert "not verified" in saccade("detect", "--model", tmp_path / "a.sac", PICTURE).stderr


def noisy(picture, seed):
    return np.clip(picture + np.random.default_rng(seed).normal(0, 2, picture.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("pictures", "reason"),
    [
        (lambda: (scenes.picture(seed, 240, 160)[0] for seed in range(3)), "too few frames, only 3"),
        (lambda: (noisy(np.full((160, 240, 3), 4), seed) for seed in range(12)), "12 are black"),
        (lambda: (np.full((160, 240, 3), 50 + 9 * i, np.uint8) for i in range(12)), "one plain colour"),
        (lambda: (noisy(scenes.picture(1, 240, 160)[0], seed) for seed in range(12)), "11 are identical"),
        (lambda: (), "no "),
    ],
)
def test_frames_that_cannot_serve_are_refused(quantize, sample, tmp_path, pictures, reason):
    frames = write_pictures(tmp_path / "frames", pictures())
    assert reason in quantize(sample, tmp_path / "a.sac", frames=frames, status=2).stderr
    assert not (tmp_path / "a.sac").exists()


def test_mistaken_arguments_are_refused(saccade, quantize, sample, sac, tmp_path):
    output = tmp_path / "a.sac"
    assert "--calibration" in saccade("quantize", "--model", sample, "-o", output, status=2).stderr
    assert (
        "--calibration"
        in saccade("detect", "--model", sample, "--precision", "int8", PICTURE, status=2).stderr
    )
    assert "quantised already" in quantize(sac, output, status=2).stderr
    assert "must end in .sac" in quantize(sample, tmp_path / "a.weights", status=2).stderr
    assert "folder is missing" in quantize(sample, tmp_path / "nowhere" / "a.sac", status=2).stderr
    assert "--max-loss" in quantize(sample, output, "--max-loss=-1", status=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_file_is_refused(saccade, sac, tmp_path):
    whole = sac.read_bytes()
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for content, cause in [
        (whole[:-1], "cut short"),
        (flipped, "checksum"),
        (PICTURE.read_bytes(), "not a .sac"),
    ]:
        (tmp_path / "bad.sac").write_bytes(content)
        message = saccade("detect", "--model", tmp_path / "bad.sac", PICTURE, status=2).stderr
        assert "bad.sac" in message and cause in message


@pytest.mark.parametrize(
    "settings",
    [
        {"power2_scale_weights": True, "power2_scale_activations": True, "apply_offset_activations": False},
        {"range_update_factor": 0.1, "range_expansion_factor": 1.25},
        {"bitwidth_weights": 6, "bitwidth_activations": 7},
    ],
)
def test_jacinto_settings_that_fit_int8(saccade, quantize, sac, tmp_path, settings):
    assert quantize(card(tmp_path, settings), tmp_path / "a.sac", "--json")["int8_share"] == 1
    assert_finds_the_shapes(saccade, tmp_path / "a.sac")
    assert detect(saccade, tmp_path / "a.sac") != detect(saccade, sac)


def test_jacinto_widths_beyond_int8_are_simulated(saccade, quantize, sample, tmp_path):
    def drift(settings):
        result = quantize(card(tmp_path, settings), tmp_path / "a.sac", "--max-loss", 100)
        assert "simulated in floating point" in result.stderr
        found = detect(saccade, tmp_path / "a.sac", "--precision", "fp32")[0][: len(exact)]
        return np.abs(np.subtract(sorted(d["box"] for d in found), sorted(d["box"] for d in exact))).max()

    exact = detect(saccade, sample, "--precision", "fp32")[0]
    assert drift({"bitwidth_weights": 16, "bitwidth_activations": 16}) < 0.15
    assert drift({"bitwidth_weights": 12, "bitwidth_activations": 5}) > 0.3
    assert drift({"bitwidth_weights": 4, "bitwidth_activations": 16}) > 0.3


def test_yolo2_light_multipliers_need_no_calibration(saccade, tmp_path):
    def with_multipliers(multiplier):
        line = "input_calibration=" + ", ".join([str(multiplier)] * 9)
        (tmp_path / "m.cfg").write_text(
            (SAMPLE / "sample.cfg").read_text().replace("[net]", f"[net]\n{line}")
        )
        return tmp_path / "m.cfg"

    shutil.copy(SAMPLE / "sample.weights", tmp_path / "m.weights")
    shutil.copy(SAMPLE / "sample.names", tmp_path)
    assert precision(saccade, with_multipliers(8), "--backend", "cpu") == "int8"
    assert_finds_the_shapes(saccade, with_multipliers(8), "--backend", "cpu")
    assert detect(saccade, with_multipliers(0.001), "--backend", "cpu") == [[]]


def overlap(a, b):
    common = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return common / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - common)


@pytest.mark.slow
@pytest.mark.parametrize("ignored", [[], ["conv1_1", "conv3_3_norm_mbox_loc", "mbox_priorbox"]])
def test_the_caffe_ssd_keeps_its_faces(saccade, quantize, data, tmp_path, ignored):
    stem = data / "models" / "caffe" / "yufacedetectnet-open-v2"
    names = " ".join(f'ignored_layer_names: "{name}"' for name in ignored)
    model = tmp_path / "ssd.prototxt"
    model.write_text(
        f"quantize: true\nnet_quantization_param {{ {names} }}\n" + stem.with_suffix(".prototxt").read_text()
    )
    shutil.copy(stem.with_suffix(".caffemodel"), model.with_suffix(".caffemodel"))
    report = quantize(model, tmp_path / "a.sac", "--json", frames=data / "calibration")
    assert (report["int8_share"] == 1) == (not ignored)

    images = data / "coco128" / "images"
    exact = detect(saccade, model, "--precision", "fp32", "--score", 0.5, source=images)
    found = [
        any(overlap(face["box"], other["box"]) > 0.5 for other in others)
        for faces, others in zip(exact, detect(saccade, tmp_path / "a.sac", source=images), strict=True)
        for face in faces
    ]
    print(f"{sum(found)} of {len(found)} faces")
    assert len(found) > 20 and np.mean(found) >= 0.95


@pytest.mark.slow
def test_objects_that_calibration_lacked_keep_their_scores(saccade, quantize, data, tmp_path):
    """The frames are of VOC's 20 classes. Tight ranges saturate on COCO's others, and cost 0.03 of score."""
    model, images = data / "models" / "onnx" / "yolov5n_fp16.onnx", data / "coco128" / "images"
    quantize(model, tmp_path / "a.sac", frames=data / "calibration")
    exact = detect(saccade, model, "--precision", "fp32", source=images)
    rounded = detect(saccade, tmp_path / "a.sac", "--score", 0.01, source=images)

    def twins(one, others):
        return [
            x for x in others if x["class_id"] == one["class_id"] and overlap(x["box"], one["box"]) > 0.65
        ]

    changes = [
        max((twin["score"] for twin in twins(one, others)), default=0) - one["score"]
        for found, others in zip(exact, rounded, strict=True)
        for one in found
    ]
    print(f"{len(changes)} scores change by {np.mean(changes):.4f} on average")
    assert len(changes) > 300 and abs(np.mean(changes)) < 0.015


@pytest.mark.slow
def test_yolox_nano_keeps_its_accuracy(saccade, quantize, data, tmp_path):
    model = data / "models" / "onnx" / "yolox_nano.onnx"
    report = quantize(model, tmp_path / "a.sac", "--json", frames=data / "calibration")
    truth = ["--annotations", data / "coco128" / "instances.json", "--images", data / "coco128" / "images"]
    exact, int8 = (
        json.loads(saccade("eval", "--model", m, *truth, "--json").stdout)
        for m in (model, tmp_path / "a.sac")
    )
    assert report["verified"] and report["int8_share"] >= 0.9
    assert exact["ap"] - int8["ap"] <= 1
