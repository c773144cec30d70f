"""What a detector found in one picture."""

from __future__ import annotations

from ctypes import addressof, byref, c_int, c_size_t, c_void_p, string_at
from functools import cached_property
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from . import _native, _pictures
from ._native import Handle, check

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Columns(_native.Columns):
    """Where the library leaves a detector's latest result."""

    def __init__(self) -> None:
        self.pointer = c_void_p(addressof(self))
        self.reserve(0)

    def reserve(self, count: int) -> None:
        self.capacity = 0
        self.arrays = np.empty((count, 4), np.float32), np.empty(count, np.float32), np.empty(count, np.intc)
        self.boxes, self.scores, self.class_ids = (array.ctypes.data for array in self.arrays)
        self.capacity = count


class Result:
    """N detections, by falling score, in the upright picture's pixels."""

    __module__ = "saccade"

    boxes: NDArray[np.float32]
    """Nx4: x1, y1, x2, y2."""
    scores: NDArray[np.float32]
    class_ids: NDArray[np.intc]
    """Indices into `Detector.labels`."""
    labels: list[str]

    def __init__(self, columns: Columns, names: Sequence[str]) -> None:
        """Takes over the result that `columns` has been filled with."""
        self._handle = Handle(columns.result)
        self._count = count = columns.count
        if count > columns.capacity:
            columns.reserve(count)
            check(_native.fill_columns(columns.pointer))
        boxes, scores, class_ids = columns.arrays
        self.boxes, self.scores, self.class_ids = (
            boxes[:count].copy(),
            scores[:count].copy(),
            class_ids[:count].copy(),
        )
        self.labels = [names[class_id] for class_id in self.class_ids.tolist()]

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
