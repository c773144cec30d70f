"""Live cameras, against real servers on loopback."""

import json
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

import cameras
import cv2
import pytest
import scenes
from cameras import HttpCamera, PacedCamera, RtspCamera
from faults import alarms
from running import SAMPLE, blank_camera, eventually, free_port, model, read_lines

SECRET = "s3cr@t#pw"
SOUND = "audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0"


@pytest.fixture
def rtsp(program):
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(RtspCamera(program, *arguments))


@pytest.fixture
def detect(saccade, sample):
    return lambda *arguments, **options: saccade(
        "detect", "-m", sample, "--threads", 1, "--json", *arguments, **options
    )


def config(**named):
    return {"models": {"shapes": model(size="32x32")}, "cameras": named}


def lines_of(running, camera):
    return [line for line in read_lines(running.folder / "stdout.jsonl") if line["source"] == camera]


def test_rtsp_in_each_codec_and_transport(rtsp, service):
    guarded = rtsp(f"{SOUND} {cameras.video(index=1)}", ("viewer", SECRET)).start()
    hevc, mjpeg = rtsp(cameras.video(cameras.H265)).start(), rtsp(cameras.video(cameras.MJPEG)).start()
    running = service(
        config(
            sound={"uri": guarded.uri, "username": "viewer", "password": SECRET},
            udp={"uri": guarded.uri.replace("//", f"//viewer:{SECRET}@"), "transport": "udp"},
            hevc={"uri": hevc.uri, "rotate": 90},
            mjpeg={"uri": mjpeg.uri},
            wrong={"uri": guarded.uri.replace("//", f"//viewer:not-{SECRET}@")},
        )
    )
    for name in ("sound", "udp", "hevc", "mjpeg"):
        running.more_frames(3, name)
    running.until(lambda _: "Unauthorized" in running.camera("wrong")["error"])
    status = json.dumps(running.status())
    running.stop()
    sizes = {
        name: [lines_of(running, name)[0][side] for side in ("width", "height")] for name in ("udp", "hevc")
    }
    assert sizes == {"udp": [96, 64], "hevc": [64, 96]}
    assert "s3cr" not in running.log() + status + (running.folder / "stdout.jsonl").read_text()


def test_a_camera_that_is_down_restarts_or_changes_size_is_taken_up_again(rtsp, service):
    camera = rtsp()
    running = service(config(gate={"uri": camera.uri}, other=blank_camera()))
    running.until(lambda _: running.camera()["state"] == "reconnecting")
    camera.start()
    running.more_frames(3)
    camera.stop()
    camera.pipeline = cameras.video(width=128, height=96)
    camera.start()
    running.until(lambda _: running.camera()["width"] == 128)
    running.more_frames(3)
    assert running.camera("other")["reconnects"] == 0
    running.stop()
    frames, times = ([line[field] for line in lines_of(running, "gate")] for field in ("frame", "pts_ms"))
    assert frames == sorted(set(frames)) and times == sorted(times) and times[-1] > times[0]
    assert running.log().count("; reconnecting") >= 2


def test_b_frames_over_rtsp_get_even_times(rtsp, service):
    camera = rtsp(cameras.video(cameras.B_FRAMES)).start()
    running = service(config(**{name: {"uri": camera.uri, "transport": name} for name in ("tcp", "udp")}))

    def has_settled(name):
        lines = lines_of(running, name)[-12:]
        offsets = [line["pts_ms"] - 100 * line["frame"] for line in lines]
        return len(lines) == 12 and max(offsets) - min(offsets) < 10

    for name in ("tcp", "udp"):
        eventually(lambda name=name: has_settled(name))


def test_http_mjpeg_survives_corrupt_data_and_a_new_size(service):
    picture, shapes = scenes.picture(1, 320, 180)
    with HttpCamera(cameras.jpeg(picture), f"viewer:{SECRET}") as camera:
        gate = {"uri": camera.uri, "username": "viewer", "password": SECRET, "fps": 5}
        running = service({"models": {"shapes": model()}, "cameras": {"gate": gate}})
        found = eventually(lambda: lines_of(running, "gate"))[0]["detections"]
        assert {one["label"] for one in found} == {shape.label for shape in shapes}
        camera.picture = cameras.jpeg(picture[:120, :200])
        running.until(lambda _: running.camera()["width"] == 200)
        assert "the resolution changed from 320x180 to 200x120; reconnecting" in running.log()
        good, before = camera.picture, running.camera()["reconnects"]
        camera.picture = good[:20] + bytes(range(255)) * 12
        running.until(lambda _: running.camera()["reconnects"] > before)
        camera.picture = good
        running.more_frames(2)


