"""Darknet files against OpenCV's dnn, and against NumPy for what OpenCV does not read."""

import struct

import cv2
import darknet_files as darknet
import numpy as np
import pytest
from darknet_files import check_each_layer, resized, write
from tensors import assert_close, assert_same_detections, detect, image, infer

cv2.setNumThreads(1)


def slow(name):
    return pytest.param(name, marks=pytest.mark.slow)


def opencv(text, arrays):
    """OpenCV's batch-norm epsilon is 1e-6 and Darknet's 1e-5, so its variances get the difference."""
    weights = darknet.weights_file(arrays, added_variance=9e-6)
    return cv2.dnn.readNetFromDarknet(
        np.frombuffer(text.encode(), np.uint8), np.frombuffer(weights, np.uint8)
    )


@pytest.mark.parametrize(
    "name",
    [
        "yolov2-tiny",
        "yolov4-tiny",
        "yolov7-tiny",
        "enet-coco",
        "yolov3-tiny",
        slow("yolo2_light-yolov3-tiny"),
        *map(slow, ["yolov2", "yolov3", "yolov3-spp", "yolov4", "yolov4-csp"]),
    ],
)
def test_architecture_matches_opencv(saccade, data, tmp_path, name):
    text = resized((data / f"architectures/{name}.cfg").read_text(), 128, 96)
    model, sections, arrays = write(tmp_path, text)
    x = image(1, 3, 96, 128)
    ours = infer(saccade, model, x, tmp_path)
    (tmp_path / "net.weights").unlink()
    net = opencv(text, arrays)
    heads = [index for index, section in enumerate(sections[1:]) if section["type"] in ("yolo", "region")]
    net.setInput(x)
    theirs = net.forward([f"permute_{index}" for index in heads])
    assert len(ours) == len(heads)
    for index, expected in zip(heads, theirs, strict=True):
        assert_close(ours[f"conv_{index - 1}"], expected.transpose(0, 3, 1, 2), index)


@pytest.mark.parametrize(
    "name", ["yolov3-tiny_xnor", slow("yolo2_light-tiny-yolo_xnor"), slow("darknet53_448_xnor")]
)
def test_xnor_architecture_matches_numpy(saccade, data, tmp_path, name):
    check_each_layer(saccade, tmp_path, (data / f"architectures/{name}.cfg").read_text(), 96, 64)


def cfg(*layers, size=32):
    """From lines such as "conv filters=8 size=3"."""
    lines = (f"net width={size} height={size} channels=3", *layers)
    return "".join("[{}]\n{}\n\n".format(line.split()[0], "\n".join(line.split()[1:])) for line in lines)


def conv(filters, more="", activation="leaky"):
    stride = "" if "stride" in more else "stride=1"
    return f"convolutional filters={filters} {more} size=3 {stride} pad=1 activation={activation}"


RARE_LAYERS = cfg(
    conv(8, "batch_normalize=1"),
    conv(8, "groups=2 dilation=2"),
    "shortcut from=-2 weights_type=per_channel weights_normalization=relu activation=leaky",
    conv(8, "xnor=1 batch_normalize=1 bin_output=1"),
    conv(8, "xnor=1 batch_normalize=1 bin_output=1"),
    "shortcut from=0,1 weights_type=per_feature weights_normalization=softmax",
    "shortcut from=-3 weights_type=per_feature",
    "conv filters=8 size=1",
    "sam from=-2",
    "conv filters=1 size=1",
    "scale_channels from=-2 scale_wh=1",
    "route layers=-1,0 groups=2 group_id=1",
    conv(12, "stride=2"),
    "shortcut from=0",
    "upsample stride=2 scale=0.5",
    "shortcut from=-2",
    "reorg stride=2",
    "reorg3d stride=2",
    "reorg3d stride=2 reverse=1",
    "shortcut from=12",
    "local_avgpool size=3 stride=1",
    "maxpool size=2 stride=1",
    "maxpool size=4 stride=2 padding=1",
    "upsample stride=-2",
    "batchnorm",
    "avgpool",
    "dropout probability=.5",
    "connected output=6 batch_normalize=1 activation=relu",
    "softmax groups=2 temperature=2",
    "cost",
)


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_rare_layers_match_numpy(saccade, tmp_path, backend):
    check_each_layer(saccade, tmp_path, RARE_LAYERS, 24, 16, "--backend", backend)


