"""Object detection for Jetson and other edge machines.

    detector = saccade.Detector("yolov8n.onnx", score=0.4)
    found = detector(rgb)
    found.boxes, found.scores, found.class_ids, found.labels

Messages go to the logger named "saccade".
"""

from . import _native
from ._detector import Detector
from ._native import DeviceError, Error, InputError
from ._pictures import Frame
from ._quantize import quantize
from ._result import Result
from ._tracker import Tracker

__all__ = ["Detector", "DeviceError", "Error", "Frame", "InputError", "Result", "Tracker", "quantize"]
__version__: str = _native.version().decode()
