"""`saccade quantize`."""

from __future__ import annotations

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import byref
from typing import Any, Iterable

from . import _native
from ._native import PathLike, check, encode


def quantize(
    model: PathLike,
    output: PathLike,
    *,
    calibration: PathLike | Iterable[PathLike] = (),
    max_loss: float = 1.0,
    report: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Writes a checked INT8 .sac file, and returns the fields of `saccade quantize --json`.

    `calibration` is a folder, a picture, a video or a camera, or several. It raises `Error`, and writes
    nothing, where the estimated loss would be over `max_loss` AP points. `report` names an HTML file to
    write too."""
    inputs = [calibration] if isinstance(calibration, (str, os.PathLike)) else list(calibration)
    cancelled = threading.Event()
    request = _native.QuantizeRequest(
        model=encode(model),
        options=_native.option_list(options),
        calibration=_native.text_list(inputs),
        output=encode(output),
        report=encode(report or ""),
        max_loss=max_loss,
        is_cancelled=_native.IsCancelled(cancelled.is_set),
    )

    def work() -> dict[str, Any]:
        check(_native.quantize(byref(request)))
        return dict(json.loads(request.summary))

    # It may take minutes, so it runs beside this thread, which can then hear Ctrl-C.
    with ThreadPoolExecutor(1) as pool:
        try:
            job = pool.submit(work)
            # A signal that reaches another thread does not end a wait, so no wait is long.
            while not wait([job], timeout=0.1).done:
                pass
            return job.result()
        finally:
            cancelled.set()
