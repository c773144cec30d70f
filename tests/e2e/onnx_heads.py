"""Detection heads as exporters spell them, on a tiny backbone."""

import numpy as np
from onnx_oracle import (
    Sketch,
    assert_same_detections,
    corners,
    detect,
    picture,
    run_reference,
    suppress,
    threshold_for,
)

WIDTH, HEIGHT, CLASSES = 96, 64, 3
STRIDES = (8, 16, 32)
ANCHORS = np.array([[6, 9, 14, 11, 12, 20], [22, 18, 20, 31, 35, 27], [30, 44, 52, 37, 60, 58]], float)
PUBLISHED = np.array(
    [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]], float
)


def features(s, height=HEIGHT, width=WIDTH, image=None):
    """Yields each level's map, stride, rows, columns, and the column and row of each cell.

    The first bias centres a picture of 0 to 1.
    """
    x = image or s.input("images", [1, 3, height, width])
    for stride, size, channels in zip(STRIDES, (8, 2, 2), (3, 8, 8), strict=True):
        weights = s.random.normal(0, 0.25 if size == 8 else 0.3, (8, channels, size, size))
        x = s.Tanh(s.Conv(x, weights, -0.5 * weights.sum((1, 2, 3)) * (size == 8), strides=[size, size]))
        rows, columns = height // stride, width // stride
        yield (
            x,
            stride,
            rows,
            columns,
            np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).astype(float),
        )


def last(s, x, filters, bias=0.0):
    return s.Conv(x, s.random.normal(0, 0.4, (filters, 8, 1, 1)), np.full(filters, bias))


def anchored_maps(s, extras=0, batch=1, **options):
    for x, stride, rows, columns, cells in features(s, **options):
        y = s.Reshape(last(s, x, 3 * (5 + CLASSES + extras)), [batch, 3, -1, rows, columns])
        yield s.Transpose(y, perm=[0, 1, 3, 4, 2]), stride, cells


def anchored(s, in_place=False, power=2.0, sizes=ANCHORS, **options):
    """YOLOv5's table. Early exports assign to slices; another `power` is a head that nobody has built in."""
    levels = []
    for (y, stride, cells), anchors in zip(anchored_maps(s, **options), sizes, strict=True):
        y = s.Sigmoid(y)
        xy, wh, rest = s.Split(y, [2, 2, 1 + CLASSES], axis=4, outputs=3)
        xy = s.Mul(s.Add(s.Sub(s.Mul(xy, 2.0), 0.5), cells), float(stride))
        wh = s.Mul(s.Pow(s.Mul(wh, 2.0), power), anchors.reshape(1, 3, 1, 1, 2))
        if in_place:
            indices = np.stack(np.indices((1, 3, *cells.shape)), -1)
            y = s.ScatterND(s.ScatterND(y, indices, xy), indices + [0, 0, 0, 0, 2], wh)
        else:
            y = s.Concat(xy, wh, rest, axis=4)
        levels.append(s.Reshape(y, [options.get("batch", 1), -1, 5 + CLASSES]))
    return s.Concat(*levels, axis=1)


def distances(s, bins=1, offset=0.5, classes=CLASSES):
    """Corners in pixels, and class scores: each N x numbers. Bins are averaged by a matrix product."""
    boxes, scores = [], []
    for x, stride, rows, columns, cells in features(s):
        sides = s.Transpose(s.Reshape(last(s, x, 4 * bins, 3.0), [1, 4 * bins, -1]), perm=[0, 2, 1])
        if bins > 1:
            sides = s.MatMul(s.Softmax(s.Reshape(sides, [1, -1, 4, bins])), np.arange(float(bins)))
        centres = np.tile(cells.reshape(rows * columns, 2) + offset, 2)
        boxes.append(s.Mul(s.Add(s.Mul(sides, [-1.0, -1.0, 1.0, 1.0]), centres), float(stride)))
        scores.append(s.Reshape(s.Sigmoid(last(s, x, classes)), [1, classes, -1]))
    return s.Concat(*boxes, axis=1), s.Transpose(s.Concat(*scores, axis=2), perm=[0, 2, 1])


def ssd(s, decoded=True):
    offsets, logits, priors = [], [], []
    for x, stride, _, _, cells in features(s):
        offsets.append(s.Reshape(s.Transpose(last(s, x, 8), perm=[0, 2, 3, 1]), [1, -1, 4]))
        logits.append(s.Reshape(s.Transpose(last(s, x, 2 * CLASSES), perm=[0, 2, 3, 1]), [1, -1, CLASSES]))
        priors += [
            [*((cell + 0.5) * stride), k * stride, k * stride]
            for cell in cells.reshape(-1, 2)
            for k in (1, 2)
        ]
    priors = np.array(priors) / [WIDTH, HEIGHT, WIDTH, HEIGHT]
    scores, offsets = s.Softmax(s.Concat(*logits, axis=1)), s.Concat(*offsets, axis=1)
    if not decoded:
        return scores, offsets
    shift, scale = s.Split(offsets, [2, 2], axis=2, outputs=2)
    centre = s.Add(s.Mul(shift, 0.1 * priors[:, 2:]), priors[:, :2])
    half = s.Mul(s.Exp(s.Mul(scale, 0.2)), priors[:, 2:] / 2)
    return scores, s.Concat(s.Sub(centre, half), s.Add(centre, half), axis=2)


def with_objectness(table):
    return corners(table[0]), table[0, :, 4:5] * table[0, :, 5:]


def compare(saccade, folder, path, decode, *options, oracle=None, feed=None, size=(WIDTH, HEIGHT), **nms):
    """Compares `detect` with the reference's outputs as `decode` reads them. Returns whether it lifted."""
    image, rgb = picture(folder, *size)
    boxes, scores = decode(*run_reference(oracle or path, feed(rgb) if feed else rgb / 255).values())
    score = threshold_for(scores)
    found = detect(saccade, path, image, "--precision", "fp32", "--score", score, *options)
    assert_same_detections(found, suppress(boxes, scores, score, **nms), *size)
    return "concat" not in saccade("inspect", "--model", path, "--json").stdout


def saved(folder, build, name="model", **options):
    sketch = Sketch()
    outputs = build(sketch, **options)
    return sketch.save(folder / f"{name}.onnx", *([outputs] if isinstance(outputs, str) else outputs))


def refusal(saccade, folder, path, *options):
    return saccade("detect", "--model", path, picture(folder, WIDTH, HEIGHT)[0], *options, status=2).stderr


def split_for_nms(s, **options):
    boxes, objectness, classes = s.Split(anchored(s, **options), [4, 1, CLASSES], axis=2, outputs=3)
    return boxes, s.Mul(classes, objectness)
