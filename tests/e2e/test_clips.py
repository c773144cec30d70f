"""Clips, as FFmpeg (through OpenCV) reads them."""

import os
import re
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from cameras import RtspCamera
from running import blank_camera, eventually, model, read_lines, still_camera

DOOR = {"door": {"from": [0.5, 0], "to": [0.5, 1]}}
X264 = "x264enc speed-preset=veryfast threads=1 option-string=scenecut=0:b-adapt=0 key-int-max=10"
X265 = "x265enc speed-preset=ultrafast option-string=scenecut=0:open-gop=0 key-int-max=10"


def scene(*crossings, frames):
    """A circle that crosses the door at those frames, and a square that creeps, so that all frames differ."""
    for frame in range(frames):
        side = (-1) ** sum(frame >= crossing for crossing in crossings)
        offset = min(min(abs(frame + 0.5 - crossing) for crossing in crossings) * 12, 60)
        yield [
            scenes.standing("circle", 160 - side * offset, 100, 48),
            scenes.standing("square", 40 + frame / 2, 220, 48),
        ]


def frames_of(path):
    capture = cv2.VideoCapture(str(path))
    return list(iter(lambda: (frame := capture.read()[1]) is not None and frame.tobytes(), False))


def times_of(path):
    """When each picture is shown, in milliseconds from the first."""
    capture, times = cv2.VideoCapture(str(path)), []
    while capture.grab():
        times.append(capture.get(cv2.CAP_PROP_POS_MSEC))
    return [time - times[0] for time in times]


def config_for(camera, **clips):
    return {
        "models": {"shapes": model()},
        "cameras": {"gate": {"lines": DOOR, **camera}},
        "outputs": [
            {"type": "jsonl", "path": "lines.jsonl"},
            {"type": "clips", "directory": "clips", "before": "1s", "after": "1s", **clips},
        ],
    }


def crossings_in(folder):
    events = [event for line in read_lines(folder / "lines.jsonl") for event in line.get("events", [line])]
    return [event for event in events if event["type"] == "cross"]


@pytest.fixture
def record(service, tmp_path):
    """Runs a generated file to its end. Returns its path, and the crossings."""

    def run(shapes, encoder=f"{X264} ! h264parse ! mp4mux", name="scene.mp4", **clips):
        scenes.write_video(tmp_path / name, shapes, encoder=encoder)
        assert service(config_for({"uri": name}, **clips), wait=False).process.wait(600) == 0
        return tmp_path / name, crossings_in(tmp_path)

    return run


@pytest.mark.parametrize(
    ("encoder", "name", "first"),
    [
        (f"{X264} bframes=3 ! h264parse ! mp4mux", "b-frames.mp4", 10),
        (f"{X264} bframes=0 ! h264parse ! mpegtsmux", "annex-b.ts", 10),
        (f"{X265} ! h265parse ! mp4mux", "hevc.mp4", 10),
        ("jpegenc ! avimux", "mjpeg.avi", 15),
    ],
    ids=["B-frames", "Annex B", "H.265", "MJPEG"],
)
def test_a_clip_is_the_cameras_own_pictures(record, tmp_path, encoder, name, first):
    source, [event] = record(scene(25, frames=45), encoder, name)
    clip = tmp_path / "clips" / event["clip"]
    pictures, original = frames_of(clip), frames_of(source)
    assert pictures[: 36 - first] == original[first:36]
    assert len(pictures) <= 36 - first + 4
    assert times_of(clip)[:20] == pytest.approx(range(0, 2000, 100), abs=1)
    assert clip.read_bytes().count(b"moof") >= 2
    assert cv2.imread(str(tmp_path / "clips" / event["snapshot"])).shape == (240, 320, 3)


def test_so_is_a_clip_of_mpeg_4(service, tmp_path):
    source = tmp_path / "scene.mp4"
    writer = cv2.VideoWriter(str(source), cv2.VideoWriter.fourcc(*"mp4v"), 10, (320, 240))  # a keyframe in 12
    for shapes in scene(25, frames=45):
        writer.write(scenes.draw(scenes.background(320, 240), shapes)[..., ::-1].copy())
    writer.release()
    assert service(config_for({"uri": source.name}), wait=False).process.wait(600) == 0
    [event] = crossings_in(tmp_path)
    assert frames_of(tmp_path / "clips" / event["clip"]) == frames_of(source)[12:36]