def test_more_rare_layers_match_numpy(saccade, tmp_path):
    text = cfg(
        "crop crop_height=19 crop_width=22",
        conv(6),
        conv(6, "batch_normalize=1"),
        conv(6, "batch_normalize=1 share_index=2 dilation=2"),
        conv(6, "stride=2 antialiasing=1"),
        "maxpool size=2 stride=2 antialiasing=2",
        "maxpool maxpool_depth=1 out_channels=2",
        "maxpool maxpool_depth=1 out_channels=1",
        conv(2),
    )
    check_each_layer(saccade, tmp_path, text, 26, 24)


def test_activations_match_numpy(saccade, tmp_path):
    branches = [line for name in darknet.ACTIVATIONS for line in ("route layers=1", conv(4, activation=name))]
    check_each_layer(saccade, tmp_path, cfg(conv(4), "upsample scale=8", *branches), 8, 8)


ANCHORS = "anchors=9,14,20,11,30,33 num=3 classes=2"


@pytest.mark.parametrize(
    ("activation", "head"),
    [
        ("linear", f"yolo mask=1,2 {ANCHORS}"),
        ("linear", f"yolo mask=0,2 scale_x_y=1.2 {ANCHORS}"),
        ("logistic", f"yolo mask=0,1 scale_x_y=2 new_coords=1 {ANCHORS}"),
        ("linear", "region anchors=1,2,3,1.5 num=2 classes=2 coords=4 softmax=1"),
    ],
)
def test_heads_decode_as_in_opencv(saccade, tmp_path, activation, head):
    text = resized(cfg(conv(8, "stride=4"), conv(14, "stride=2", activation), head), 48, 32)
    model, _, arrays = write(tmp_path, text)
    pixels = (image(32, 48, 3) * 255).astype(np.uint8)
    cv2.imwrite(tmp_path / "x.png", pixels)
    net = opencv(text, arrays)
    net.setInput(cv2.dnn.blobFromImage(pixels, 1 / 255, swapRB=True))
    expected = []
    for row in net.forward():
        box = np.clip(np.r_[row[:2] - row[2:4] / 2, row[:2] + row[2:4] / 2], 0, 1) * [48, 32, 48, 32]
        inside = (box[2:] > box[:2]).all()
        expected += [
            {"class_id": k, "score": s, "box": box} for k, s in enumerate(row[5:]) if s > 0.25 and inside
        ]
    assert len(expected) > 10
    assert_same_detections(
        detect(saccade, model, tmp_path / "x.png", "--iou", 1)[0]["detections"], expected, 0.25
    )


def test_gaussian_head_lowers_scores_by_its_uncertainty(saccade, tmp_path):
    text = cfg("conv filters=22 size=32 stride=32 activation=linear", f"Gaussian_yolo mask=0,1 {ANCHORS}")
    (tmp_path / "net.cfg").write_text(text)
    t = np.array(
        [0.5, -1, -0.5, -2, 0.3, -3, -0.2, 0, 2, -9, 3]
    )  # x, y, w, h each with its doubt; object; classes
    arrays = [{"bias": np.r_[np.full(11, -9), t], "weights": np.zeros(22 * 3 * 1024)}]
    (tmp_path / "net.weights").write_bytes(darknet.weights_file(arrays))
    cv2.imwrite(tmp_path / "x.png", np.zeros((32, 32, 3), np.uint8))
    chance = darknet.sigmoid(t)
    centre, half = chance[[0, 2]] * 32, np.exp(t[[4, 6]]) * [20, 11] / 2
    score = chance[8] * chance[10] * (1 - chance[1:8:2].mean())
    expected = {"class_id": 1, "score": score, "box": np.clip(np.r_[centre - half, centre + half], 0, 32)}
    assert_same_detections(
        detect(saccade, tmp_path / "net.cfg", tmp_path / "x.png")[0]["detections"], [expected], 0.25
    )


@pytest.mark.parametrize(("kind", "count"), [("default", 1), ("greedynms", 2), ("diounms beta_nms=2", 1)])
def test_nms_kind_chooses_the_overlap(saccade, tmp_path, kind, count):
    """Two 32 x 16 boxes, 16 apart: the IoU is 0.33, less 0.25 for a power of 0.6 or 0.01 for a power of 2."""
    text = cfg(
        "conv filters=6 size=16 stride=16 activation=linear", f"yolo anchors=32,16 classes=1 nms_kind={kind}"
    )
    (tmp_path / "net.cfg").write_text(resized(text, 32, 16))
    arrays = [{"bias": np.array([0, 0, 0, 0, 5, 5]), "weights": np.zeros(6 * 3 * 256)}]
    (tmp_path / "net.weights").write_bytes(darknet.weights_file(arrays))
    cv2.imwrite(tmp_path / "x.png", np.zeros((16, 32, 3), np.uint8))
    assert (
        len(detect(saccade, tmp_path / "net.cfg", tmp_path / "x.png", "--iou", 0.3)[0]["detections"]) == count
    )


