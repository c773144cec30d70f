"""`serve`, as Frigate's two plug-ins and other clients use it."""

import http.client
import io
import json
import re
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
import zmq
from conftest import ROOT
from PIL import Image
from running import PATIENCE, SAMPLE, Service, free_port, model, still_camera
from test_api import API, resolved

PICTURE = SAMPLE / "picture.jpg"
RGB = np.asarray(Image.open(PICTURE))
HANDSHAKE = json.dumps({"model_request": True, "model_name": "other.onnx"}).encode()
LOADED = {"model_available": True, "model_loaded": True}
TOKEN = "open sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def config_for(folder, labels="dog\nhexagon\nmotorbike\n", **serve):
    """The circle is a dog, the triangle has Darknet's word for a motorcycle, and Frigate knows no hexagon."""
    (folder / "a.names").write_text(labels)
    return {
        "models": {"shapes": model(size="128", batch=2, labels=str(folder / "a.names"))},
        "serve": {"zmq": f"tcp://127.0.0.1:{free_port()}", **serve},
        "http": {"listen": f"127.0.0.1:{free_port()}", "token": TOKEN},
    }


@pytest.fixture(scope="module")
def served(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    with Service(program, folder, config_for(folder)) as running:
        yield running
        running.stop()


@pytest.fixture(scope="module")
def line(saccade, served):
    options = ("--backend", "cpu", "--size", 128, "--labels", served.folder / "a.names")
    found = json.loads(saccade("detect", "--json", "-m", SAMPLE / "sample.yaml", *options, PICTURE).stdout)
    assert len(found["detections"]) == 3
    return found


@pytest.fixture
def connect():
    context = zmq.Context()
    context.setsockopt(zmq.RCVTIMEO, 1000 * PATIENCE)
    context.setsockopt(zmq.LINGER, 0)
    clients = []

    def make(running, kind=zmq.REQ):
        clients.append(context.socket(kind))
        clients[-1].connect(running.config["serve"]["zmq"])
        return clients[-1]

    yield make
    context.destroy()


def ask(client, *parts):
    client.send_multipart(parts)
    [reply] = client.recv_multipart()
    return reply


def request_of(tensor, **changes):
    header = {"shape": tensor.shape, "dtype": tensor.dtype.name, "model_type": "ssd", **changes}
    return json.dumps(header).encode(), tensor.tobytes()


def rows_for(client, tensor=RGB[None]):
    rows = np.frombuffer(ask(client, *request_of(tensor)), np.float32).reshape(20, 6)
    assert not rows[np.count_nonzero(rows[:, 1]) :].any()
    return rows[rows[:, 1] > 0]


def post(running, path, body, **headers):
    connection = http.client.HTTPConnection(running.config["http"]["listen"], timeout=PATIENCE)
    try:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        reply = response.read()
        described = API["paths"][path.partition("?")[0]]["post"]["responses"][str(response.status)]
        schema = resolved(described)["content"]["application/json"]["schema"]
        jsonschema.validate(json.loads(reply), {**schema, "components": API["components"]})
        return response.status, reply
    finally:
        connection.close()


def own(running, body, path="/api/v1/detect"):
    status, reply = post(running, path, body, **BEARER)
    return status, json.loads(reply)


def form_of(quote='"', **fields):
    parts = [
        f"--edge\r\nContent-Disposition: form-data; name={quote}{name}{quote}\r\n\r\n".encode() + value
        for name, value in {"api_key": TOKEN.encode(), **fields}.items()
    ]
    return b"\r\n".join([*parts, b"--edge--\r\n"])


def deepstack(running, form, kind="multipart/form-data; boundary=edge", **headers):
    status, reply = post(running, "/v1/vision/detection", form, **{"Content-Type": kind}, **headers)
    return status, json.loads(reply)


def encoded(image, kind):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def account(status):
    return next(one for one in status["accounts"] if one["name"] == "serve")


def test_the_manuals_example_answers(service, tmp_path):
    page = (ROOT / "docs/serve.md").read_text().replace("8640", str(free_port()))
    (tmp_path / "models").symlink_to(ROOT / "models")
    running = service(yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]))
    command = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]
    reply = json.loads(subprocess.check_output(command, shell=True, cwd=tmp_path, timeout=PATIENCE))
    assert sorted(found["label"] for found in reply["detections"]) == ["circle", "square", "triangle"]
    running.stop()


def test_zmq_gives_frigates_classes_and_boxes_for_each_kind_of_tensor(served, connect, line):
    client = connect(served)
    assert json.loads(ask(client, HANDSHAKE)) == LOADED
    classes = {"dog": 17, "motorbike": 3}
    expected = [
        [classes[found["label"]], found["score"], y1 / 360, x1 / 640, y2 / 360, x2 / 640]
        for found in line["detections"]
        for x1, y1, x2, y2 in [found["box"]]
        if found["label"] in classes
    ]
    for order in [(0, 1, 2, 3), (0, 3, 1, 2), (1, 2, 0, 3), (1, 2, 3, 0)]:
        tensor = RGB[None].transpose(order)
        for typed in (tensor, tensor.astype(np.float32), tensor.astype(np.float32) / 255):
            np.testing.assert_allclose(rows_for(client, typed), expected, atol=1e-4)
    assert "lacks: hexagon" in served.log()


