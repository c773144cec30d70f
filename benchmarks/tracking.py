"""Scores `saccade track` beside SORT, ByteTrack, OC-SORT and BoT-SORT, on the same boxes.

    pip install trackers==2.6.1
    python benchmarks/tracking.py DATA/tracking/MOT17-*

Each folder holds MOTChallenge's det.txt, gt.txt and seqinfo.ini. Every tracker has its defaults and is told
the frame rate. HOTA and IDF1 are over all the sequences together, by the `trackers` package's own metrics.
"""

import argparse
import configparser
import io
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import supervision
import trackers
from numpy.typing import NDArray
from trackers.eval import box, hota, identity

Rows = NDArray[np.float64]  # frame, id, left, top, width, height, score
THIN_RATE = 5


@dataclass
class Sequence:
    fps: float
    frames: int
    detections: Rows
    truth: Rows

    def thinned(self) -> "Sequence":
        step = round(self.fps / THIN_RATE)

        def thin(rows: Rows) -> Rows:
            kept = rows[(rows[:, 0] - 1) % step == 0]
            kept[:, 0] = (kept[:, 0] - 1) // step + 1
            return kept

        return Sequence(self.fps / step, -(-self.frames // step), thin(self.detections), thin(self.truth))


def read_sequence(folder: Path) -> Sequence:
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    truth = np.loadtxt(folder / "gt.txt", delimiter=",")
    return Sequence(
        info.getfloat("Sequence", "frameRate"),
        info.getint("Sequence", "seqLength"),
        np.loadtxt(folder / "det.txt", delimiter=",")[:, :7],
        truth[(truth[:, 6] == 1) & (truth[:, 7] == 1)],
    )


def track_with_saccade(program: Path, sequence: Sequence) -> Rows:
    with tempfile.NamedTemporaryFile(suffix=".txt") as file:
        np.savetxt(file.name, sequence.detections, delimiter=",", fmt="%g")
        text = subprocess.check_output([program, "track", file.name, "--fps", str(sequence.fps)], text=True)
    return np.loadtxt(io.StringIO(text), delimiter=",")


def track_with(make: Callable[..., Any], sequence: Sequence) -> Rows:
    tracker = make(frame_rate=sequence.fps)
    rows = []
    for frame in range(1, sequence.frames + 1):
        given = sequence.detections[sequence.detections[:, 0] == frame]
        corners = np.hstack([given[:, 2:4], given[:, 2:4] + given[:, 4:6]])
        found = tracker.update(supervision.Detections(corners, confidence=given[:, 6]))
        for (x1, y1, x2, y2), track in zip(found.xyxy, found.tracker_id, strict=True):
            if track >= 0:
                rows.append([frame, track, x1, y1, x2 - x1, y2 - y1])
    return np.array(rows)


def score(sequences: list[Sequence], track: Callable[[Sequence], Rows]) -> str:
    hotas, identities = [], []
    for sequence in sequences:
        frames = range(1, sequence.frames + 1)
        truth, found = (
            [rows[rows[:, 0] == frame] for frame in frames] for rows in (sequence.truth, track(sequence))
        )
        overlaps = [box.box_iou(a[:, 2:6], b[:, 2:6], "xywh") for a, b in zip(truth, found, strict=True)]
        ids = [[rows[:, 1].astype(int) for rows in side] for side in (truth, found)]
        hotas.append(hota.compute_hota_metrics(*ids, overlaps))
        identities.append(identity.compute_identity_metrics(*ids, overlaps))
    together = hota.aggregate_hota_metrics(hotas) | identity.aggregate_identity_metrics(identities)
    return f"{100 * together['HOTA']:.1f} / {100 * together['IDF1']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sequences", nargs="+", type=Path)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "saccade")
    arguments = parser.parse_args()

    full = [read_sequence(folder) for folder in arguments.sequences]
    thin = [sequence.thinned() for sequence in full]
    contenders = {
        "saccade": partial(track_with_saccade, arguments.program),
        "SORT": partial(track_with, trackers.SORTTracker),
        "ByteTrack": partial(track_with, trackers.ByteTrackTracker),
        "OC-SORT": partial(track_with, trackers.OCSORTTracker),
        "BoT-SORT": partial(track_with, partial(trackers.BoTSORTTracker, enable_cmc=False)),
    }
    print(f"| HOTA / IDF1 | Full rate | {THIN_RATE} frames a second |\n|---|---|---|")
    for name, track in contenders.items():
        print(f"| {name} | {score(full, track)} | {score(thin, track)} |", flush=True)


if __name__ == "__main__":
    main()
