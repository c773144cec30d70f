"""From arrays, paths and a stream's frames to the C interface's frames."""

from __future__ import annotations

import os
import struct
from ctypes import byref
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._native import Handle, InputError, check

if TYPE_CHECKING:
    from numpy.typing import NDArray

_RGB, _BGR, _RGBA, _GREY = 0, 1, 2, 4
_HOST, _DEVICE = 0, 1
_FORMATS = {1: _GREY, 3: _RGB, 4: _RGBA}
# saccade_pixels: width, height, format, memory, three zeros, and the first of three planes.
_pack_pixels = struct.Struct(f"4i12xPNN{2 * struct.calcsize('PNN')}x").pack


class Frame:
    """A frame of `Detector.stream`. Its pixels stay where the decoder left them, until the loop moves on."""

    __module__ = "saccade"

    source: str
    """The file or camera."""
    index: int
    """Its place in that. A camera's frames that the loop was too slow for leave a gap."""
    pts_ms: float
    """A file's own time, or the time since a camera's first frame."""
    width: int
    height: int

    def __init__(self, step: _native.StreamStep) -> None:
        self._handle: Handle | None = Handle(step.frame)
        self.source = os.fsdecode(step.source)
        self.index, self.pts_ms, self.width, self.height = step.index, step.pts_ms, step.width, step.height

    def numpy(self) -> NDArray[np.uint8]:
        """A copy of the picture, as HxWx3 RGB."""
        return draw(self, None, self.width, self.height)

    def __repr__(self) -> str:
        return f"<saccade.Frame {self.index} of {self.source}, {self.width}x{self.height}>"


def describe(picture: Any, detector: Handle | None) -> tuple[bytes | Handle, object]:
    """A saccade_pixels or a frame, and what must be kept while it is read."""
    if isinstance(picture, np.ndarray):
        pixels = _pixels_of(picture.__array_interface__, _HOST)
        return (pixels, picture) if pixels else describe(picture.copy(order="C"), detector)
    if isinstance(picture, Frame):
        if picture._handle is None:
            raise InputError("the loop has moved on from this frame: keep frame.numpy() instead")
        return picture._handle, None
    if isinstance(picture, (str, os.PathLike)):
        frame = Handle()
        check(_native.frame_read(_native.encode(picture), byref(frame)))
        return frame, None
    if hasattr(picture, "__cuda_array_interface__"):
        return _cuda_pixels_of(picture.__cuda_array_interface__, detector), picture
    return describe(_to_array(picture), detector)


def open_frame(picture: Any, detector: Handle | None) -> tuple[Handle, object]:
    """`describe`, but always as a frame."""
    source, kept = describe(picture, detector)
    if isinstance(source, Handle):
        return source, kept
    frame = Handle()
    check(_native.frame_wrap(source, None, None, byref(frame)))
    return frame, kept


def draw(picture: Any, result: Handle | None, width: int, height: int) -> NDArray[np.uint8]:
    frame, _kept = open_frame(picture, None)
    rgb = np.empty((height, width, 3), np.uint8)
    check(_native.draw(frame, result, rgb.ctypes.data, width, height))
    return rgb


def _to_array(picture: Any) -> NDArray[Any]:
    if hasattr(picture, "getbands"):  # Pillow's, whose own array may be of a palette's indices or of CMYK.
        return np.asarray(picture.convert("RGB"))
    if hasattr(picture, "__array__") or hasattr(picture, "__array_interface__"):
        return np.asarray(picture)
    raise TypeError(f"a picture is an array, a path or a saccade.Frame, not {type(picture).__name__}")


def _cuda_pixels_of(array: dict[str, Any], detector: Handle | None) -> bytes:
    pixels = _pixels_of(array, _DEVICE)
    if pixels is None:
        raise InputError(
            f"a CUDA array with strides of {array['strides']} cannot be read in place: make it contiguous"
        )
    check(_native.await_array(detector, array["data"][0], array.get("stream")))
    return pixels


def _pixels_of(array: dict[str, Any], memory: int) -> bytes | None:
    """From an array's interface. None where only a copy could be read."""
    shape, address, strides = array["shape"], array["data"][0], array.get("strides")
    channels = shape[2] if len(shape) == 3 else 1
    if array["typestr"][1:] != "u1" or len(shape) not in (2, 3) or channels not in _FORMATS:
        raise InputError(
            "a picture is uint8, and HxWx3 (RGB), HxWx4 (RGBA) or HxW (grey), not "
            f"{np.dtype(array['typestr']).name} with a shape of {tuple(shape)}"
        )
    height, width, pixel_format = shape[0], shape[1], _FORMATS[channels]
    if not (0 < height <= 32768 and 0 < width <= 32768):
        raise InputError(f"a picture's sides are from 1 to 32768, not {width}x{height}")
    pitch = row = width * channels
    if strides is not None:
        pitch, step = strides[0], strides[2] if channels > 1 else 1
        if step == -1 and channels == 3:  # bgr[..., ::-1]
            pixel_format, address, step = _BGR, address - 2, 1
        if step != 1 or strides[1] != channels or not row <= pitch < 2**31 // height:
            return None
    return _pack_pixels(width, height, pixel_format, memory, address, pitch, pitch * (height - 1) + row)