def test_a_model_that_a_client_sends_is_neither_kept_nor_loaded(served, connect):
    client, files = connect(served), sorted(served.folder.rglob("*"))
    header = json.dumps({"model_data": True, "model_name": "sent.weights"}).encode()
    reply = ask(client, header, (SAMPLE / "sample-xnor.weights").read_bytes())
    assert json.loads(reply) == {"model_saved": False, "model_loaded": False}
    assert not [path for path in served.folder.rglob("*") if path not in files and "sent" in path.name]
    assert len(rows_for(client)) == 2


def test_malformed_zmq_requests_get_their_cause(served, connect):
    client, small = connect(served), np.zeros((1, 8, 8, 3), np.uint8)
    header, tensor = request_of(small)
    for words, parts in [
        ("JSON object", [b""]),
        ("JSON object", [b"\xff{", tensor]),
        ("JSON object", [b"[" * 100_000, tensor]),
        ("two parts", [header]),
        ("two parts", [header, *[tensor] * 30]),
        ("191 bytes", [header, tensor[:-1]]),
        ("dtype", request_of(small, dtype="int8")),
        ("dtype", request_of(small, dtype=None)),
        ("shape", request_of(small, shape=[2, 4, 8, 3])),
        ("shape", request_of(small, shape=[1, -8, -8, 3])),
        ("shape", request_of(small, shape=[1, 2**32 + 8, 8, 3])),
        ("shape", request_of(small, shape="square")),
        ("from 0 to 1", request_of(np.full(small.shape, np.nan, np.float32))),
    ]:
        assert words in json.loads(ask(client, *parts))["error"], parts[0][:80]
    assert len(rows_for(client)) == 2


def test_clients_that_vanish_or_speak_no_zmq_hold_up_nobody(served, connect):
    before = account(served.status())["accepted"]
    for count in range(1, 6):  # As Frigate does after each timeout.
        gone = connect(served)
        gone.send_multipart(request_of(RGB[None]))
        served.until(lambda status, count=count: account(status)["accepted"] == before + count, interval=0)
        gone.close()
    for key, start in (
        (served.config["serve"]["zmq"], b"GET /"),
        (served.config["http"]["listen"], b"POST /"),
    ):
        with socket.create_connection(("127.0.0.1", int(key.rpartition(":")[2]))) as stranger:
            stranger.sendall(start + b"v1/vision/detection HTTP/1.1\r\nContent-Length: 99\r\n\r\nhalf")
    assert len(rows_for(connect(served))) == 2
    served.until(lambda status: account(status)["waiting"] == 0)


def test_a_flood_is_answered_or_refused_and_counted(served, connect):
    client, before = connect(served, zmq.DEALER), account(served.status())
    for _ in range(60):
        client.send_multipart([b"", *request_of(np.zeros((1, 8, 8, 3), np.uint8))])
    after = account(served.until(lambda status: account(status)["accepted"] == before["accepted"] + 60))
    assert after["waiting"] <= 33
    served.until(lambda status: account(status)["waiting"] == 0)
    assert len(rows_for(connect(served))) == 2


def test_our_route_gives_detects_line_to_many_at_once(served, line):
    bodies = [PICTURE.read_bytes(), encoded(Image.fromarray(RGB), "PNG")] * 4
    with ThreadPoolExecutor(len(bodies)) as pool:
        for reply in pool.map(lambda body: own(served, body), bodies):
            assert reply == (200, {**line, "source": "request"})


@pytest.mark.parametrize("quote", ['"', ""])
def test_deepstacks_route_puts_what_frigate_knows_first(served, line, quote):
    status, reply = deepstack(served, form_of(quote, image=PICTURE.read_bytes()))
    expected = sorted(line["detections"], key=lambda found: found["label"] == "hexagon")
    assert (status, reply["success"]) == (200, True)
    for given, found in zip(reply["predictions"], expected, strict=True):
        assert given["label"] == found["label"].replace("motorbike", "motorcycle")
        assert given["confidence"] == found["score"]
        box = [given[key] for key in ("x_min", "y_min", "x_max", "y_max")]
        assert box == pytest.approx(found["box"], abs=0.51)
    assert deepstack(served, form_of(image=PICTURE.read_bytes(), min_confidence=b"1"))[1]["predictions"] == []


