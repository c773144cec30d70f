"""Seeded random networks, each as an ONNX file and as a NumPy function in double precision."""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(0, x)


# Each is an operator, its attributes, and its function.
ACTIVATIONS = [
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("LeakyRelu", {"alpha": 0.125}, lambda x: np.where(x > 0, x, 0.125 * x)),
    ("LeakyRelu", {"alpha": -0.5}, lambda x: np.where(x > 0, x, -0.5 * x)),
    ("Sigmoid", {}, sigmoid),
    ("Tanh", {}, np.tanh),
    ("Softplus", {}, softplus),
    ("Mish", {}, lambda x: x * np.tanh(softplus(x))),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("HardSigmoid", {"alpha": 0.5, "beta": 0.25}, lambda x: np.clip(x / 2 + 0.25, 0, 1)),
    ("Elu", {"alpha": 0.75}, lambda x: np.where(x > 0, x, 0.75 * np.expm1(x))),
    ("Gelu", {}, lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))),
    ("Gelu", {"approximate": "tanh"}, lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))),
]


def windows(x, size, strides, pads, dilations=(1, 1), fill=0.0, ceil=False):
    """[tap, 1, channel, row, column]. What rounding up adds beyond the padding is NaN."""
    padded = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    counts = []
    for axis in (0, 1):
        room = (padded.shape[2 + axis] - (size[axis] - 1) * dilations[axis] - 1) / strides[axis]
        count = (math.ceil(room) if ceil else math.floor(room)) + 1
        counts.append(count - (ceil and (count - 1) * strides[axis] >= x.shape[2 + axis] + pads[axis]))
    padded = np.pad(padded, [(0, 0), (0, 0), (0, strides[0]), (0, strides[1])], constant_values=np.nan)
    starts = [
        (row * dilations[0], column * dilations[1]) for row in range(size[0]) for column in range(size[1])
    ]
    return np.stack(
        [padded[:, :, y :: strides[0], x :: strides[1]][:, :, : counts[0], : counts[1]] for y, x in starts]
    )