def test_overlapping_events_share_a_clip(record, tmp_path):
    source, events = record(scene(15, 32, 65, frames=72))
    first, second, third = (event["clip"] for event in events)
    assert first == second != third
    assert frames_of(tmp_path / "clips" / first)[:43] == frames_of(source)[:43]
    assert frames_of(tmp_path / "clips" / third) == frames_of(source)[50:]
    assert len(list((tmp_path / "clips").glob("*.mp4"))) == 2


def test_each_event_has_its_own_picture_and_its_own_moment(record, tmp_path):
    """Three shapes pass in turn, close enough to share one clip."""
    shapes = [
        [scenes.standing(label, 80 + 16 * step, 70 + 75 * row, 48)] if step < 11 else []
        for row, label in enumerate(scenes.LABELS)
        for step in range(14)
    ]
    source, crossings = record([[]] * 25 + shapes + [[]] * 12, after="4s")
    assert [event["label"] for event in crossings] == list(scenes.LABELS)
    assert len({event["clip"] for event in crossings}) == 1
    original, clip = frames_of(source), frames_of(tmp_path / "clips" / crossings[0]["clip"])
    assert len(clip) < len(original)
    events = [event for line in read_lines(tmp_path / "lines.jsonl") for event in line["events"]]
    assert len(events) == 9
    for event in events[1:]:  # The first came before there was a clip.
        assert event["pts_ms"] == 100 * event["frame"]
        assert clip[round(event["clip_offset_ms"] / 100)] == original[event["frame"]]
        picture = cv2.imread(str(tmp_path / "clips" / event["snapshot"]))[..., ::-1].astype(int)
        rows, columns = np.nonzero(abs(picture - scenes.COLOURS[event["label"]]).sum(2) < 30)
        row = scenes.LABELS.index(event["label"])
        assert np.median(rows) == pytest.approx(46 + 75 * row, abs=14), event
        if event["type"] == "cross":
            assert np.median(columns) == pytest.approx(184, abs=20)
            bare = np.frombuffer(original[event["frame"] + 1], np.uint8).reshape(240, 320, 3)[..., ::-1]
            drawn = abs(picture - bare).sum(2)[8 + 75 * row : 20 + 75 * row, 150:230] > 150
            assert drawn.mean() > 0.5, "the caption of its box"


def test_an_object_that_has_gone_keeps_its_picture(record, tmp_path):
    record([[scenes.standing("circle", 80, 100, 48)]] * 30 + [[]] * 5, events=["disappear"], before="0s")
    appear, gone = [event for line in read_lines(tmp_path / "lines.jsonl") for event in line["events"]]
    assert "clip" not in appear and "clip" in gone
    assert gone["snapshot"] == appear["snapshot"] and (tmp_path / "clips" / gone["snapshot"]).exists()


def test_clips_are_kept_by_age(record, service, tmp_path):
    _, [old, new] = record(scene(10, 45, frames=55))
    for name in (old["clip"], old["snapshot"]):
        os.utime(tmp_path / "clips" / name, (time.time() - 15 * 86400,) * 2)
    service(config_for(blank_camera(), max_age="14 days"))
    eventually(lambda: not any((tmp_path / "clips" / old[key]).exists() for key in ("clip", "snapshot")))
    assert all((tmp_path / "clips" / new[key]).exists() for key in ("clip", "snapshot"))


def test_a_raw_camera_gets_an_encoded_clip(record, tmp_path):
    _, [event] = record(scene(28, frames=45), "matroskamux", "raw.mkv")
    pictures = [
        np.frombuffer(frame, np.uint8).reshape(240, 320, 3)
        for frame in frames_of(tmp_path / "clips" / event["clip"])
    ]
    assert 21 <= len(pictures) <= 39
    red_columns = [np.nonzero(picture[76, :, 2] > 160)[0].mean() for picture in (pictures[0], pictures[-1])]
    assert red_columns == pytest.approx([100, 220], abs=3)


def test_with_no_encoder_a_raw_camera_gets_snapshots(service, tmp_path):
    scenes.write_video(tmp_path / "raw.mkv", scene(8, frames=16), encoder="matroskamux")
    about = subprocess.check_output(["gst-inspect-1.0", "coreelements"], text=True)
    installed = Path(re.search(r"(/\S+)/libgstcoreelements", about)[1])
    (tmp_path / "plugins").mkdir()
    for name in ("coreelements", "app", "playback", "typefindfunctions", "matroska", "videoconvert*"):
        for plugin in installed.glob(f"libgst{name}.so"):
            (tmp_path / "plugins" / plugin.name).symlink_to(plugin)
    env = {
        "GST_PLUGIN_SYSTEM_PATH_1_0": str(tmp_path / "plugins"),
        "GST_REGISTRY_1_0": str(tmp_path / "registry"),
    }
    running = service(config_for({"uri": "raw.mkv"}), env=env, wait=False)
    assert running.process.wait(600) == 0
    [event] = crossings_in(tmp_path)
    assert "clip" not in event and "snapshots, and no clips" in running.log()
    assert [path.name for path in (tmp_path / "clips").iterdir()] == [event["snapshot"]]


