"""`saccade run` and `status`: files, JSON Lines, reloads, HTTP and systemd's protocol."""

import array
import ctypes
import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from cameras import PacedCamera
from running import (
    PATIENCE,
    SAMPLE,
    blank_camera,
    cheap_config,
    eventually,
    free_port,
    model,
    read_lines,
    still_camera,
)

UNIT = Path(__file__).resolve().parents[2] / "configs" / "saccade.service"
CLIP = {"models": {"shapes": model()}, "cameras": {"clip": {"uri": str(SAMPLE / "clip.mp4")}}}
AWKWARD = 'a"b\\c\nd/../e#+%é'


def write(folder, config):
    (folder / "c.yaml").write_text(json.dumps(config))
    return folder / "c.yaml"


def frame_numbers(path, camera="gate"):
    return [line["frame"] for line in read_lines(path) if line["source"] == camera]


def stop_and_count_missed(running, path, cameras=("gate",)):
    """A busy machine may drop frames. But no camera was opened again, and every other frame has its line."""
    status = [running.camera(name) for name in cameras]
    running.stop()
    assert "reconnect" not in running.log()
    for camera in status:
        numbers = frame_numbers(path, camera["name"])
        assert numbers == sorted(set(numbers))
        assert numbers[camera["frames"] - 1] < camera["frames"] + camera["drops"]
    return sum(camera["drops"] for camera in status)


def test_a_file_is_processed_whole_and_agrees_with_detect(saccade, tmp_path):
    lines = [json.loads(line) for line in saccade("run", write(tmp_path, CLIP)).stdout.splitlines()]
    alone = saccade("detect", "-m", SAMPLE / "sample.yaml", "--backend", "cpu", "--json", SAMPLE / "clip.mp4")
    assert [line["frame"] for line in lines] == list(range(50))
    for line, expected in zip(lines, map(json.loads, alone.stdout.splitlines()), strict=True):
        assert line["source"] == "clip" and re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", line["time"])
        assert [{**found, "track_id": 0} for found in line["detections"]] == [
            {**found, "track_id": 0} for found in expected["detections"]
        ]
    events = [event for line in lines for event in line["events"]]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    ids = {
        kind: sorted(e["track_id"] for e in events if e["type"] == kind) for kind in ("appear", "disappear")
    }
    assert ids["appear"] == ids["disappear"] != []

    again = saccade("run", write(tmp_path, {**CLIP, "outputs": [{"type": "jsonl", "send": "events"}]})).stdout
    assert [json.loads(line)["seq"] for line in again.splitlines()] == [
        e["seq"] + len(events) for e in events
    ]


def test_each_camera_gets_its_own_model(saccade, tmp_path):
    config = {
        "models": {label: model(classes=[label], scale="1/255") for label in ("circle", "square")},
        "cameras": {
            label: {"uri": str(SAMPLE / "picture.jpg"), "model": label} for label in ("circle", "square")
        },
    }
    lines = map(json.loads, saccade("run", write(tmp_path, config)).stdout.splitlines())
    found = {(line["source"], one["label"]) for line in lines for one in line["detections"]}
    assert found == {("circle", "circle"), ("square", "square")}


def test_variables_come_from_credentials_then_the_environment(service, tmp_path):
    (tmp_path / "A").write_text("credential\n")
    env = {"CREDENTIALS_DIRECTORY": str(tmp_path), "A": "environment", "B": "x: ${A} #"}
    running = service(cheap_config(device="${A} ${B} $${C} $5"), env=env)
    assert running.status()["device"] == "credential x: ${A} # ${C} $5"


def test_a_bad_file_is_exit_2_and_the_others_are_finished(saccade, tmp_path):
    (tmp_path / "bad.mp4").write_bytes((SAMPLE / "clip.mp4").read_bytes()[:1000])
    config = {
        "models": {"shapes": model(size="32x32")},
        "cameras": {**CLIP["cameras"], "bad": {"uri": "bad.mp4"}},
    }
    result = saccade("run", write(tmp_path, config), status=2)
    assert len(result.stdout.splitlines()) == 50 and "bad.mp4" in result.stderr


