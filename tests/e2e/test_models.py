"""saccade models and scripts/demo, with a server on loopback in the publisher's place."""

import http.server
import os
import subprocess
import threading
from pathlib import Path

import cv2
import pytest

DEMO = Path(__file__).resolve().parents[2] / "scripts" / "demo"
WEIGHTS = "yolo-fastest-1.1-xl.weights"


@pytest.fixture
def mirror(tmp_path):
    """Serves `mirror.files` behind a redirect. `mirror.env` makes saccade use it, and a folder of its own."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            folder, name = self.path.rsplit("/", 1)
            body = server.files.get(name)
            self.send_response(404 if body is None else 200 if folder else 302)
            self.send_header("Location", f"/moved/{name}")
            self.end_headers()
            if folder:
                server.sent.append(name)
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.sent, server.folder = {}, [], tmp_path / "models"
        server.env = os.environ | {
            "SACCADE_MODELS_MIRROR": f"http://127.0.0.1:{server.server_port}",
            "SACCADE_MODELS": str(server.folder),
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def stocked(mirror, data):
    mirror.files = {
        path.name: path.read_bytes() for path in [*(data / "models/darknet").iterdir(), data / "dog.jpg"]
    }
    return mirror


@pytest.mark.parametrize("name", ["yolo-fastest", "yolo-fastest-xl"])
def test_a_pulled_model_is_used_by_name(saccade, stocked, name):
    card = Path(saccade("models", "pull", name, env=stocked.env).stdout.strip())
    rows = [line.split() for line in saccade("models", "list", env=stocked.env).stdout.splitlines()]
    assert [row[3] for row in rows if row[0] == name] == ["yes"]
    assert (
        '"car"'
        in saccade("detect", "--model", name, "--json", card.with_name("dog.jpg"), env=stocked.env).stdout
    )


def test_a_second_pull_fetches_only_what_is_damaged(saccade, stocked):
    card = Path(saccade("models", "pull", "yolo-fastest-xl", env=stocked.env).stdout.strip())
    card.with_name(WEIGHTS).write_bytes(b"damaged")
    stocked.sent.clear()
    saccade("models", "pull", "yolo-fastest-xl", env=stocked.env)
    assert stocked.sent == [WEIGHTS]
    assert card.with_name(WEIGHTS).read_bytes() == stocked.files[WEIGHTS]


@pytest.mark.parametrize(
    "spoil", [lambda b: b[:-1], lambda b: b + b"x", lambda b: b[:-1] + bytes([b[-1] ^ 1])]
)
def test_wrong_bytes_leave_no_model(saccade, stocked, spoil):
    stocked.files[WEIGHTS] = spoil(stocked.files[WEIGHTS])
    result = saccade("models", "pull", "yolo-fastest-xl", env=stocked.env, status=1)
    assert f"{WEIGHTS} is not the publisher's file" in result.stderr
    assert [path.suffix for path in (stocked.folder / "yolo-fastest-xl").iterdir()] == [".cfg"]


def test_failures_say_what_to_do(saccade, mirror):
    assert "404" in saccade("models", "pull", "yolo-fastest", env=mirror.env, status=1).stderr
    assert "yolo-fastest-xl" in saccade("models", "pull", "yolo", env=mirror.env, status=2).stderr
    assert not mirror.folder.exists()


@pytest.fixture
def demo(program, mirror, tmp_path):
    """Runs the script with the program that is already built. It draws into `tmp_path`."""
    (tmp_path / "saccade").symlink_to(program.resolve())

    def run(*arguments):
        env = mirror.env | {"SACCADE_PROGRAM": str(tmp_path / "saccade")}
        return subprocess.run(
            [DEMO, *arguments], env=env, cwd=tmp_path, capture_output=True, text=True, check=False
        )

    return run


def test_the_demo_finds_the_dog(demo, stocked, data, tmp_path):
    """The test data's YOLOX is another export than the publisher's, so the demo takes its second choice."""
    stocked.files["yolox_nano.onnx"] = (data / "models/onnx/yolox_nano.onnx").read_bytes()
    result = demo()
    assert result.returncode == 0, result.stderr
    assert stocked.sent[0] == "yolox_nano.onnx" and "yolox_nano.onnx is not the publisher's" in result.stderr
    assert "bicycle" in result.stdout
    assert "saccade detect --model yolo-fastest-xl" in result.stdout.splitlines()[-1]
    assert cv2.imread(str(tmp_path / "demo.jpg")).shape == (576, 768, 3)


def test_the_demo_falls_back_to_the_sample(demo, tmp_path):
    result = demo()
    assert result.returncode == 0, result.stderr
    for words in ("The download failed", "knows only generated", "triangle", "ONNX"):
        assert words in result.stdout
    assert cv2.VideoCapture(str(tmp_path / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 50


@pytest.mark.parametrize("name", ["p.webp", "p.BMP"])
def test_the_demo_draws_a_picture_for_a_picture(demo, sample, tmp_path, name):
    picture = cv2.imread(str(sample.with_name("picture.jpg")))
    cv2.imwrite(str(tmp_path / name), picture)
    result = demo(name)
    assert result.returncode == 0, result.stderr
    assert cv2.imread(str(tmp_path / "demo.jpg")).shape == picture.shape


def test_the_demo_refuses_a_missing_video(demo):
    result = demo("absent.mp4")
    assert result.returncode == 2 and "absent.mp4" in result.stderr
