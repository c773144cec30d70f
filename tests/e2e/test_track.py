"""saccade track, scored by py-motmetrics."""

import io

import motmetrics
import numpy as np
import pytest

# SORT's MOTA and IDF1 on the same detections.
SORT = {"TUD-Campus": (62.7, 60.6), "TUD-Stadtmitte": (71.7, 73.5)}
WALK = [f"{frame},-1,{10 + 4 * frame},20,30,60,0.9,-1,-1,-1" for frame in range(1, 11)]


@pytest.mark.parametrize("sequence", SORT)
def test_beats_sort(saccade, data, monkeypatch, sequence):
    monkeypatch.setattr(
        np, "asfarray", lambda values: np.asarray(values, float), raising=False
    )  # gone in NumPy 2
    folder = data / "tracking" / sequence
    truth = motmetrics.io.loadtxt(folder / "gt.txt", min_confidence=1)
    tracks = motmetrics.io.loadtxt(io.StringIO(saccade("track", folder / "det.txt").stdout))
    matches = motmetrics.utils.compare_to_groundtruth(truth, tracks, "iou", distth=0.5)
    mota, idf1 = 100 * motmetrics.metrics.create().compute(matches, metrics=["mota", "idf1"]).iloc[0]
    print(f"{sequence}: MOTA {mota:.1f}, IDF1 {idf1:.1f}")
    assert mota >= SORT[sequence][0]
    assert idf1 >= SORT[sequence][1] + 2


@pytest.fixture
def track(saccade, tmp_path):
    def run(text, **options):
        (tmp_path / "det.txt").write_bytes(text.encode())
        return saccade("track", tmp_path / "det.txt", **options)

    return run


def test_files_as_people_save_them(track):
    clean = track("\n".join(WALK) + "\n").stdout
    assert [row.split(",")[:2] for row in clean.splitlines()] == [[str(frame), "1"] for frame in range(1, 11)]
    for text in (
        "\ufeff" + "\r\n".join(WALK),
        "# frame, id, box, score\n\n" + "  # a note\n\n".join(reversed(WALK)),
        "\n".join(WALK).replace(",", "\t"),
        "\n".join(WALK).replace(",", " , "),
        "\n".join(WALK).replace(",", ";").replace(".", ",") + "\n;;;;\n",
        "Frame,Id,X,Y,W,H,Conf\n" + "\n".join('"' + row.replace(",", '","') + '"' for row in WALK) + "\n,,,",
        "sep=;\r\n" + "\r\n".join(WALK).replace(",", ";"),
        "Detections of 2027-01-02, camera 3,,,,,,\n,,,,,,\nf,i,x,y,w,h,conf\n" + "\n".join(WALK),
    ):
        assert track(text).stdout == clean
    assert track("").stdout == ""


def test_text_with_no_rows_or_a_bad_first_row_is_not_taken_for_a_title(track):
    assert "det.txt:1: the frame is not a number" in track("<html>\n<p>Not found", status=2).stderr
    assert "det.txt:1: the top is not" in track("\n".join(["1,-1,10,2o,30,60,1", *WALK]), status=2).stderr
    assert track("frame,id,x,y,w,h,conf\n").stdout == ""


@pytest.mark.parametrize(("gap", "ids"), [(10, {"1"}), (100, {"1", "2"}), (10**8, {"1", "2"})])
def test_frames_with_no_rows_are_time_passing(track, gap, ids):
    rows = [f"{frame},-1,10,20,30,60,0.9" for frame in (1, 2, 3, 3 + gap, 4 + gap, 5 + gap)]
    assert {row.split(",")[1] for row in track("\n".join(rows)).stdout.splitlines()} == ids


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,-1,10,20,30", "ends before the height"),
        ("2,-1,nan,20,30,60,1", "the left is not a number: 'nan'"),
        ("2.5,-1,10,20,30,60,1", "whole number"),
        ("2,-1,10,20,-30,60,1", "negative size"),
        ("2,-1,10,20,1e30,60,1", "past the limit"),
        ("<!DOCTYPE html>", "the frame is not a number"),
    ],
)
def test_a_bad_row_is_named(track, row, cause):
    result = track(f"{WALK[0]}\n{row}\n", status=2)
    assert "det.txt:2: " in result.stderr and cause in result.stderr
    assert result.stdout == ""


def test_the_most_boxes_in_one_heap(track):
    heap = "".join(f"{frame},-1,10,20,30,60,0.9\n" * 2000 for frame in (1, 2, 3))
    assert len(track(heap).stdout.splitlines()) == 6000
    assert "more than 2000 boxes" in track(heap + "3,-1,10,20,30,60,0.9", status=2).stderr
