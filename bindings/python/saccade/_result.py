"""What a detector found in one picture."""

from __future__ import annotations

from ctypes import byref, c_int, c_size_t, c_void_p, string_at
from functools import cached_property
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from . import _native, _pictures
from ._native import Handle, check

if TYPE_CHECKING:
    from numpy.typing import NDArray

DETECTION = np.dtype([("class_id", np.intc), ("score", np.float32), ("box", np.float32, 4)])


class Result:
    """N detections, by falling score, in the upright picture's pixels."""

    __module__ = "saccade"

    boxes: NDArray[np.float32]
    """Nx4: x1, y1, x2, y2."""
    scores: NDArray[np.float32]
    class_ids: NDArray[np.intc]
    """Indices into `Detector.labels`."""
    labels: list[str]

    def __init__(self, handle: Handle, names: Sequence[str]) -> None:
        self._handle = handle
        address, count = c_void_p(), c_size_t()
        check(_native.result_detections(handle, byref(address), byref(count)))
        rows = np.frombuffer(string_at(address, count.value * DETECTION.itemsize), DETECTION)
        self.boxes = rows["box"].copy()
        self.scores = rows["score"].copy()
        self.class_ids = rows["class_id"].copy()
        self.labels = [names[class_id] for class_id in self.class_ids.tolist()]
        self._count = count.value

    @cached_property
    def keypoints(self) -> NDArray[np.float32] | None:
        """NxKx3: x, y and score. None where the model has none, or nothing was found."""
        return self._points(_native.result_keypoints, 3)

    @cached_property
    def corners(self) -> NDArray[np.float32] | None:
        """Nx4x2: oriented boxes, clockwise. None where the model has none, or nothing was found."""
        return self._points(_native.result_corners, 2)

    @cached_property
    def masks(self) -> NDArray[np.bool_] | None:
        """NxHxW, made on first use. None where the model has none, or nothing was found."""
        masks, part = None, _native.Mask()
        for index in range(self._count):
            check(_native.result_mask(self._handle, index, byref(part)))
            if not part.pixels:
                return None
            if masks is None:
                masks = np.zeros((self._count, *reversed(self._size())), np.bool_)
            pixels = np.frombuffer(string_at(part.pixels, part.width * part.height), np.bool_)
            rows, columns = slice(part.y, part.y + part.height), slice(part.x, part.x + part.width)
            masks[index, rows, columns] = pixels.reshape(part.height, part.width)
        return masks

    def draw(self, picture: Any) -> NDArray[np.uint8]:
        """An HxWx3 RGB copy of the picture that was detected on, drawn as `saccade detect --draw` does."""
        return _pictures.draw(picture, self._handle, *self._size())

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        found = ", ".join(f"{label} {score:.2f}" for label, score in zip(self.labels, self.scores))
        return f"<saccade.Result: {found or 'nothing'}>"

    def __getstate__(self) -> dict[str, Any]:
        """A copy, as for another process, has every array, but cannot `draw`."""
        carried = {"masks": self.masks, "keypoints": self.keypoints, "corners": self.corners}
        return {**self.__dict__, **carried, "_handle": None}

    def _size(self) -> tuple[int, int]:
        width, height = c_int(), c_int()
        check(_native.result_size(self._handle, byref(width), byref(height)))
        return width.value, height.value

    def _points(self, function: Any, numbers: int) -> NDArray[np.float32] | None:
        address, count, parts = c_void_p(), c_size_t(), []
        for index in range(self._count):
            check(function(self._handle, index, byref(address), byref(count)))
            parts.append(string_at(address, 4 * numbers * count.value))
        if count.value == 0:
            return None
        return np.frombuffer(bytearray().join(parts), np.float32).reshape(self._count, count.value, numbers)
