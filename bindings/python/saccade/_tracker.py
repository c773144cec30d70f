"""Follows objects from frame to frame."""

from __future__ import annotations

from ctypes import byref
from typing import TYPE_CHECKING

import numpy as np

from . import _native
from ._native import Handle, InputError, check
from ._result import Result

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DETECTION = np.dtype([("class_id", np.intc), ("score", np.float32), ("box", np.float32, 4)])


class Tracker:
    """The service's tracker, for one camera."""

    __module__ = "saccade"

    def __init__(
        self,
        *,
        score: float | None = None,
        lost_after: float | str | None = None,
        parked_for: float | str | None = None,
    ) -> None:
        """Only a detection above `score` (0.25) starts a track; weaker ones, down to 0.1, can continue one.

        `lost_after` and `parked_for` are how long a moving and a parked object may be hidden, in seconds or
        as "10m"."""
        self._handle = Handle()
        options = {"score": score, "lost_after": lost_after, "parked_for": parked_for}
        check(_native.tracker_open(_native.option_list(options), byref(self._handle)))

    def update(self, found: Result, seconds: float) -> NDArray[np.int64]:
        """Takes the next frame's detections, and its time on any clock. Returns each detection's track,
        counting from 1, or 0 for a weak one that continues no track."""
        count = len(found.boxes)
        if len(found.scores) != count or len(found.class_ids) != count:
            raise InputError("boxes, scores and class_ids differ in length")
        rows, ids = np.empty(count, _DETECTION), np.zeros(count, np.int64)
        rows["box"], rows["score"], rows["class_id"] = found.boxes, found.scores, found.class_ids
        check(_native.tracker_update(self._handle, float(seconds), rows.ctypes.data, count, ids.ctypes.data))
        return ids
