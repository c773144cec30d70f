"""Sound videos that GStreamer's own elements read wrongly."""

import json
from pathlib import Path

import pytest

FILES = Path(__file__).parent / "files" / "video"


@pytest.fixture
def detect(saccade):
    """With a probe whose scores are 0.3 + level / 510."""

    def run(name):
        result = saccade("detect", "-m", FILES / "mean_rgb.yaml", "--json", FILES / name, timeout=60)
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


@pytest.mark.parametrize(
    ("name", "frames"), [("trimmed.mp4", 17), ("five.gif", 5), ("program_stream.mpg", 40)]
)
def test_every_frame_comes_and_then_the_end(detect, name, frames):
    assert [line["pts_ms"] for line in detect(name)] == [100 * i for i in range(frames)]


def test_pixels_that_are_not_square_are_shown_to_the_model_as_they_look(saccade):
    """Half as wide as the picture that it was made from, with boxes in the stored pixels."""
    result = saccade("detect", "-m", FILES / "toy_control.onnx", "--json", FILES / "anamorphic.mp4")
    (found,) = json.loads(result.stdout.splitlines()[0])["detections"]
    assert found["box"] == pytest.approx([20.5, 25.5, 35.5, 86.5], abs=0.5)


def test_the_range_is_the_streams_own(detect):
    assert detect("full_range_30.mp4")[0]["detections"][0]["score"] == pytest.approx(
        0.3 + 30 / 510, abs=0.002
    )