class Network:
    """It takes any image of at least LEAST pixels each way."""

    LEAST = 13

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.steps = [], [], []
        self.channels = {"x": self.pick(1, 3, 3, 4)}
        self.shrinkings = 0
        blocks = [self.layer, self.pool, self.residual, self.branches, self.gate, self.there_and_back]
        ends = [self.layer("x")]
        for i in range(self.pick(2, 3, 4)):
            ends.append((blocks[seed % len(blocks)] if i == 0 else self.pick(self.pool, *blocks))(ends[-1]))
        self.terms = [
            (name, self.pick(0.5, 2.0), self.pick(False, True)) for name in (ends[-1], self.pick(*ends))
        ]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator, inputs, function, constants=(), channels=None, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(operator, [*inputs, *map(self.constant, constants)], [name], name, **attributes)
        )
        self.steps.append((name, inputs, function))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def may_shrink(self):
        self.shrinkings += 1
        return self.shrinkings <= 2

    def conv(self, x, filters=None, keep_size=False):
        inputs = self.channels[x]
        groups = self.pick(1, 1, *(g for g in (2, inputs) if inputs % g == 0 and (filters or g) % g == 0))
        filters = filters or groups * self.pick(*((1, 2) if groups > 2 else (3, 4, 8, 16)))
        size, dilations = [self.pick(1, 3, 3), self.pick(1, 3, 3)], [self.pick(1, 1, 2)] * 2
        strides, pads = [1, 1], [side // 2 * dilations[0] for side in size] * 2
        if not keep_size and self.pick(False, True) and self.may_shrink():
            size, dilations = [self.pick(1, 2, 3), self.pick(1, 2, 3)], [1, 1]
            strides, pads = [self.pick(1, 2), self.pick(1, 2, 3)], [self.pick(0, 1, 2) for _ in range(4)]
        weights = self.random.normal(size=(filters, inputs // groups, *size))
        weights = (weights * 1.5 / math.sqrt(weights[0].size)).astype("f4")
        bias = self.random.normal(0, 0.3, filters).astype("f4")

        def function(image):
            cells = windows(image, size, strides, pads, dilations)
            cells = cells.reshape(len(cells), groups, -1, *cells.shape[3:])
            sums = np.einsum(
                "tgcyx,gfct->gfyx", cells, weights.reshape(groups, filters // groups, -1, len(cells))
            )
            return sums.reshape(1, filters, *sums.shape[2:]) + bias[:, None, None]

        shape = {"strides": strides, "pads": pads, "dilations": dilations, "group": groups}
        return self.add("Conv", [x], function, [weights, bias], filters, **shape)

    def activation(self, x):
        kind = self.random.integers(len(ACTIVATIONS) + 3) - 3
        if kind == -3:
            return self.add("Mul", [x, self.add("Sigmoid", [x], sigmoid)], np.multiply)
        if kind == -2:
            return self.add(
                "Clip", [x], lambda v: np.clip(v, -0.5, 1), [np.array(v, "f4") for v in (-0.5, 1)]
            )
        if kind == -1:
            slopes = self.random.uniform(-0.5, 0.5, (self.channels[x], 1, 1)).astype("f4")
            return self.add("PRelu", [x], lambda v: np.where(v > 0, v, slopes * v), [slopes])
        operator, attributes, function = ACTIVATIONS[kind]
        return self.add(operator, [x], function, **attributes)

    def layer(self, x, **how):
        return self.activation(self.conv(x, **how))

    def pool(self, x, keep_size=False):
        size, strides, pads, ceil = [3, 3], [1, 1], [1] * 4, False
        if not keep_size and self.may_shrink():
            size, strides = [self.pick(2, 2, 3), self.pick(2, 2, 3)], [2, self.pick(1, 2, 2)]
            pads, ceil = [self.pick(0, 0, 1)] * 4, self.pick(False, True)
        shape = {"kernel_shape": size, "strides": strides, "pads": pads, "ceil_mode": int(ceil)}
        kind = self.pick("max", "average", "padded")
        reduce, fill = (np.nanmax if kind == "max" else np.nanmean), (0 if kind == "padded" else np.nan)

        def function(image):
            return reduce(windows(image, size, strides, pads, fill=fill, ceil=ceil), axis=0)

        if kind == "max":
            return self.add("MaxPool", [x], function, **shape)
        return self.add("AveragePool", [x], function, count_include_pad=int(kind == "padded"), **shape)

    def residual(self, x):
        inner = self.pick(self.conv, self.layer)(x, filters=self.channels[x], keep_size=True)
        operator, function = self.pick(("Add", np.add), ("Add", np.add), ("Sub", np.subtract))
        total = self.add(operator, [x, inner], function)
        return self.activation(total) if self.pick(False, True) else total

    def branches(self, x):
        parts = [self.layer(x, keep_size=True), self.pick(x, self.pool(x, keep_size=True))]
        parts += [self.layer(x, keep_size=True)] * self.pick(0, 1, 2)
        channels = sum(self.channels[part] for part in parts)
        return self.add("Concat", parts, lambda *images: np.concatenate(images, 1), channels=channels, axis=1)

    def gate(self, x):
        operator, reduce = self.pick(("GlobalAveragePool", np.mean), ("GlobalMaxPool", np.max))
        pooled = self.add(operator, [x], lambda image: reduce(image, (2, 3), keepdims=True))
        return self.add("Mul", [x, self.add("Sigmoid", [pooled], sigmoid)], np.multiply)

    def there_and_back(self, x):
        """A channel shuffle: to two images, and back to one."""

        def reshape(source, *leading):
            dims = np.array([*leading, 0, 0])
            return self.add("Reshape", [source], lambda v: v.reshape(*leading, *v.shape[2:]), [dims])

        half, order = self.pick(2, 3, 4), (1, 0, 2, 3)
        parts = reshape(self.layer(x, filters=2 * half), 2, half)
        return reshape(self.add("Transpose", [parts], lambda v: v.transpose(order), perm=order), 1, 2 * half)

    def save(self, path):
        image = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, self.channels["x"], 16, 16])
        output = helper.make_tensor_value_info(self.terms[0][0], onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "random", [image], [output], self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), path)

    def features(self, x):
        values = {"x": x.astype("f8")}
        for name, inputs, function in self.steps:
            values[name] = function(*(values[one] for one in inputs))
        rows = [values[name].reshape(self.channels[name], -1) for name, _, _ in self.terms]
        return [r @ r.T / r.shape[1] if gram else r for r, (_, _, gram) in zip(rows, self.terms, strict=True)]

    def loss(self, x, targets):
        triples = zip(self.terms, self.features(x), targets, strict=True)
        return sum(weight * np.mean((feature - target) ** 2) for (_, weight, _), feature, target in triples)
