"""The C interface, and the package's own few functions, through ctypes. Each call releases the GIL."""

from __future__ import annotations

import atexit
import ctypes
import logging
import os
from ctypes import c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Mapping, Sequence, Union

PathLike = Union[str, "os.PathLike[str]"]


class Error(RuntimeError):
    """Any failure of saccade's."""

    __module__ = "saccade"


class InputError(Error, ValueError):
    """A bad argument or a bad file. The message names the file and the cause."""

    __module__ = "saccade"


class DeviceError(Error):
    """The GPU failed, and only a new process can use it again."""

    __module__ = "saccade"


class Mask(ctypes.Structure):
    _fields_ = [("x", c_int), ("y", c_int), ("width", c_int), ("height", c_int), ("pixels", c_void_p)]


class StreamStep(ctypes.Structure):
    _fields_ = [
        ("frame", c_void_p),
        ("source", c_char_p),
        ("index", c_int64),
        ("pts_ms", c_double),
        ("width", c_int),
        ("height", c_int),
        ("ended", c_int),
    ]


class Columns(ctypes.Structure):
    _fields_ = [
        ("result", c_void_p),
        ("count", c_size_t),
        ("capacity", c_size_t),
        ("boxes", c_void_p),
        ("scores", c_void_p),
        ("class_ids", c_void_p),
    ]


IsCancelled = ctypes.CFUNCTYPE(c_int)


class QuantizeRequest(ctypes.Structure):
    _fields_ = [
        ("model", c_char_p),
        ("options", ctypes.POINTER(c_char_p)),
        ("calibration", ctypes.POINTER(c_char_p)),
        ("output", c_char_p),
        ("report", c_char_p),
        ("max_loss", c_double),
        ("is_cancelled", IsCancelled),
        ("summary", c_char_p),
    ]


_library = ctypes.CDLL(str(Path(__file__).with_name("libsaccade_python.so")))


def _declare(name: str, *parameters: Any, returns: Any = c_int) -> Any:
    """Without `parameters`, ctypes converts nothing, which is quicker. Every argument must then be a pointer:
    a handle, bytes, None, a ctypes array or a `byref`."""
    function = getattr(_library, "saccade_" + name)
    function.restype = returns
    if parameters:
        function.argtypes = parameters
    return function


error = _declare("error", returns=c_char_p)
version = _declare("version", returns=c_char_p)
free = _declare("free")
set_log_callback = _declare("set_log_callback", returns=None)
frame_wrap = _declare("frame_wrap")
frame_read = _declare("frame_read")
result_size = _declare("result_size")
result_keypoints = _declare("result_keypoints", c_void_p, c_size_t, c_void_p, c_void_p)
result_corners = _declare("result_corners", c_void_p, c_size_t, c_void_p, c_void_p)
result_mask = _declare("result_mask", c_void_p, c_size_t, c_void_p)
detector_open = _declare("detector_open")
detector_labels = _declare("detector_labels")
detector_batch = _declare("detector_batch")
submit = _declare("submit", c_void_p, c_void_p, c_size_t)
collect = _declare("collect", c_void_p, c_void_p, c_size_t)
tracker_open = _declare("tracker_open")
tracker_update = _declare("tracker_update", c_void_p, c_double, c_void_p, c_size_t, c_void_p)
detect_frame = _declare("python_detect_frame")
detect_pixels = _declare("python_detect_pixels")
fill_columns = _declare("python_fill_columns")
stream_open = _declare("python_stream_open")
stream_next = _declare("python_stream_next")
draw = _declare("python_draw", c_void_p, c_void_p, c_void_p, c_int, c_int)
await_array = _declare("python_await_array", c_void_p, c_uint64, c_void_p)
quantize = _declare("python_quantize")


def check(status: int) -> None:
    if status:
        raise {2: InputError, 3: DeviceError}.get(status, Error)(error().decode(errors="replace"))


class Handle(c_void_p):
    """Frees its object when it is closed or collected. Freeing twice is harmless."""

    def close(self, free: Any = free) -> None:  # Bound here, since it may outlive the module's names.
        free(self)

    __del__ = close


class ThreadedHandle(Handle):
    """For an object with threads. A forked process lacks those, and would wait for them for ever."""

    def __init__(self) -> None:
        self.process = os.getpid()

    def close(self, free: Any = free, getpid: Any = os.getpid) -> None:
        if self.process == getpid():
            free(self)

    __del__ = close


def encode(text: PathLike) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError(f"{text!r} holds a null character")
    return encoded


def text_list(texts: Sequence[PathLike]) -> ctypes.Array[c_char_p]:
    return (c_char_p * (len(texts) + 1))(*map(encode, texts))


def option_list(options: Mapping[str, Any]) -> ctypes.Array[c_char_p]:
    def written(key: str, value: Any) -> PathLike:
        if isinstance(value, (str, os.PathLike)):
            return value
        if not hasattr(value, "__iter__"):
            return str(value)
        if len(value) == 0:  # The library would take it for an option that is not given.
            raise InputError(f"{key} is empty")
        return ("x" if key == "size" else ",").join(map(str, value))

    pairs = [(key, written(key, value)) for key, value in options.items() if value is not None]
    return text_list([text for pair in pairs for text in pair])


_logger = logging.getLogger("saccade")


@ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)
def _log(level: int, message: bytes, _user: None) -> None:
    levels = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)
    _logger.log(levels[level], "%s", message.decode(errors="replace"))


set_log_callback(_log, None)
atexit.register(set_log_callback, None, None)