def test_files_are_rotated_at_whole_lines(saccade, tmp_path):
    outputs = [
        {"type": "jsonl", "path": "all/d.jsonl", "max_size": "2 kB", "keep": 100},
        {"type": "jsonl", "path": "few/d.jsonl", "max_size": "1KiB", "keep": 2},
    ]
    (tmp_path / "all").mkdir()
    (tmp_path / "all" / "d.jsonl").write_text('{"source":"cut short by a power fail')
    saccade("run", write(tmp_path, {**CLIP, "models": {"shapes": model(size="32x32")}, "outputs": outputs}))
    files = sorted((tmp_path / "all").iterdir(), key=lambda path: -int(path.name[8:] or 0))
    assert len(files) > 2 and all(path.stat().st_size <= 2000 for path in files)
    assert [number for path in files for number in frame_numbers(path, "clip")] == list(range(50))
    assert sorted(os.listdir(tmp_path / "few")) == ["d.jsonl", "d.jsonl.1", "d.jsonl.2"]


def test_a_path_that_cannot_be_written_is_an_error_at_start(saccade, tmp_path):
    (tmp_path / "file").touch()
    config = write(tmp_path, cheap_config({"type": "jsonl", "path": "file/out/d.jsonl"}))
    message = saccade("run", config, status=2).stderr
    assert "outputs[0].path" in message and f"ReadWritePaths={tmp_path}/file/out" in message


def test_a_configuration_that_is_refused_leaves_no_folders(saccade, tmp_path):
    for mistake in ({"htpp": {}}, {"models": {"shapes": model(classes=["dog"])}}):
        config = write(tmp_path, {**cheap_config({"type": "jsonl", "path": "out/d.jsonl"}), **mistake})
        saccade("run", config, status=2)
        assert list(tmp_path.iterdir()) == [config]


def test_lines_that_cannot_be_written_are_exit_1(saccade, tmp_path):
    config = {
        **CLIP,
        "models": {"shapes": model(size="32x32")},
        "outputs": [{"type": "jsonl", "path": "/dev/full"}],
    }
    assert "50 messages could not be written" in saccade("run", write(tmp_path, config), status=1).stderr


