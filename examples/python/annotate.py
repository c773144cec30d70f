"""Tracks objects through a video with saccade, and draws them with supervision.

pip install supervision
python annotate.py MODEL VIDEO OUT.mp4
"""

from __future__ import annotations

import sys

import numpy as np
import saccade
import supervision as sv


def to_supervision(found: saccade.Result, track_ids: np.ndarray) -> sv.Detections:
    return sv.Detections(
        xyxy=found.boxes,
        mask=found.masks,
        confidence=found.scores,
        class_id=found.class_ids,
        tracker_id=track_ids,
        data={"class_name": np.array(found.labels)},
    )


def main(model: str, video: str, output: str) -> None:
    detector, tracker = saccade.Detector(model, score=0.1), saccade.Tracker(score=0.4)
    annotators = [sv.BoxAnnotator(), sv.LabelAnnotator(), sv.TraceAnnotator()]
    with sv.VideoSink(output, sv.VideoInfo.from_video_path(video)) as sink:
        for frame, found in detector.stream(video):
            track_ids = tracker.update(found, frame.pts_ms / 1000)
            detections = to_supervision(found, track_ids)[track_ids > 0]
            bgr = frame.numpy()[..., ::-1].copy()
            for annotator in annotators:
                bgr = annotator.annotate(bgr, detections)
            sink.write_frame(bgr)


if __name__ == "__main__":
    main(*sys.argv[1:])