def test_the_quota_keeps_the_newest_and_spares_other_files(record, tmp_path):
    (tmp_path / "clips").mkdir()
    theirs = tmp_path / "clips" / "gate-holiday.mp4"
    theirs.write_bytes(bytes(100_000))
    _, events = record(scene(10, 25, 40, 55, frames=62), before="0s", after="500ms", quota="90kB")
    ours = [path for path in (tmp_path / "clips").iterdir() if path != theirs]
    assert sum(path.stat().st_size for path in ours) <= 90_000
    assert tmp_path / "clips" / events[-1]["clip"] in ours
    assert tmp_path / "clips" / events[0]["clip"] not in ours
    assert theirs.stat().st_size == 100_000


def test_a_clip_plays_after_sigkill(service, tmp_path):
    source = tmp_path / "scene.mp4"
    scenes.write_video(source, scene(8, frames=200), encoder=f"{X264} bframes=0 ! h264parse ! mp4mux")
    paced = f'filesrc location="{source}" ! qtdemux ! h264parse ! identity sync=true'
    running = service(config_for({"gstreamer": paced}, after="60s"))
    [clip] = eventually(lambda: list((tmp_path / "clips").glob("*.mp4")))
    eventually(lambda: clip.read_bytes().count(b"moof") >= 3)
    running.kill()
    pictures = frames_of(clip)
    assert 20 <= len(pictures) < 200
    assert pictures[:20] == frames_of(source)[:20]
    assert b"mfra" not in clip.read_bytes(), "it was meant to be unfinished"


@pytest.mark.parametrize("second_stream", [False, True], ids=["its own stream", "record_uri"])
@pytest.mark.parametrize("timed", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["", "timed"])
def test_a_clip_from_rtsp(service, program, tmp_path, second_stream, timed):
    """Where it starts, and its times, depend on the machine keeping up."""

    def serve(name, width, height):
        scale = f"videoscale ! video/x-raw,width={width},height={height}"
        encoder = f"{scale} ! {X264} bframes=0 ! h264parse ! mp4mux"
        scenes.write_video(tmp_path / name, scene(25, frames=80), encoder=encoder)
        return RtspCamera(
            program, f'filesrc location="{tmp_path / name}" ! qtdemux ! h264parse ! rtph264pay name=pay0'
        )

    with serve("small.mp4", 160, 120) as small, serve("large.mp4", 320, 240) as large:
        camera = {"uri": large.start().uri}
        if second_stream:
            camera = {"uri": small.start().uri, "record_uri": large.uri}
        service(config_for(camera))
        event = eventually(lambda: crossings_in(tmp_path))[0]
        clip = tmp_path / "clips" / event["clip"]
        eventually(lambda: clip.exists() and b"mfra" in clip.read_bytes())
    pictures, original = frames_of(clip), frames_of(tmp_path / "large.mp4")
    first = original.index(pictures[0])
    assert len(pictures) > 3 and pictures[:-3] == original[first : first + len(pictures) - 3]
    if timed:
        assert first <= 20 and first + len(pictures) >= 30
        assert times_of(clip)[:-3] == pytest.approx(range(0, 100 * (len(pictures) - 3), 100), abs=30)


def test_reloads_that_turn_clips_on_and_off_leave_nothing_behind(service, tmp_path):
    config = config_for(still_camera(10), events=["appear"], after="60s")
    config["models"]["shapes"]["classes"] = ["circle"]
    outputs, footprints = config["outputs"], []
    running = service(config)
    for clips in range(1, 5):
        eventually(lambda wanted=clips: len(list((tmp_path / "clips").glob("*.mp4"))) == wanted)
        config["outputs"] = outputs[:1]
        assert running.reload() == ""
        running.more_frames(3)
        footprints.append(running.footprint())
        if clips < 4:
            config["outputs"] = outputs
            assert running.reload() == ""
    eventually(lambda: running.footprint()[1] <= footprints[0][1])
    running.stop()
    assert all(
        frames_of(clip) and b"mfra" in clip.read_bytes() for clip in (tmp_path / "clips").glob("*.mp4")
    )
