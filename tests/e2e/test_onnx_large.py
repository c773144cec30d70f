"""Old versions of protobuf read no message of over 64 MB."""

import numpy as np
from onnx_oracle import Sketch, infer


def test_a_file_of_over_64_megabytes_is_read_to_its_end(saccade, tmp_path):
    s = Sketch()
    s.constant(np.zeros(17 << 20, np.float32))
    path = s.save(tmp_path / "large.onnx", s.Mul(s.input("x", [1, 4]), 3.0))
    assert path.stat().st_size > 64 << 20
    (product,) = infer(saccade, tmp_path, path, [np.float32([[1, 2, 3, 4]])]).values()
    assert product.tolist() == [[3, 6, 9, 12]]
