"""A disk that stops answering is an alarm, and holds up neither a reload nor a stop."""

import pytest
from faults import account, hung
from running import PATIENCE, SAMPLE, cheap_config, eventually, read_lines


def frames_in(path):
    return [line["frame"] for line in read_lines(path)]


def lines_at(path, **more):
    return {"type": "jsonl", "path": str(path), **more}


def is_whole(running, frames):
    """Every frame up to now, but for those that a busy machine dropped."""
    camera = running.camera()
    eventually(lambda: len(frames()) >= camera["frames"])
    return sorted(frames())[camera["frames"] - 1] < camera["frames"] + camera["drops"]


def test_lines_move_off_a_disk_that_has_hung(service, tmp_path):
    old, new = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
    running = service(cheap_config(lines_at(old)))
    with hung(running, "all", old):
        running.until(lambda status: status["outputs"][0]["queued"] > 2)
        running.config["cameras"]["gate"]["priority"] = "high"
        assert running.reload() == ""
        running.config["outputs"] = [lines_at(old, keep=1)]
        assert "another path" in running.reload()
        running.config["outputs"] = [lines_at(new)]
        assert running.reload() == ""
        assert is_whole(running, lambda: {*frames_in(old), *frames_in(new)})
        status = running.until(
            lambda status: f"write_failed: {old}: the disk does not answer" in status["alarms"]
        )
        assert not status["healthy"]
    running.until(lambda status: account(status, "output jsonl")["waiting"] == 0)
    assert account(running.status(), "output jsonl")["dropped"] == {}
    running.stop()
    assert frames_in(new) == sorted(set(frames_in(new)))


def test_a_stop_counts_what_a_hung_disk_has_and_finishes_the_rest(service, tmp_path):
    stuck, sound = tmp_path / "stuck.jsonl", tmp_path / "sound.jsonl"
    running = service(cheap_config(lines_at(stuck, name="a"), lines_at(sound, name="b")))
    with hung(running, "write", stuck):
        status = running.until(lambda status: status["outputs"][0]["queued"] > 20)
        running.process.terminate()
        eventually(lambda: "exiting now" in running.log())
    assert running.process.wait(PATIENCE) == 1 and "dropped as closed" in running.log()
    assert len(frames_in(sound)) >= status["cameras"][0]["frames"]


@pytest.mark.slow
def test_a_reload_onto_a_disk_that_has_hung_is_refused(service, tmp_path):
    folder = tmp_path / "far"
    folder.mkdir()
    running = service(cheap_config())
    for calls, output in (
        ("all", lines_at(folder / "d.jsonl")),
        ("utimensat", {"type": "clips", "directory": "far"}),
    ):
        with hung(running, calls, folder, folder / "d.jsonl"):
            running.config["outputs"] = [output]
            assert "the disk does not answer" in running.reload()
            running.more_frames(2)
        assert running.reload() == ""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["d.jsonl", "state/sequence"])
def test_a_run_over_files_ends_though_a_disk_has_hung(service, tmp_path, name):
    running = service(cheap_config(lines_at("d.jsonl")))
    with hung(running, "/write", tmp_path / name):
        running.config["cameras"] = {"clip": {"uri": str(SAMPLE / "clip.mp4")}}
        assert running.reload() == ""
        eventually(lambda: "exiting now" in running.log())
    assert running.process.wait(PATIENCE) == 1