def test_time_running_backwards_is_a_reconnect(service):
    caps = "video/x-raw,format=I420,width=32,height=32,framerate=10/1"
    source = f"videotestsrc num-buffers=1 timestamp-offset=3000000000 ! {caps} ! join."
    rest = f"videotestsrc is-live=true ! {caps} ! join. funnel name=join"
    running = service(config(gate={"gstreamer": f"{source} {rest}"}))
    running.until(lambda _: running.camera()["reconnects"] > 0)
    running.stop()
    assert "time ran backwards" in running.log()
    times = [line["pts_ms"] for line in lines_of(running, "gate")]
    assert times == sorted(times)


def test_files_whose_demuxer_fails_at_once_never_hang(service, tmp_path):
    """It is a race, so there are many."""
    (tmp_path / "bad.mp4").write_bytes((SAMPLE / "clip.mp4").read_bytes()[:40])
    running = service(config(**{f"c{i}": {"uri": "bad.mp4"} for i in range(30)}), wait=False)
    assert running.process.wait(30) == 2


def test_descriptors_may_pass_a_shells_limit(rtsp, service, broker):
    """As with 200 cameras: a thousand are taken already, and the rest have numbers too high for select()."""
    crowd = 'ulimit -Sn 1040 && for i in {10..1023}; do eval "exec $i</dev/null"; done && exec "$@"'
    broker.start()
    server = rtsp().start()
    site = config(**{name: {"uri": server.uri} for name in ("gate", "yard")})
    site["outputs"] = [{"type": "mqtt", "url": broker.url, "send": "frames"}]
    site["http"] = {"listen": f"127.0.0.1:{free_port()}"}
    running = service(site, wrapper=["bash", "-c", crowd, "bash"])
    eventually(lambda: {message["source"] for message in broker.numbered()} == {"gate", "yard"})
    assert running.get("/metrics")[0] == 200 and running.footprint()[1] > 1040


def test_a_url_may_be_a_file(detect, tmp_path):
    scenes.write_video(
        tmp_path / "a.mp4", [[]] * 30, 96, 64, 100, "x264enc threads=1 ! mp4mux faststart=true"
    )
    files = {"a.mp4": (tmp_path / "a.mp4").read_bytes(), "a.jpg": (SAMPLE / "picture.jpg").read_bytes()}
    with HttpCamera(None, files=files) as server:
        assert len(detect(f"http://{server.address}/a.mp4", "--size", "64x64").stdout.splitlines()) == 30
        assert len(json.loads(detect(f"http://{server.address}/a.jpg").stdout)["detections"]) == 3
        assert "404" in detect(f"http://{server.address}/b.mp4", status=1).stderr
    assert "connect" in detect(f"http://127.0.0.1:{free_port()}/a.mp4", status=1).stderr.splitlines()[-1]


def test_detect_stops_at_frames_and_fails_when_nothing_answers(rtsp, detect):
    camera = rtsp(None, ("viewer", SECRET))
    uri, shown = (camera.uri.replace("//", f"//viewer:{password}@") for password in (SECRET, "***"))
    refused = detect(uri, status=1)
    assert f"error: {shown}: " in refused.stderr
    camera.start()
    result = detect(uri, "--frames", 4)
    assert [json.loads(line)["source"] for line in result.stdout.splitlines()] == [shown] * 4
    assert "s3cr" not in refused.stderr + result.stderr


def test_a_password_with_a_space_is_hidden_too(detect):
    assert "s3cr" not in detect(f"rtsp://viewer:my s3cret@127.0.0.1:{free_port()}/live", status=1).stderr


def test_a_camera_may_be_drawn_into_the_current_folder(detect, tmp_path):
    result = detect(f"rtsp://127.0.0.1:{free_port()}", "--draw", ".", status=1, cwd=tmp_path)
    assert "would replace" not in result.stderr


