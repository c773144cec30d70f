"""Pictures in, results out."""

from __future__ import annotations

import os
import threading
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p
from typing import Any, Generator, Sequence, overload

from . import _native
from ._native import Error, Handle, PathLike, ThreadedHandle, check
from ._pictures import Frame, describe, open_frame
from ._result import Columns, Result


class Detector:
    """A loaded model. Threads may share one, and take turns."""

    __module__ = "saccade"

    labels: tuple[str, ...]
    """Each class's name."""

    def __init__(self, model: PathLike, **options: Any) -> None:
        """`model` is a .cfg, .prototxt, .onnx, .sac, card, or catalogue name. `options` are the command
        line's model options, such as score=0.4, classes=["person", "car"] or size=(640, 384)."""
        self._handle = ThreadedHandle()
        self._lock = threading.Lock()
        self._columns = Columns()
        check(_native.detector_open(_native.encode(model), _native.option_list(options), byref(self._handle)))
        names, count, batch = POINTER(c_char_p)(), c_size_t(), c_size_t()
        check(_native.detector_labels(self._handle, byref(names), byref(count)))
        check(_native.detector_batch(self._handle, byref(batch)))
        self.labels = tuple(names[index].decode(errors="replace") for index in range(count.value))
        self._batch = batch.value

    @overload
    def __call__(self, picture: list[Any] | tuple[Any, ...]) -> list[Result]: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, picture: object) -> Result: ...

    def __call__(self, picture: Any) -> Result | list[Result]:
        """Detects on an HxWx3 uint8 RGB array, a CUDA array of that form, a path, or a `Frame`. A list of
        those runs in batches, and gives a list."""
        if self._handle.process != os.getpid():
            raise Error("a Detector does not survive a fork: make one in each process")
        if isinstance(picture, (list, tuple)):
            batches = (picture[first : first + self._batch] for first in range(0, len(picture), self._batch))
            return [found for batch in batches for found in self._detect_batch(batch)]
        source, _kept = describe(picture, self._handle)
        detect = _native.detect_pixels if isinstance(source, bytes) else _native.detect_frame
        with self._lock:
            check(detect(self._handle, source, self._columns.pointer))
            return Result(self._columns, self.labels)

    def stream(self, source: PathLike | int) -> Generator[tuple[Frame, Result], None, None]:
        """Detects on each frame of a video, a folder, a URI or a camera, which may be given by its number.

        A camera gives its newest frame each time, and is opened again if it stops."""
        uri = f"/dev/video{source}" if isinstance(source, int) else source
        stream = ThreadedHandle()
        check(_native.stream_open(self._handle, _native.encode(uri), byref(stream)))
        return self._follow(stream)

    def close(self) -> None:
        """Frees the model's memory now. Results stay whole."""
        with self._lock:
            self._handle.close()

    def __enter__(self) -> Detector:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _follow(self, stream: Handle) -> Generator[tuple[Frame, Result], None, None]:
        step = _native.StreamStep()
        try:
            while not step.ended:
                check(_native.stream_next(stream, byref(step)))  # It soon returns, so that Ctrl-C is heard.
                if step.frame:
                    frame = Frame(step)
                    try:
                        yield frame, self(frame)
                    finally:
                        frame._handle = None  # A decoder has few buffers.
        finally:
            stream.close()

    def _detect_batch(self, pictures: Sequence[Any]) -> list[Result]:
        opened = [open_frame(picture, self._handle) for picture in pictures]
        count = len(opened)
        frames, results = (c_void_p * count)(*(frame.value for frame, _ in opened)), (c_void_p * count)()
        with self._lock:
            try:
                check(_native.submit(self._handle, frames, count))
                check(_native.collect(self._handle, results, count))
            except BaseException:
                # After a Ctrl-C between the two, the batch is still reading the arrays.
                _native.collect(self._handle, results, count)
                for result in results:
                    Handle(result).close()
                raise
            return [self._take(result) for result in results]

    def _take(self, result: int | None) -> Result:
        self._columns.result = result
        check(_native.fill_columns(self._columns.pointer))
        return Result(self._columns, self.labels)