def test_bad_http_requests_are_refused_with_their_cause(served):
    picture = PICTURE.read_bytes()
    assert post(served, "/api/v1/detect", picture)[0] == 401
    assert post(served, "/v1/vision/detection", b"", **{"Content-Length": str(9 << 20)})[0] == 413
    for wanted, words, (status, reply) in [
        (400, "the body", own(served, b"")),
        (400, "the body", own(served, picture[:1000])),
        (400, "past the limit", own(served, encoded(Image.new("1", (8000, 8000)), "PNG"))),
        (400, "parameter 'score'", own(served, picture, "/api/v1/detect?score=1")),
        (401, "token", deepstack(served, form_of(api_key=b"", image=picture))),
        (401, "token", deepstack(served, picture, "image/jpeg")),
        (400, "multipart", deepstack(served, picture, "image/jpeg", **BEARER)),
        (400, "cut short", deepstack(served, form_of(image=picture)[:-20], **BEARER)),
        (400, "no part named image", deepstack(served, form_of(file=picture))),
        (400, "min_confidence", deepstack(served, form_of(image=picture, min_confidence=b"40"))),
    ]:
        assert status == wanted and words in reply["error"], reply


def test_frigate_gets_no_more_than_twenty(service, connect, tmp_path):
    config = config_for(tmp_path, "dog\ncat\nbird\n")
    config["models"]["shapes"]["size"] = "384"
    running, crowd = service(config), np.tile(RGB, (3, 3, 1))
    picture = encoded(Image.fromarray(crowd), "JPEG")
    assert len(own(running, picture)[1]["detections"]) > 20
    assert len(deepstack(running, form_of(image=picture))[1]["predictions"]) == 20
    scores = rows_for(connect(running), crowd[None])[:, 1].tolist()
    assert len(scores) == 20 and scores == sorted(scores, reverse=True)


def test_a_reload_changes_it_beside_a_camera_and_a_bad_one_changes_nothing(service, connect, tmp_path):
    config = {**config_for(tmp_path), "cameras": {"gate": still_camera(5)}}
    running = service(config)
    client = connect(running)
    first = rows_for(client)
    running.more_frames(1)

    (tmp_path / "map.txt").write_text("0  motorcycle\n1  hexagon\n2  dog\n")
    config["serve"].update(labelmap="map.txt", channels="bgr")
    assert running.reload() == ""
    rows = rows_for(client, RGB[None, ..., ::-1])
    assert sorted(rows[:, 0]) == [0, 1, 2] and np.array_equal(rows[rows[:, 0] != 1, 1:], first[:, 1:])

    with tempfile.TemporaryDirectory() as short:  # A socket's path must be.
        path = Path(short, "detector")
        path.write_text("the user's own")
        config["serve"]["zmq"] = f"ipc://{path}"
        assert "is not a socket" in running.reload() and path.read_text() == "the user's own"
        path.unlink()
        assert running.reload() == ""
        assert len(rows_for(connect(running))) == 3

        del config["serve"]
        assert running.reload() == ""
    assert own(running, PICTURE.read_bytes())[0] == 404
    running.stop()


def test_it_goes_on_serving_when_its_files_have_ended(service, connect, tmp_path):
    running = service({**config_for(tmp_path), "cameras": {"gate": {"uri": str(PICTURE)}}})
    running.until(lambda status: status["cameras"][0]["state"] == "ended")
    assert running.reload() == ""
    assert len(rows_for(connect(running))) == 2
    running.stop()


@pytest.mark.parametrize(
    ("serve", "words"),
    [
        ({"zmq": "tcp://*:5555"}, "needs 'zmq_open_to_network: true'"),
        ({"zmq": "tcp://[::]:5555", "zmq_open_to_network": False}, "needs 'zmq_open_to_network: true'"),
        ({"zmq": "tcp://eth0:5555"}, "expected ipc:///PATH or tcp://ADDRESS:PORT"),
        ({"zmq": "ipc://detector"}, "expected ipc:///PATH"),
        ({"model": "shape"}, "did you mean 'shapes'"),
        ({"labelmap": "absent.txt"}, "absent.txt"),
        ({"labelmap": str(SAMPLE / "sample.names")}, "none of the model's labels"),
        ({"zmq": "tcp://*:5555", "zmq_open_to_network": True}, None),
    ],
)
def test_check_finds_its_mistakes(saccade, tmp_path, serve, words):
    """`check` listens on nothing."""
    (tmp_path / "site.yaml").write_text(json.dumps(config_for(tmp_path, **serve)))
    result = saccade("check", tmp_path / "site.yaml", status=2 if words else 0)
    assert words is None or words in result.stderr


def test_frigate_gets_the_dog_the_bicycle_and_the_truck(service, connect, data, tmp_path):
    config = config_for(tmp_path)
    config["models"] = {"street": {"path": str(data / "models/onnx/yolov8n.onnx"), "score": 0.4}}
    running = service(config)
    square = Image.new("RGB", (768, 768), (114, 114, 114))
    square.paste(Image.open(data / "dog.jpg"))
    crop = square.resize((640, 640), Image.Resampling.BILINEAR)
    rows = {int(row[0]): 768 * row[2:] for row in rows_for(connect(running), np.asarray(crop)[None])}
    for index, box in {17: [220, 131, 540, 309], 1: [133, 125, 425, 568], 7: [75, 467, 172, 692]}.items():
        assert rows[index] == pytest.approx(box, abs=15)
    predictions = deepstack(running, form_of(image=encoded(crop, "JPEG")))[1]["predictions"]
    assert {"dog", "bicycle", "truck"} <= {given["label"] for given in predictions}
