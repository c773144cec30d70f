"""What the fuzzers start from: small files that the end-to-end tests write, and the project's own."""

import hashlib
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("SACCADE_PROGRAM", ROOT / "build" / "saccade")
TESTS = """
caffe cards csv darknet eval onnx_files onnx_heads onnx_operators picture_formats qdq saved_files
""".split()
LEFT_OUT = "not architecture and not pycocotools and not every_description and not slow"
LARGEST = 24 << 10
PARSERS = {
    "caffe": [".prototxt"],
    "card": [".yaml"],
    "coco": [".json"],
    "darknet": [".cfg"],
    "image": [".bmp", ".jpg", ".png", ".webp"],
    "labels": [".names", ".data", ".yml"],
    "npy": [".npy"],
    "onnx": [".onnx"],
    "voc": [".xml"],
    "yolo": [".txt"],
}
WEIGHTS = {".cfg": ".weights", ".prototxt": ".caffemodel"}
WRITTEN = {
    "changes": [
        b'PUT /api/v1/cameras/shop\n{"uri": "rtsp://me:pw@shop.example/a?token=1",\n'
        b'"username": "a$b", "password": "c", "tiles": "2x2",\n'
        b'"record_uri": "http://shop.example/b", "fps": 5, "masks": [[[0, 0], [1, 0], [0.5, 1]]],\n'
        b'"lines": {"door": {"from": [0.5, 0], "to": [0.5, 1], "names": {"left": "in", "right": "out"}}},\n'
        b'"then": {"t": {"model": "m"}}, "filters": {"a": {}}, "tracker": {"lost_after": "2s"}}'
        b"\0GET /api/v1/cameras/shop\0GET /api/v1/changes\0DELETE /api/v1/changes?camera=shop",
        b'PUT /api/v1/cameras/gate\n{"uri": "rtsp://gate.example/a", "password": "***",\n'
        b'"zones": {"z": null, "y": {"polygon": [[0, 0], [1, 0], [1, 1]], "classes": ["a"]}}}'
        b"\0GET /api/v1/changes",
        b'PUT /api/v1/cameras/yard\n{"uri": "rtsp://me:***@yard.example/a", "roi": [0, 0, 1, 0.5]}',
        b'PUT /api/v1/cameras/test\n{"fps": 2}\0PUT /api/v1/cameras/usb\n{"uri": "v4l2:///dev/video0"}',
        b'DELETE /api/v1/cameras/gate\0PUT /api/v1/cameras/gate\n{"uri": "csi://0"}\0DELETE /api/v1/changes',
        b'{"version": 1, "cameras": {"gate": {"change": "changed", "keys": \n'
        b'{"fps": 2, "zones": {"z": null}}},\n'
        b'"yard": {"change": "removed", "keys": {}}, "a": {"change": "added", "keys": {"uri": "csi://0"}}}}',
    ],
    "coco": [
        b'{"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "circle"}],\n'
        b'"annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 3, 2], "area": 6,\n'
        b'"keypoints": [1, 2, 2, 0, 0, 0], "segmentation": %s}]}' % mask + b" " * blanks
        for mask in (b"[[1, 1, 4, 1, 4.5, 3]]", b'{"counts": [5, 7, 12]}', b'{"counts": "57<"}')
        for blanks in (0, 1)
    ],
    "container": [
        b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\1mdat\0\0\0\0\0\0\0\x14data",
        b"\x1a\x45\xdf\xa3\x82ab\x18\x53\x80\x67\x40\4data",
        b"RIFF\x08\0\0\0AVI LIST",
    ],
    "digest": [
        b'Digest realm="a", nonce="b"',
        b'Basic realm=a\nDigest realm="a\\"", nonce=b, qop="auth-int, auth", algorithm=SHA-256, opaque=c',
        b"Digest nonce=b, algorithm=MD5-sess\0Digest nonce=c, qop=auth, stale=TRUE\0Digest algorithm=SHA-1",
    ],
    "form": [
        b'multipart/form-data; boundary="a;b"\0--a;b\r\nContent-Disposition: form-data; name=api_key\r\n\r\n'
        b'\r\n--a;b\r\ncontent-disposition: form-data; filename="x"; name="image"\r\n\r\nJPEG\r\n--a;b--\r\n'
    ],
    "frigate": [
        b'{"model_request": true, "model_name": "a"}',
        b'{"shape": [1, 2, 2, 3], "dtype": "uint8", "model_type": "ssd"}\0' + bytes(range(12)),
        b'{"shape": [1, 3, 2, 2], "dtype": "float32"}\0' + b"\0\0\0\x3f" * 12,
    ],
    "history": [
        b"GET /api/v1/events?camera=gate&type=enter,cross&label=a&name=a&limit=2&cursor=1800100000000_5",
        b"GET /api/v1/events?from=2027-01-15T09:00:00.25%2B01:00&to=2027-02-01 00:00:60Z&format=csv",
        b"GET /api/v1/counts?by=day&from=2027-01-15T09:00:00-05:30&format=csv",
        b"GET /api/v1/counts?by=hour&camera=%3Dyard&format=json",
        b"GET /page/choices",
    ],
    "http": [
        f"{line} HTTP/1.1\r\n{first}\r\n{second}\r\n\r\n".encode()
        for line, first, second in [
            ("GET /page?camera=a%20b&seen=1", "Host: localhost:8640", "Authorization: Bearer open; sesame"),
            ("GET /clip", "Cookie: a=b; saccade_token=open%3B%20sesame", "Range: bytes=10-19"),
            ("GET /clip", "Host: [::1]:80", "Range: bytes=-5"),
            ("GET /clip", "Host: 127.0.0.1", "Range: bytes=0-1, 5-"),
            ("HEAD /clip", "Accept-Encoding: gzip, br", "Range: bytes=300-"),
            ("GET /folder", "Connection: keep-alive", "Expect: 100-continue"),
            ("GET /fail", "Host: localhost", "Authorization: Bearer open"),
            ("GET /", "Host: another.example", "X: " + "x" * (16 << 10)),
            ("GET /", "Host: another.example", "Cookie: saccade_token="),
            ("POST /", "Content-Length: 5", "Transfer-Encoding: chunked"),
            ("POST /", "Content-Length: 8", "\r\nbody"),
            ("POST /", "Transfer-Encoding: chunked", "\r\n4\r\nbody\r\n0"),
        ]
    ],
    "labels": [b"item { name: 'a' label: 1 }", b"names:\n  0: a\n  1: b\n", b"0 a\n1 b # c\n"],
    "mot": [
        "".join(f"{n},-1,{9 * n},20,30,{60 + n % 2},0.9\n{n} -1 5 25 30 60 0.3\n" for n in range(9)).encode()
    ],
    "options": [
        b"score\x001/4\x00lost_after\x001m30s\x00parked_for\x0010",
        b"size\x00640x384\x00mean\x001,2,3\x00max_detections\x00500\x00classes\x00a, b",
        b"backend\x00CPU\x00scale\x001/255\x00iou\x000.5\x00as-sm\x0072",
    ],
    "state": [
        b'c{"version": 1, "counts": [{"source": "a", "type": "enter", "name": "a", "direction": "",\n'
        b'"label": "a", "total": 7, "day": "2027-01-02", "on_day": 3}]}',
        b'p{"version": 1, "parked": [{"source": "a", "track_id": 4, "class_id": 2, "label": "car",\n'
        b'"score": 0.9, "box": [1, 2, 30, 40], "width": 64, "height": 48, "last_seen": 1800000000,\n'
        b'"in_view": 9, "still_for": 8, "hidden_for": 0,\n'
        b'"zones": [{"name": "z", "seconds": 9, "dwelt": true}]}]}',
        b'j{"source":"a"}\n{"device":"cut',
        b'r"a",1,"2027-01-02T03:04:05.678Z",,"b"",\r\nc"\r\n"a",2,"2027-01-02T03:04:05.678Z",,"cut\n',
        b"ssaccade sequence 1\nnext 000000000000000812\n",
        b"urtsp://me:p%40s/s@[::1]:554/a?token=1&pwd='2'",
        b"ufile://localhost/a%20b",
        b"ugate-20270102T030405678Z-0123abcd.mp4",
    ],
}
OUTBOX = """
PRAGMA page_size = 512; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA user_version = 1;
CREATE TABLE messages (id INTEGER PRIMARY KEY, kind INTEGER NOT NULL,
  camera TEXT NOT NULL, json TEXT NOT NULL);
INSERT INTO messages VALUES (7, 0, 'gate', '{}'), (8, 1, 'gate', hex(zeroblob(300))), (9, 0, 'yard', '{}');
"""
SHRINK = """
DELETE FROM events WHERE id > 8; DELETE FROM by_series WHERE id > 4; UPDATE progress SET folded = 4;
PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM; PRAGMA journal_mode = WAL;
"""


