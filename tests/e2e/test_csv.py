"""The csv output."""

import csv
import io
import json

import pytest
from histories import query
from running import SAMPLE, eventually, free_port, model, read_lines, still_camera

EVERYWHERE = {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}
AWKWARD = 'say "é",\r\n"1\nthen'


def rows_in(path):
    text = path.read_bytes().decode()
    assert text.startswith("\ufeffdevice,seq,time,local_time,") and text.count("\ufeff") == 1
    rows = list(csv.DictReader(io.StringIO(text[1:], newline=""), strict=True))
    assert all(None not in row and None not in row.values() for row in rows)
    return rows


def site(camera, *outputs):
    zones = dict.fromkeys([AWKWARD, "=1+1"], EVERYWHERE)
    return {
        "models": {"m": model()},
        "cameras": {"gate": camera | {"zones": zones}},
        "outputs": list(outputs),
    }


@pytest.fixture
def run(saccade, tmp_path):
    """Runs the sample's clip into e.csv, with the same events in e.jsonl."""

    def run_with(status=0, **keys):
        lines = {"type": "jsonl", "path": "e.jsonl", "send": "events"}
        config = site({"uri": str(SAMPLE / "clip.mp4")}, {"type": "csv", "path": "e.csv", **keys}, lines)
        (tmp_path / "c.yaml").write_text(json.dumps(config))
        return saccade("run", tmp_path / "c.yaml", status=status)

    return run_with


def assert_same_events(rows, folder):
    events = read_lines(folder / "e.jsonl")
    assert len(events) > 10
    for row, event in zip(rows, events, strict=True):
        assert (int(row["seq"]), row["type"], row["label"]) == (event["seq"], event["type"], event["label"])
        assert row["name"] == event.get("name", "").replace("=", "'=")
        assert [float(row[edge]) for edge in ("x1", "y1", "x2", "y2")] == event["box"]


def test_each_event_is_a_row_and_a_second_run_adds_no_header(run, tmp_path):
    run()
    run()
    assert_same_events(rows_in(tmp_path / "e.csv"), tmp_path)


def test_the_rows_are_the_historys(service, tmp_path):
    config = site(still_camera(), {"type": "csv", "path": "e.csv"})
    running = service(config | {"http": {"listen": f"127.0.0.1:{free_port()}"}}, env={"TZ": "XYZ-5:30"})

    def agree():
        written, exported = (tmp_path / "e.csv").read_bytes(), query(running, "events", format="csv")
        return b'"enter"' in written and sorted(written.split(b"\r\n")) == sorted(exported.split(b"\r\n"))

    eventually((tmp_path / "e.csv").exists)
    eventually(agree)
    output = running.status()["outputs"][0]
    assert (output["type"], output["state"], output["dropped"]) == ("csv", "up", 0)
    running.until(lambda status: status["outputs"][0]["sent"] == len(rows_in(tmp_path / "e.csv")))


def test_each_rotated_file_has_the_header(run, tmp_path):
    run(max_size="1kB", keep=1000)
    files = sorted(tmp_path.glob("e.csv.*"), key=lambda path: -int(path.suffix[1:])) + [tmp_path / "e.csv"]
    assert len(files) > 2 and all(file.stat().st_size <= 1000 and rows_in(file) for file in files)
    assert_same_events([row for file in files for row in rows_in(file)], tmp_path)


def test_with_no_events_there_is_a_header(run, tmp_path):
    run(only={"types": ["cross"]})
    assert rows_in(tmp_path / "e.csv") == []


@pytest.mark.parametrize("copies", [1, 400])  # The second is longer than the part that is looked at.
def test_a_row_cut_short_within_a_name_is_removed(run, tmp_path, copies):
    run()
    path = tmp_path / "e.csv"
    header, _, body = path.read_bytes().partition(b"\r\n")
    before = rows_in(path) * copies
    last = max(i for i, row in enumerate(before) if row["name"] == AWKWARD)
    whole = header + b"\r\n" + body * copies
    assert copies == 1 or len(whole) > 1 << 20
    path.write_bytes(whole[: whole.rindex(b"then")] + bytes(40))
    (tmp_path / "e.jsonl").unlink()
    run()
    assert rows_in(path)[:last] == before[:last]
    assert_same_events(rows_in(path)[last:], tmp_path)


def test_a_header_cut_short_is_written_again(run, tmp_path):
    (tmp_path / "e.csv").write_text("\ufeffdevice,se")
    run()
    assert_same_events(rows_in(tmp_path / "e.csv"), tmp_path)
    assert not (tmp_path / "e.csv.1").exists()


def test_a_file_with_other_columns_is_set_aside_whole(run, tmp_path):
    theirs = b'day,count\n"Monday",3'
    (tmp_path / "e.csv").write_bytes(theirs)
    assert "e.csv does not start with this output's header" in run(keep=0).stderr
    assert (tmp_path / "e.csv.1").read_bytes() == theirs
    assert_same_events(rows_in(tmp_path / "e.csv"), tmp_path)
    (tmp_path / "e.csv").write_bytes(b"another")
    run(keep=0)
    assert [(tmp_path / f"e.csv.{age}").read_bytes() for age in (1, 2)] == [b"another", theirs]


def test_standard_output_gets_the_header_once(run, tmp_path):
    lines = run(path="-").stdout
    assert lines.startswith("\ufeffdevice,") and lines.count("local_time") == 1
    assert len(list(csv.DictReader(io.StringIO(lines)))) == len(read_lines(tmp_path / "e.jsonl"))


def test_frames_are_refused(run):
    assert "outputs[0].send" in run(status=2, send="frames").stderr


def test_it_takes_the_events_of_the_frames_that_it_inherits(service, tmp_path):
    running = service(site(still_camera(), {"type": "jsonl", "name": "log", "path": "/dev/full"}))
    running.more_frames(10)
    running.config["outputs"] = [{"type": "csv", "name": "log", "path": "e.csv"}]
    assert running.reload() == ""
    running.stop()
    assert [row["type"] for row in rows_in(tmp_path / "e.csv")].count("appear") == 3