SMALL = cfg(conv(4, "batch_normalize=1"), conv(4), "route layers=-1,-2", conv(14), f"yolo mask=0,1 {ANCHORS}")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("=", "\t= ").replace(",", " , ").rstrip().encode(),
        lambda text: text.replace("\n", "  # a note, with a comma\n").encode(),
        lambda text: text.replace("stride=1", "stride=1\nstride=2\n; size=5\npadding=").encode(),
    ],
)
def test_cfg_as_people_save_it(saccade, tmp_path, save):
    model, _, _ = write(tmp_path, SMALL)
    expected = infer(saccade, model, image(1, 3, 8, 8), tmp_path)
    (tmp_path / "Réseau.CFG").write_bytes(save(SMALL))
    (tmp_path / "net.weights").rename(tmp_path / "Réseau.WEIGHTS")
    assert np.array_equal(
        infer(saccade, tmp_path / "Réseau.CFG", image(1, 3, 8, 8), tmp_path)["conv_3"], expected["conv_3"]
    )


def refusal(saccade, model):
    return saccade("inspect", "--model", model, status=2).stderr


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda good: good[:-8], ["has 5188 bytes", "calls for 5196", "truncated"]),
        (lambda good: good + bytes(4), ["has 5200 bytes", "calls for 5196"]),
        (lambda good: good[:600] + struct.pack("<f", np.nan) + good[604:], ["conv_1", "NaN", "byte 600"]),
        (lambda good: b"", ["empty"]),
        (lambda good: b"\n<!DOCTYPE html><html>", ["web page"]),
        (lambda good: b"version https://git-lfs.github.com/spec/v1\n", ["Git LFS"]),
    ],
)
def test_broken_weights_are_refused(saccade, tmp_path, damage, words):
    model, _, _ = write(tmp_path, SMALL)
    weights = tmp_path / "net.weights"
    weights.write_bytes(damage(weights.read_bytes()))
    message = refusal(saccade, model)
    assert all(word in message for word in ["net.weights", *words]), message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            cfg("lstm", conv(4, activation="stair"), "lstm", "conv sway=1"),
            ["[lstm]: lstm_0 (line 6), lstm_2", "activation=stair: conv_1", "sway=1: conv_3"],
        ),
        (cfg(conv(4), "route layers=1"), ["route_1 at line 13", "not an earlier layer"]),
        (cfg(conv("many")), ["line 7", "filters=many"]),
        (cfg(conv(15), f"yolo mask=0,1 {ANCHORS}"), ["yolo_1", "filters=14", "has 15"]),
        (cfg(conv(14), f"yolo mask=0,3 {ANCHORS}"), ["mask has 3"]),
        (cfg(conv(4), conv(4, "stride=2"), "route layers=0,1"), ["route_2", "1x4x32x32 and 1x4x16x16"]),
        (cfg(conv(4), "upsample stride=30000"), ["upsample_1", "limit"]),
        (cfg(conv(4), size=16000000), ["limit"]),
        (cfg(*["dropout"] * 20001), ["more than 20000 layers"]),
        ("just some words\n", ["not a Darknet"]),
    ],
    ids=range(10),
)
def test_broken_cfg_is_refused(saccade, tmp_path, text, words):
    (tmp_path / "net.cfg").write_text(text)
    message = refusal(saccade, tmp_path / "net.cfg")
    assert all(word in message for word in ["net.cfg", *words]), message


def test_a_size_that_the_layers_cannot_join_at_gets_a_hint(saccade, tmp_path):
    layers = (conv(4), conv(4, "stride=2"), "upsample stride=2", "route layers=0,2")
    for size, options in ((32, ["--size", 33]), (33, [])):
        (tmp_path / "net.cfg").write_text(cfg(*layers, size=size))
        message = saccade("inspect", "--model", tmp_path / "net.cfg", *options, status=2).stderr
        assert "the input is 33x33, and most detectors need multiples of 32" in message


def test_a_cfg_whose_own_size_misplaces_boxes_gets_a_warning(saccade, tmp_path):
    layers = (conv(14), "maxpool size=4 stride=4", f"yolo mask=0,1 {ANCHORS}")
    for size in (32, 30):
        (tmp_path / "net.cfg").write_text(cfg(*layers, size=size))
        message = saccade("inspect", "--model", tmp_path / "net.cfg", "--size", size).stderr
        assert ("boxes are misplaced" in message) == (size == 30)
