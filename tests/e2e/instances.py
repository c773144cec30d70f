"""Masks, keypoints and oriented boxes in NumPy, and heads that have them, as Ultralytics spells those."""

import json

import cv2
import numpy as np
from onnx_heads import CLASSES, HEIGHT, WIDTH, features, last
from onnx_oracle import overlap
from pycocotools import mask as coco_mask

PROTOTYPES, POINTS = 6, 4


def found_in(saccade, model, image, *options):
    return json.loads(saccade("detect", "--model", model, image, "--json", *options).stdout)["detections"]


def decode_mask(mask):
    return coco_mask.decode({"size": mask["size"], "counts": mask["counts"].encode()}).astype(bool)


def prototypes(s, finest):
    x = s.ConvTranspose(finest, s.random.normal(0, 0.5, (8, PROTOTYPES, 2, 2)), strides=[2, 2])
    return s.Mul(x, s.Sigmoid(x))


def head(s, task, classes=CLASSES, point_numbers=3, gain=2.0, logistic=True):
    """A table of centres and sizes, scores and extras by anchors; and for masks, their prototypes."""
    levels, maps = [], list(features(s))
    for x, stride, rows, columns, cells in maps:
        cells = cells.reshape(rows * columns, 2).T

        def branch(filters, bias=0.0, x=x):
            return s.Reshape(last(s, x, filters, bias), [1, filters, -1])

        near, far = s.Split(branch(4, 2.5), [2, 2], axis=1, outputs=2)
        shift = s.Div(s.Sub(far, near), 2.0)
        if task == "segment":
            extras = branch(PROTOTYPES)
        elif task == "pose":
            points = s.Reshape(branch(POINTS * point_numbers), [1, POINTS, point_numbers, -1])
            extras = s.Mul(s.Add(s.Mul(s.Slice(points, [0], [2], [2]), gain), cells), float(stride))
            if point_numbers == 3:
                extras = s.Concat(extras, s.Sigmoid(s.Slice(points, [2], [3], [2])), axis=2)
            extras = s.Reshape(extras, [1, POINTS * point_numbers, -1])
        else:
            extras = s.Mul(s.Sub(s.Sigmoid(branch(1)), 0.25), np.pi) if logistic else branch(1)
            across = s.Mul(s.Gather(shift, [1, 0], axis=1), [[-1.0], [1.0]])
            shift = s.Add(s.Mul(shift, s.Cos(extras)), s.Mul(across, s.Sin(extras)))
        boxes = s.Mul(s.Concat(s.Add(shift, cells + 0.5), s.Add(near, far), axis=1), float(stride))
        levels.append(s.Concat(boxes, s.Sigmoid(branch(classes)), extras, axis=1))
    table = s.Concat(*levels, axis=2)
    return (table, prototypes(s, maps[0][0])) if task == "segment" else table


def ranked(scores, threshold):
    """Pairs of a row and a class."""
    return sorted(zip(*np.nonzero(scores > threshold), strict=True), key=lambda pair: -scores[pair])


def survivors(boxes, scores, threshold, iou=0.65):
    kept = []
    for row, label in ranked(scores, threshold):
        if not any(label == other and overlap(boxes[row], boxes[better]) > iou for better, other in kept):
            kept.append((row, label))
    return kept


def prob_iou(a, b):
    """Of two boxes of centre, size and angle, as Gaussians."""

    def covariance(box):
        turn = np.array([[np.cos(box[4]), -np.sin(box[4])], [np.sin(box[4]), np.cos(box[4])]])
        return turn @ np.diag(box[2:4] ** 2 / 12) @ turn.T

    first, second, apart = covariance(a), covariance(b), a[:2] - b[:2]
    mean = (first + second) / 2
    spreads = np.linalg.det(mean) / np.sqrt(np.linalg.det(first) * np.linalg.det(second))
    distance = apart @ np.linalg.solve(mean, apart) / 8 + np.log(spreads) / 2
    return 1 - np.sqrt(max(1 - np.exp(-distance), 0))


def oriented_survivors(boxes, scores, threshold, iou=0.65):
    pairs = ranked(scores, threshold)
    return [
        (row, label)
        for i, (row, label) in enumerate(pairs)
        if not any(
            label == other and prob_iou(boxes[row], boxes[better]) > iou for better, other in pairs[:i]
        )
    ]


def corners_of(box):
    return cv2.boxPoints((box[:2].tolist(), box[2:4].tolist(), float(np.degrees(box[4]))))


def assert_same_corners(actual, expected, pixels=0.1):
    """From whichever corner, and in either direction."""
    apart = np.abs(np.array(actual)[:, None] - expected).max(2)
    assert apart.min(0).max() < pixels and apart.min(1).max() < pixels, (actual, expected)


def mask_of(weights, maps, box, size=(WIDTH, HEIGHT)):
    """The pixels whose centres are in the box, and where the enlarged sum is positive."""
    logits = cv2.resize(np.tensordot(weights, maps, 1), size)
    y, x = np.indices(logits.shape) + 0.5
    return (logits > 0) & (x > box[0]) & (x < box[2]) & (y > box[1]) & (y < box[3])