def test_it_stops_when_the_reader_of_its_output_goes(program, tmp_path):
    config = write(tmp_path, cheap_config({"type": "jsonl"}))
    with subprocess.Popen([program, "run", config], stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["source"] == "gate"
            process.stdout.close()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


def test_a_blocked_output_slows_neither_the_camera_nor_the_others(service, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    config = cheap_config({"type": "jsonl", "path": "pipe"}, {"type": "jsonl", "path": "d.jsonl"})
    running = service({**config, "cameras": {"g" * 128: blank_camera(200)}})
    running.until(lambda status: status["outputs"][0]["queued"] > 50 and status["outputs"][1]["sent"] > 300)
    running.stop()
    assert "not everything has stopped" not in running.log()


def test_sigterm_closes_the_tracks_on_the_last_line(service, tmp_path):
    running = service({"models": {"shapes": model()}, "cameras": {"gate": still_camera()}})
    out = tmp_path / "stdout.jsonl"
    eventually(lambda: any(line["events"] for line in read_lines(out)))
    running.process.terminate()  # twice, as `timeout` does
    time.sleep(0.005)
    running.stop()
    lines = read_lines(out)
    tracks = {found["track_id"] for line in lines for found in line["detections"]} - {None}
    assert {event["track_id"] for event in lines[-1]["events"] if event["type"] == "disappear"} == tracks
    assert "not everything has stopped" not in running.log()


def test_repeats_are_held_back_in_the_log(service, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"not a picture")
    cameras = {"gate": blank_camera(), **{f"c{i}": {"uri": "bad.jpg"} for i in range(8)}}
    running = service(cheap_config(cameras=cameras))
    running.until(lambda status: [camera["state"] for camera in status["cameras"]].count("failed") == 8)
    assert running.log().count("bad.jpg") == 3
    running.stop()
    assert running.log().count("bad.jpg") == 4 and "(and 5 more times)" in running.log()


def test_status(service, saccade, tmp_path):
    folder = tmp_path / ("long" * 30)  # beyond what the address of a Unix socket holds
    cameras = {"gate": blank_camera(), "down": {"uri": f"rtsp://me:hunter2@127.0.0.1:{free_port()}/"}}
    config = cheap_config(cameras=cameras, device="${DEVICE}")
    running = service(config, folder, env={"DEVICE": "pole7"}, wait=False)
    eventually(lambda: (folder / "state" / "status.sock").exists())

    def settled():
        table = saccade("status", running.path).stdout
        return re.search(r"gate +streaming +32x32", table) and "camera down: " in table and table

    table = eventually(settled, interval=0.2)
    assert table.startswith("pole7: ") and "needs attention" in table
    status = saccade("status", running.path, "--json").stdout
    assert [camera["name"] for camera in json.loads(status)["cameras"]] == ["down", "gate"]
    assert "hunter2" not in table + status + running.log()
    assert "another saccade" in saccade("run", running.path, status=1, env=running.env).stderr
    running.stop()
    assert "not running" in saccade("status", running.path, status=1).stderr


def test_status_works_while_the_file_is_broken(service, saccade):
    running = service(cheap_config())
    assert running.reload("models: [") != ""
    assert "the last reload failed" in saccade("status", running.path).stdout
    saccade("status", running.folder / "misspelt.yaml", status=2)


def test_numbers_are_not_used_again_when_their_file_cannot_be_read(saccade, tmp_path):
    (tmp_path / "state" / "sequence").mkdir(parents=True)
    config = write(tmp_path, {**CLIP, "outputs": [{"type": "jsonl", "send": "events"}]})
    first, second = (saccade("run", config).stdout.splitlines() for _ in range(2))
    assert json.loads(second[0])["seq"] > json.loads(first[-1])["seq"]


def copy_of_sample(folder):
    for suffix in ("cfg", "weights", "names"):
        shutil.copy(SAMPLE / f"sample.{suffix}", folder)
    return model(path="sample.cfg")


def test_reload_changes_cameras_and_models(service, tmp_path):
    out = tmp_path / "d.jsonl"
    config = {
        "models": {"shapes": copy_of_sample(tmp_path)},
        "cameras": {"gate": still_camera(5), "old": blank_camera(2)},
        "outputs": [{"type": "jsonl", "path": "d.jsonl"}],
    }
    running = service(config)
    running.more_frames(1)

    def labels():
        running.more_frames(2)
        return {
            found["label"]
            for found in [x for x in read_lines(out) if x["source"] == "gate"][-1]["detections"]
        }

    config["cameras"]["new"] = config["cameras"].pop("old")
    config["outputs"][0]["keep"] = 1
    assert running.reload() == ""
    assert [camera["name"] for camera in running.status()["cameras"]] == ["gate", "new"]
    running.more_frames(1, "new")

    assert "did you mean 'cameras'" in running.reload(running.path.read_text().replace("cameras", "camreas"))
    weights = (tmp_path / "sample.weights").read_bytes()
    (tmp_path / "sample.weights").write_bytes(weights[:1000])
    assert "sample.weights" in running.reload() and "sample.weights" in running.log()
    huge = array.array("f", [1e4] * (len(weights[20:]) // 4))  # they load, and overflow when they are tried
    (tmp_path / "sample.weights").write_bytes(weights[:20] + huge.tobytes())
    assert "model shapes: " in running.reload()
    assert labels() and labels() <= {"circle", "square", "triangle"}

    (tmp_path / "sample.weights").write_bytes(weights)
    (tmp_path / "sample.names").write_text("one\ntwo\nthree\n")
    assert running.reload() == ""
    assert labels() <= {"one", "two", "three"}
    stop_and_count_missed(running, out)


def test_not_one_frame_is_lost_to_reloads(service, receiver, tmp_path):
    out = tmp_path / "d.jsonl"
    out.touch()
    hook = {"type": "webhook", "url": receiver.url, "send": "frames"}
    with PacedCamera((SAMPLE / "picture.jpg").read_bytes(), "gate", out) as camera:
        config = cheap_config(
            {"type": "jsonl", "path": out.name}, hook, cameras={"gate": {"uri": camera.uri}}
        )
        running = service(config)
        for turn in range(8):
            running.more_frames(1)
            config["models"]["shapes"].update(size=("64x64", "32x32")[turn % 2], batch=1 + turn % 3)
            config["outputs"][0]["keep"], hook["headers"] = turn, {"X-Turn": str(turn)}
            config["cameras"] = {"gate": {"uri": camera.uri, "priority": ("high", "low")[turn % 2]}}
            config["cameras"][f"other{turn}"] = blank_camera()
            assert running.reload() == "" and running.reload("models: [") != ""
        running.more_frames(1)
        expected = list(range(camera.sent))

        def delivered():
            taken = [message for *_, message in receiver.requests if message["source"] == "gate"]
            return sorted({message["frame"] for message in taken})

        eventually(lambda: len(delivered()) >= len(expected))
        assert running.camera()["drops"] == running.camera()["reconnects"] == 0
        running.stop()
    assert camera.frames()[: len(expected)] == delivered()[: len(expected)] == expected


@pytest.mark.parametrize("count", [10, pytest.param(100, marks=pytest.mark.slow)])
def test_many_reloads_lose_no_frames_and_leak_nothing(service, tmp_path, count):
    hook = {"type": "webhook", "url": f"http://127.0.0.1:{free_port()}/", "send": "frames", "outbox": "100kB"}
    config = cheap_config(
        {"type": "jsonl", "path": "d.jsonl"}, hook, http={"listen": f"127.0.0.1:{free_port()}"}
    )
    config["cameras"]["yard"] = blank_camera()
    running = service(config)
    running.more_frames(1)

    def five_reloads(turn):
        config["cameras"]["extra"] = blank_camera()
        assert running.reload() == ""
        running.more_frames(1, "extra")
        config["models"]["shapes"]["size"] = ("64x64", "32x32")[turn % 2]
        config["cameras"]["extra"] = blank_camera(20)
        assert running.reload() == ""
        assert running.reload("models: [") != ""
        assert running.reload(json.dumps({**config, "models": {"shapes": {"path": "saccade.yaml"}}})) != ""
        del config["cameras"]["extra"]
        hook["headers"], config["http"]["token"] = {"X-Turn": str(turn)}, str(turn)
        assert running.reload() == ""

    for turn in range(2):
        five_reloads(turn)
    before = running.least_footprint()
    for turn in range(count // 5):
        five_reloads(turn)
    eventually(lambda: (now := running.footprint())[1] <= before[1] and now[2] <= before[2] + 1)
    after = running.least_footprint()
    missed = stop_and_count_missed(running, tmp_path / "d.jsonl", ("gate", "yard"))
    print(
        f"megabytes, descriptors and threads: {before} before {count} reloads, {after} after; {missed} missed"
    )
    if count == 100:  # These need a long run, and a machine that keeps up.
        assert after[0] < before[0] + 3 and missed == 0


def test_a_reload_to_a_port_in_use_keeps_the_old_server(service):
    running = service(cheap_config(http={"listen": f"127.0.0.1:{free_port()}"}))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = {**running.config, "http": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}}
        assert "cannot listen" in running.reload(json.dumps(config))
    assert running.get("/healthz") == (200, b"ok\n")


def test_http_needs_its_token_and_keeps_its_limits(service):
    port = free_port()
    running = service(cheap_config(http={"listen": f"127.0.0.1:{port}", "token": "open sesame"}))
    assert running.get("/healthz")[0] == 200
    for path in ("/status", "/metrics"):
        assert running.get(path)[0] == running.get(path, Authorization="Bearer open")[0] == 401
        assert running.get(path, Authorization="Bearer open sesame")[0] == 200
        assert running.get(path, Cookie="a=b; saccade_token=open%20sesame")[0] == 200
    assert running.get("/nothing", Authorization="Bearer open sesame")[0] == 404
    assert running.get("/healthz", method="POST")[0] == 405

    idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(20)]
    idle[0].sendall(b"GET / HTTP/1.1\r\nX: ".ljust(16 << 10, b"x"))
    assert idle[0].recv(100).startswith(b"HTTP/1.1 431")
    assert running.get("/healthz")[0] == 200
    for peer in idle:
        peer.close()

    running.config["http"]["token"] = "100%41"
    assert running.reload() == ""
    assert running.get("/status", Authorization="Bearer 100%41")[0] == 200
    assert running.get("/status", Authorization="Bearer 100A")[0] == 401

    del running.config["http"]["token"]
    assert running.reload() == ""
    assert running.get("/status")[0] == 200
    assert running.get("/status", Host="another.example")[0] == 403


def test_a_long_range_does_not_overflow_a_small_stack(service):
    """Threads get 2 MiB where the limit is `unlimited`."""
    limits = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (2 << 20, limits[1]))
    try:
        running = service(cheap_config(http={"listen": f"127.0.0.1:{free_port()}"}))
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, limits)
    assert running.get("/healthz", Range="bytes=" + "-," * 4000 + "-")[0] == 200


@pytest.fixture
def metrics(service):
    cameras = {AWKWARD: blank_camera()}
    running = service(
        cheap_config({"type": "jsonl"}, cameras=cameras, http={"listen": f"127.0.0.1:{free_port()}"})
    )
    running.more_frames(2, AWKWARD)
    assert eventually(lambda: read_lines(running.folder / "stdout.jsonl"))[0]["source"] == AWKWARD
    return running.get("/metrics")[1].decode()


def test_metrics_keep_a_name_as_text(metrics):
    label = 'camera="a\\"b\\\\c\\nd/../e#+%é"'
    values = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#"))
    frames = values[f"saccade_camera_frames_total{{{label}}}"]
    assert int(frames) >= 2
    assert values[f'saccade_camera_latency_seconds_bucket{{{label},le="+Inf"}}'] == frames
    for name in ("drops", "reconnects", "copies"):
        assert f"saccade_camera_{name}_total{{{label}}}" in values
    assert values['saccade_outbox_depth{output="jsonl"}'] == "0"


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(metrics):
    subprocess.run(["promtool", "check", "metrics"], input=metrics.encode(), check=True)


def test_on_a_gpu_models_are_swapped_and_the_gpu_is_measured(service, tmp_path):
    config = cheap_config({"type": "jsonl", "path": "d.jsonl"}, http={"listen": f"127.0.0.1:{free_port()}"})
    config["models"]["shapes"] = model(backend="auto")
    config["cameras"] = {"gate": blank_camera(30), "yard": blank_camera(30)}
    running = service(config)
    if running.status()["models"][0]["backend"] == "cpu":
        pytest.skip("there is no GPU")
    running.more_frames(5)
    for turn in range(10):
        config["models"]["shapes"]["size"] = ("320x320", "160x160")[turn % 2]
        assert running.reload() == ""
        running.more_frames(2)
    page = running.get("/metrics")[1].decode()
    for name in ("clock_hertz", "temperature_celsius", "memory_used_bytes", "memory_size_bytes"):
        assert float(re.search(rf'saccade_gpu_{name}{{gpu="0"}} (.*)', page)[1]) > 0
    stop_and_count_missed(running, tmp_path / "d.jsonl")


class Systemd:
    """The other end of the notify protocol."""

    def __init__(self, folder):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(folder / "notify"))
        self.env = {"NOTIFY_SOCKET": str(folder / "notify"), "WATCHDOG_USEC": "1000000"}

    def hears(self, prefix, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            self.socket.settimeout(left)
            try:
                if (message := self.socket.recv(4096).decode()).startswith(prefix):
                    return message
            except TimeoutError:
                break
        return None


@pytest.fixture
def systemd(tmp_path):
    peer = Systemd(tmp_path)
    with peer.socket:
        yield peer


def test_the_notify_protocol(service, systemd):
    config = cheap_config(cameras={"down": {"uri": f"rtsp://127.0.0.1:{free_port()}/"}})
    running = service(config, env=systemd.env, wait=False)
    assert systemd.hears("READY=1")
    assert systemd.hears("STATUS=0 of 1 cameras streaming")
    assert systemd.hears("WATCHDOG=1") and systemd.hears("WATCHDOG=1")  # with nothing to do
    running.path.write_text("nonsense")
    running.process.send_signal(signal.SIGHUP)
    assert re.fullmatch(r"RELOADING=1\nMONOTONIC_USEC=\d+", systemd.hears("RELOADING"))
    assert "the last reload failed" in systemd.hears("STATUS=")
    assert systemd.hears("READY=1")
    running.process.terminate()
    assert systemd.hears("STOPPING=1")
    assert running.process.wait(PATIENCE) == 0


def test_a_hung_detector_stops_the_watchdog(service, systemd):
    """Freezes the detector's thread alone, as a debugger would, in the middle of a batch."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    libc = ctypes.CDLL(None, use_errno=True)
    config = cheap_config(cameras={"gate": blank_camera(100)}, http={"listen": f"127.0.0.1:{free_port()}"})
    config["models"]["shapes"]["size"] = "480x480"
    running = service(config, env=systemd.env, wait=False)
    assert systemd.hears("READY=1") and systemd.hears("WATCHDOG=1")
    running.more_frames(3)
    tasks = Path(f"/proc/{running.process.pid}/task")
    thread = int(next(task.name for task in tasks.iterdir() if (task / "comm").read_text() == "detector\n"))

    def freeze_if_busy():
        if libc.ptrace(seize, thread, None, None) != 0:
            pytest.skip("ptrace is not allowed here")
        libc.ptrace(interrupt, thread, None, None)
        os.waitpid(thread, any_thread)
        time.sleep(0.8)
        frozen = running.get("/healthz")[0] == 503
        return frozen or libc.ptrace(detach, thread, None, None) != 0

    try:
        eventually(freeze_if_busy)
        while systemd.hears("WATCHDOG=1", timeout=0.01):  # those sent before
            pass
        assert systemd.hears("WATCHDOG=1", timeout=1.5) is None
    finally:
        libc.ptrace(detach, thread, None, None)
    assert systemd.hears("WATCHDOG=1")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_is_valid_and_sandboxed(program, tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/bin/saccade", str(program)))
    verified = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and "saccade" not in verified.stderr, verified.stderr
    rated = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", unit], capture_output=True, text=True
    )
    if "--offline" in rated.stderr:
        pytest.skip("this systemd-analyze cannot rate a unit file")
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", rated.stdout)[1]) <= 3.0