def outbox():
    with tempfile.NamedTemporaryFile() as file:
        database = sqlite3.connect(file.name)
        database.executescript(OUTBOX)
        database.close()
        return file.read()


def shrunk(history):
    """A history's file with a few events, half of them yet to be indexed, in small pages."""
    with tempfile.NamedTemporaryFile() as file:
        with closing(sqlite3.connect(history)) as whole, closing(sqlite3.connect(file.name)) as part:
            whole.backup(part)
            part.executescript(SHRINK)
        return file.read()


def quantised(path):
    """The model as a .sac file, or nothing."""
    command = [PROGRAM, "quantize", "--random-weights", "--threads", "1", "-m", path, "-o", f"{path}.sac"]
    done = subprocess.run(command, capture_output=True, check=False).returncode == 0
    return Path(f"{path}.sac").read_bytes() if done else b""


def make(folder):
    def keep(parser, content):
        (folder / parser).mkdir(parents=True, exist_ok=True)
        if 0 < len(content) <= LARGEST:
            (folder / parser / hashlib.sha1(content).hexdigest()).write_bytes(content)

    with tempfile.TemporaryDirectory() as written:
        tests = [f"tests/e2e/test_{name}.py" for name in TESTS]
        command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={written}", "-k", LEFT_OUT, *tests]
        subprocess.run(command, cwd=ROOT, check=False)
        for path in Path(written).glob("test_each_event_is_a_row*0/state/history.sqlite"):
            keep("history", shrunk(path))
        for path in [*Path(written).rglob("*"), *(ROOT / "models").rglob("*")]:
            if path.is_symlink() or not path.is_file() or path.stat().st_size > LARGEST:
                continue
            content, weights = path.read_bytes(), path.with_suffix(WEIGHTS.get(path.suffix, ".none"))
            for parser in (name for name, suffixes in PARSERS.items() if path.suffix in suffixes):
                keep(parser, content)
                if weights.is_file():
                    keep(parser, content + b"\0" + weights.read_bytes())
                if parser in ("caffe", "darknet", "onnx") and ROOT not in path.parents:
                    keep("sac", quantised(path))
    for path in (ROOT / "configs").glob("*.yaml"):
        keep("config", path.read_bytes().replace(b"$", b""))
    keep("sac", (ROOT / "tests/quant/every-operation-version-1.sac").read_bytes())
    keep("state", b"o" + outbox())
    for parser, contents in WRITTEN.items():
        for content in contents:
            keep(parser, content)
