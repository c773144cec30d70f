"""Clips on disks that fail, and from streams that stop: none is lost in silence, or named in vain."""

import os
import shutil
import time

import numpy as np
import pytest
import scenes
from cameras import HttpCamera, RtspCamera, jpeg
from faults import account, alarms, hung
from running import SAMPLE, eventually, model, read_lines
from test_clips import X264, config_for, crossings_in, frames_of, scene

EMPTY = jpeg(np.zeros((360, 640, 3), np.uint8))
SHAPES = (SAMPLE / "picture.jpg").read_bytes()


@pytest.fixture
def camera():
    with HttpCamera(EMPTY) as server:
        yield server


def config_of(camera, **more):
    return {
        "models": {"shapes": model(classes=["circle"])},
        "cameras": {"gate": {"uri": camera.uri, "fps": 5, **more}},
        "outputs": [
            {"type": "jsonl", "path": "lines.jsonl", "send": "events"},
            {"type": "clips", "directory": "clips", "before": "0.5s", "after": "0.5s"},
        ],
    }


def next_appearance(camera, folder):
    def events():
        return read_lines(folder / "lines.jsonl")

    eventually(lambda: len(events()) % 2 == 0)
    count, camera.picture = len(events()), SHAPES
    event = eventually(lambda: events()[count:])[0]
    camera.picture = EMPTY
    assert event["type"] == "appear"
    return event


def test_an_mjpeg_camera_is_copied_and_a_folder_that_has_gone_is_made_again(service, camera, tmp_path):
    running = service(config_of(camera))
    running.more_frames(2)
    shutil.rmtree(tmp_path / "clips")
    event = next_appearance(camera, tmp_path)
    running.stop()
    assert (tmp_path / "clips" / event["snapshot"]).exists()
    assert SHAPES in (tmp_path / "clips" / event["clip"]).read_bytes()
    assert frames_of(tmp_path / "clips" / event["clip"])


def test_a_read_only_folder_is_an_alarm_and_no_event_names_a_file(service, camera, mounts, tmp_path):
    disk = mounts.disk(tmp_path / "clips", "64m")
    running = service(config_of(camera), wrapper=mounts.wrapper)
    mounts.mount("-o", "remount,bind,ro", tmp_path / "clips")
    assert not running.until(lambda status: "write_failed" in alarms(status))["healthy"]
    assert not {"clip", "snapshot"} & set(next_appearance(camera, tmp_path))
    status = running.status()
    assert (
        account(status, "clips")["dropped"] == account(status, "snapshots")["dropped"] == {"write_failed": 1}
    )

    mounts.mount("-o", "remount,bind,rw", tmp_path / "clips")
    assert (disk / next_appearance(camera, tmp_path)["clip"]).exists()
    running.until(lambda status: "write_failed" not in alarms(status))


def test_a_disk_that_hangs_is_an_alarm_and_takes_no_more_threads(service, camera, tmp_path):
    running = service(config_of(camera))
    running.more_frames(2)
    threads = running.footprint()[2]
    with hung(running, "/access", f"{tmp_path}/clips/."):
        for _ in range(2):
            assert not {"clip", "snapshot"} & set(next_appearance(camera, tmp_path))
        status = running.until(lambda status: "write_failed" in alarms(status))
        assert account(status, "clips")["dropped"] == {"write_failed": 2}
        assert running.least_footprint()[2] <= threads + 1
    assert (tmp_path / "clips" / next_appearance(camera, tmp_path)["clip"]).exists()


def test_a_record_stream_that_has_died_is_shown_and_gives_no_stale_video(service, program, camera, tmp_path):
    with RtspCamera(program) as large:
        running = service(config_of(camera, record_uri=large.start().uri))
        eventually(lambda: "clip" in next_appearance(camera, tmp_path))
    status = running.until(lambda status: "record_stream_down" in alarms(status))
    running.until(lambda status: status["cameras"][0]["record_stream"] == "down")
    event = next_appearance(camera, tmp_path)
    assert "clip" not in event and "snapshot" in event and not status["healthy"]
    assert account(running.status(), "clips")["dropped"]["no_video"] >= 1


def run_scene(service, folder, shapes, fps=10, wrapper=(), **clips):
    scenes.write_video(
        folder / "scene.mp4", shapes, fps=fps, encoder=f"{X264} bframes=0 ! h264parse ! mp4mux"
    )
    running = service(config_for({"uri": "scene.mp4"}, **clips), wrapper=wrapper, wait=False)
    assert running.process.wait(600) == 0
    return crossings_in(folder)


def test_our_oldest_make_room_on_a_disk_smaller_than_the_quota(service, mounts, tmp_path):
    disk = mounts.disk(tmp_path / "clips", "2m")
    [old] = run_scene(service, tmp_path, scene(10, frames=20), wrapper=mounts.wrapper)
    (disk / "theirs").write_bytes(bytes(400_000))
    with (disk / old["clip"]).open("ab") as grown:
        grown.write(bytes(shutil.disk_usage(disk).free - 8192))
    new = run_scene(service, tmp_path, scene(10, frames=20), wrapper=mounts.wrapper)[-1]
    assert sorted(os.listdir(disk)) == sorted([new["clip"], new["snapshot"], "theirs"])
    assert len(frames_of(disk / new["clip"])) == 20


def test_a_long_before_stores_the_video_once(service, tmp_path):
    events = run_scene(service, tmp_path, scene(10, 25, 40, frames=50), before="5m")
    assert len(events) == 3 and len({event["clip"] for event in events}) == 1


def test_what_a_kill_left_unfinished_is_swept(service, tmp_path):
    [event] = run_scene(service, tmp_path, scene(10, frames=20))
    ours = [
        tmp_path / "clips" / f"{event['snapshot']}.77-0.part",
        tmp_path / "state" / "counts.json.77-1.part",
    ]
    theirs = [tmp_path / "clips" / "holiday.jpg.77-0.part", tmp_path / "state" / "notes.part"]
    for path in ours + theirs:
        path.write_text("half")
    run_scene(service, tmp_path, scene(10, frames=20))
    assert [path for path in ours + theirs if path.exists()] == theirs


def test_the_quota_keeps_the_order_of_clips_whatever_the_clock_says(service, tmp_path):
    """Files from tomorrow are what a board sees when it starts in the past."""
    [first] = run_scene(service, tmp_path, scene(10, frames=20))
    for path in (tmp_path / "clips").iterdir():
        os.utime(path, (time.time() + 86400,) * 2)
    size = sum(path.stat().st_size for path in (tmp_path / "clips").iterdir())
    second = run_scene(service, tmp_path, scene(10, frames=20))[-1]
    third = run_scene(service, tmp_path, scene(10, frames=20), quota=size * 5 // 2)[-1]
    assert [(tmp_path / "clips" / event["clip"]).exists() for event in (first, second, third)] == [
        False,
        True,
        True,
    ]