def test_ctrl_c_completes_the_drawn_video(rtsp, program, sample, tmp_path):
    command = [program, "detect", "-m", sample, "--json", "--draw", tmp_path / "live.mp4", rtsp().start().uri]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    assert process.returncode == 0
    assert cv2.VideoCapture(str(tmp_path / "live.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == len(lines)


def test_cameras_that_are_down_or_mute_fail_alone(rtsp, service, tmp_path):
    servers = {"sound": rtsp().start(), "late": rtsp(), "tcp": rtsp().start()}
    named = {name: {"uri": server.uri} for name, server in servers.items()}
    named["udp"] = named["tcp"] | {"transport": "udp"}
    picture = (SAMPLE / "picture.jpg").read_bytes()
    with PacedCamera(picture, "paced", tmp_path / "stdout.jsonl") as paced:
        running = service(config(paced={"uri": paced.uri}, **named))

        def the_others_go_on():
            for name in ("paced", "sound"):
                running.more_frames(3, name)
                assert running.camera(name)["reconnects"] == 0

        for name in ("tcp", "udp"):
            running.more_frames(2, name)
        servers["tcp"].mute()
        while any(running.camera(name)["state"] != "reconnecting" for name in ("tcp", "udp", "late")):
            the_others_go_on()
            assert paced.sent < 1000
        servers["late"].start()
        the_others_go_on()
        servers["tcp"].unmute()
        for name in ("late", "tcp", "udp"):
            running.more_frames(2, name)
        the_others_go_on()
        servers["tcp"].mute()
        sent = paced.sent
        running.stop()
    assert paced.frames()[: sent - 1] == list(range(sent - 1))


def test_overload_is_an_alarm_and_every_frame_is_accounted_for(service):
    """At any speed of the machine. `sources_test` has the ages and the rates, on a clock of its own."""
    named = {name: blank_camera(100, priority=name) for name in ("low", "normal", "high")}
    running = service({"models": {"shapes": model(size="640x640")}, "cameras": named})
    status = running.until(
        lambda status: "overloaded" in alarms(status) and all(each["frames"] for each in status["cameras"]),
        interval=0.2,
    )
    assert not status["healthy"]
    running.stop()
    for camera in status["cameras"]:
        frames = [line["frame"] for line in lines_of(running, camera["name"])]
        assert frames == sorted(set(frames))
        assert frames[camera["frames"] - 1] < camera["frames"] + camera["drops"]
    low = next(camera for camera in status["cameras"] if camera["name"] == "low")
    assert low["drops"] > low["frames"]


def seconds_until_frames(running, name):
    start = time.monotonic()
    running.more_frames(1, name)
    return time.monotonic() - start


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_four_cameras_fail_alone(rtsp, service, transport):
    servers = {"a": rtsp().start(), "b": rtsp().start(), "late": rtsp(), "mute": rtsp().start()}
    running = service(
        config(**{name: {"uri": one.uri, "transport": transport} for name, one in servers.items()})
    )
    for name in ("a", "b", "mute"):
        running.more_frames(5, name)
    start, before = time.monotonic(), {name: running.camera(name)["frames"] for name in "ab"}
    servers["mute"].mute()
    time.sleep(17)  # Long enough for both to be at their longest back-off.
    assert running.camera("mute")["state"] == running.camera("late")["state"] == "reconnecting"
    servers["late"].start()
    late = seconds_until_frames(running, "late")
    servers["mute"].unmute()
    mute = seconds_until_frames(running, "mute")
    expected = 10 * (time.monotonic() - start)
    kept = [(running.camera(name)["frames"] - before[name]) / expected for name in "ab"]
    servers["a"].mute()
    start = time.monotonic()
    running.stop()
    print(f"resumed in {late:.1f} and {mute:.1f} s; kept {kept}; stopped in {time.monotonic() - start:.1f} s")
    assert late < 10 and mute < 10 and min(kept) >= 0.95


@pytest.mark.slow
def test_a_handshake_may_take_longer_than_a_silence(rtsp, detect):
    camera = rtsp().start()

    def carry(source, sink, delay):
        with suppress(OSError):
            while data := source.recv(65536):
                time.sleep(delay)
                sink.sendall(data)

    def relay(listener):
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", camera.port)) as far:
            threading.Thread(target=carry, args=(far, near, 0), daemon=True).start()
            carry(near, far, 2)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        result = detect(f"rtsp://127.0.0.1:{listener.getsockname()[1]}/live", "--frames", 1)
    assert len(result.stdout.splitlines()) == 1


@pytest.mark.slow
def test_reconnects_leave_memory_threads_and_descriptors_flat(rtsp, service):
    """Each stream ends after three frames. Footprints are taken with the server down, when all are idle."""
    server = rtsp(cameras.video(source="num-buffers=3", fps=30))
    running = service(config(**{f"c{i}": {"uri": server.uri} for i in range(8)}))

    def footprint_after(connections):
        server.start()
        wanted = 3 * connections
        running.until(lambda status: sum(camera["frames"] for camera in status["cameras"]) >= wanted, 400)
        server.stop()
        time.sleep(7)  # a camera that had just begun to play holds its session through 5 s of silence
        return running.least_footprint(2)

    before, after = footprint_after(150), footprint_after(360)
    print(f"megabytes, descriptors and threads: {before} and then {after}")
    assert after[0] < before[0] + 3 and after[1] <= before[1] and after[2] <= before[2] + 2


@pytest.mark.slow
def test_cost_grows_in_step_with_the_cameras(rtsp, service, tmp_path):
    """Each camera sends two frames a second."""
    server, footprints = rtsp(cameras.video(fps=2)).start(), []
    for count in (8, 80):
        running = service(
            config(**{f"c{i}": {"uri": server.uri} for i in range(count)}), tmp_path / str(count)
        )
        running.until(lambda status: all(camera["frames"] > 4 for camera in status["cameras"]), interval=1)
        frames, seconds = running.status()["models"][0]["frames"], running.processor_seconds()
        time.sleep(10)
        seconds = running.processor_seconds() - seconds
        frames = running.status()["models"][0]["frames"] - frames
        footprints.append(running.footprint())
        print(f"{count} cameras: {frames / 10:.0f} frames/s at {1000 * seconds / frames:.2f} ms of CPU each")
        running.stop()
    print(f"megabytes, descriptors and threads: {footprints}")
    assert all(many <= 10 * few for few, many in zip(*footprints, strict=True))


@pytest.mark.slow
def test_cost_grows_in_step_with_the_frames(service, tmp_path):
    """The sample's clip, over and over in one file, with its objects tracked."""
    copy = f"filesrc location={SAMPLE / 'clip.mp4'} ! qtdemux ! h264parse config-interval=-1"
    copy += " ! video/x-h264,stream-format=byte-stream ! fdsink"
    once, peaks = subprocess.check_output(["gst-launch-1.0", "-q", *copy.split()]), []
    for frames in (500, 5000):
        (tmp_path / "long.h264").write_bytes(once * (frames // 50))
        site = {"models": {"shapes": model()}, "cameras": {"gate": {"uri": str(tmp_path / "long.h264")}}}
        running = service(site, tmp_path / str(frames), wait=False)
        proc, peak = Path(f"/proc/{running.process.pid}"), 0
        while found := re.search(r"VmHWM:\s*(\d+)", (proc / "status").read_text()):  # until it has exited
            peak = int(found[1]) * 1024 / 1e6
            time.sleep(0.05)
        print(f"{frames} frames: {running.processor_seconds():.1f} s of CPU, and at most {peak:.0f} MB")
        assert running.process.wait() == 0 and len(lines_of(running, "gate")) == frames
        peaks.append(peak)
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.slow
def test_at_twice_the_load_results_stay_fresh_and_high_priority_keeps_its_rate(service, tmp_path):
    models = {"shapes": model(size="512x512")}
    flooded = service({"models": models, "cameras": {"flood": blank_camera(1000)}}, tmp_path / "flooded")
    flooded.more_frames(50, "flood")
    start, before = time.monotonic(), flooded.camera("flood")["frames"]
    time.sleep(5)
    most = (flooded.camera("flood")["frames"] - before) / (time.monotonic() - start)
    flooded.stop()

    fps = max(2, round(most / 4))  # Eight cameras ask for twice the rate.
    named = {f"c{i}": blank_camera(fps, priority="low" if i == 0 else "normal") for i in range(7)}
    named["vip"] = blank_camera(fps, priority="high")
    running = service({"models": models, "cameras": named})
    running.more_frames(5, "vip")
    start, before, ages = time.monotonic(), running.camera("vip")["frames"], []
    with (running.folder / "stdout.jsonl").open() as output:
        output.readlines()
        while time.monotonic() < start + 10:
            time.sleep(0.01)
            lines = [line for line in output.readlines() if line[0] == "{" and line[-1] == "\n"]
            ages += [
                time.time() - datetime.fromisoformat(json.loads(line)["time"]).timestamp() for line in lines
            ]
    rate = (running.camera("vip")["frames"] - before) / (time.monotonic() - start)
    status = running.status()["cameras"]
    frames, drops = (sum(camera[key] for camera in status) for key in ("frames", "drops"))
    print(f"oldest {max(ages):.3f} s; high priority {rate:.1f} of {fps}; {frames} frames, {drops} drops")
    assert max(ages) < 0.5 and rate >= 0.95 * fps and drops > 0.6 * frames
    assert all(camera["frames"] > 0 for camera in status)
