"""Logins, proxies, certificates and odd answers, against servers on loopback."""

import contextlib
import hashlib
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from urllib.request import parse_http_list, parse_keqv_list

import cameras
import numpy as np
import pytest
from cameras import HttpCamera, RtspCamera
from running import free_port, model

PICTURE = cameras.jpeg(np.zeros((48, 64, 3), np.uint8))


def config(**gate):
    return {"models": {"shapes": model(size="32x32")}, "cameras": {"gate": gate}}


@contextlib.contextmanager
def serve(handle):
    """Its port."""
    handler = type("Handler", (socketserver.StreamRequestHandler,), {"handle": handle})
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def test_a_wrong_password_is_tried_once_and_again_at_a_reload(service):
    logins = []

    def refuse(connection):
        request = b""
        for line in connection.rfile:
            request += line
            if line == b"\r\n":
                logins.extend(re.findall(rb"Authorization", request))
                sequence, request = re.search(rb"CSeq: \d+", request)[0], b""
                challenge = b'WWW-Authenticate: Digest realm="camera", nonce="%d"' % len(logins)
                connection.wfile.write(
                    b"RTSP/1.0 401 Unauthorized\r\n%s\r\n%s\r\n\r\n" % (sequence, challenge)
                )

    with serve(refuse) as port:
        running = service(config(uri=f"rtsp://viewer:wrong@127.0.0.1:{port}/live"))
        since = running.until(lambda _: "in 5 minutes" in running.camera()["error"])["uptime_s"]
        running.until(lambda status: status["uptime_s"] > since + 1.5)
        assert len(logins) == 1 and "refuses the user name or the password" in running.camera()["error"]
        assert running.reload() == ""
        running.until(lambda _: "in 10 minutes" in running.camera()["error"])
        assert len(logins) == 2
        running.stop()


def test_a_camera_that_once_answers_with_a_single_picture_is_tried_again(service):
    answers = []

    def answer(connection):
        while connection.rfile.readline().strip():
            pass
        answers.append(None)
        picture = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s" % (len(PICTURE), PICTURE)
        stream = b"Content-Type: multipart/x-mixed-replace; boundary=b\r\n\r\n" + 3 * (
            b"--b\r\n%s\r\n" % picture
        )
        connection.wfile.write(b"HTTP/1.0 200 OK\r\n" + (picture if len(answers) == 2 else stream))

    with serve(answer) as port:
        running = service(config(uri=f"http://127.0.0.1:{port}/video.cgi"))
        running.until(lambda _: len(answers) >= 3)


def test_a_camera_in_no_proxy_is_reached_directly(service):
    with HttpCamera(PICTURE) as camera:
        env = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "other.example,127.0.0.1"}
        service(config(uri=camera.uri), env=env).more_frames(2)


def relay(client, port, on_request=lambda request: None):
    """Passes a connection on to a real RTSP server, and shows each request that the client makes. One
    for which `on_request` gives False is held back."""
    with socket.create_connection(("127.0.0.1", port)) as server, contextlib.suppress(OSError):
        while True:
            for ready in select.select([client, server], [], [])[0]:
                if not (data := ready.recv(1 << 16)):
                    return
                if ready is client:
                    for request in re.findall(rb"[A-Z_]+ rtsps?://.*?\r\n\r\n", data, re.DOTALL):
                        if on_request(request) is False:
                            data = data.replace(request, b"")
                (server if ready is client else client).sendall(data)


def test_a_session_over_tcp_is_kept_alive_by_requests(service, program):
    requests = []

    def keep_alives():
        return [request for request in requests if request.startswith(b"GET_PARAMETER")]

    with RtspCamera(program, credentials=("viewer", "secret")).start() as camera:
        with serve(lambda connection: relay(connection.request, camera.port, requests.append)) as port:
            running = service(config(uri=f"rtsp://viewer:secret@127.0.0.1:{port}/live"))
            running.until(lambda _: len(keep_alives()) >= 2)
            running.more_frames(3)
            assert running.camera()["reconnects"] == 0
            running.stop()
    for request in keep_alives():
        assert b"Session: " in request and b"Authorization: " in request and b"Content-" not in request


class DigestDoor:
    """Checks each request to a real RTSP server by RFC 7616. A nonce serves for three."""

    def __init__(self, port, *offers):
        self.port, self.offers, self.admitted, self.failures = port, offers, [], 0

    def is_right(self, method, uri, given):
        algorithm = given.get("algorithm", "MD5")
        if f"algorithm={algorithm}" not in [offer.partition(",")[0] for offer in self.offers]:
            return False

        def digest(*words):
            name = algorithm.removesuffix("-sess").replace("-", "")
            return hashlib.new(name, ":".join(words).encode()).hexdigest()

        secret = digest("viewer", "a, camera", "s3:cr@t")
        if algorithm.endswith("-sess"):
            secret = digest(secret, given["nonce"], given["cnonce"])
        counted = [given.get(name, "") for name in ("nc", "cnonce", "qop")] if "qop" in self.offers[0] else []
        right = digest(secret, given["nonce"], *counted, digest(method, uri))
        return (given["response"], given["uri"], given.get("opaque")) == (right, uri, "x")

    def handle(self, connection):
        nonce, uses = 0, 0

        def may_pass(request):
            nonlocal nonce, uses
            header = re.search(r"Authorization: Digest (.*)\r", request)
            given = parse_keqv_list(parse_http_list(header[1])) if header else None
            right = given and self.is_right(*request.split()[:2], given)
            if right and given["nonce"] == str(nonce) and uses < 3:
                uses += 1
                assert int(given.get("nc", str(uses)), 16) == uses
                self.admitted.append(request.split()[0])
                return True
            self.failures += bool(given and not right)
            nonce, uses = nonce + 1, 0
            rest = f'realm="a, camera", nonce="{nonce}", opaque="x", stale={"true" if right else "false"}'
            lines = ["RTSP/1.0 401 Unauthorized", re.search(r"CSeq: \d+", request)[0]]
            lines += [f"WWW-Authenticate: Digest {offer}, {rest}" for offer in self.offers]
            connection.request.sendall("\r\n".join([*lines, "", ""]).encode())
            return False

        relay(connection.request, self.port, lambda request: may_pass(request.decode()))


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_digest_logins_with_qop_and_sha_256(service, program, transport):
    kinds = {
        "qop": ['algorithm=MD5, qop="auth"'],
        "session": ['algorithm=MD5-sess, qop="auth-int, auth"'],
        "sha": ["algorithm=SHA-256"],
        "second": ['algorithm=SHA-512-256, qop="auth"', 'algorithm=SHA-256, qop="auth"'],
        "wrong": ['algorithm=MD5, qop="auth"'],
        "unknown": ["algorithm=SHA-512-256"],
    }
    with RtspCamera(program).start() as camera, contextlib.ExitStack() as stack:
        doors, settings = {name: DigestDoor(camera.port, *offers) for name, offers in kinds.items()}, config()
        settings["cameras"] = {}
        for name, door in doors.items():
            port = stack.enter_context(serve(lambda connection, door=door: door.handle(connection)))
            login = {"username": "viewer", "password": "other" if name == "wrong" else "s3:cr@t"}
            settings["cameras"][name] = {
                "uri": f"rtsp://127.0.0.1:{port}/live",
                "transport": transport,
                **login,
            }
        running = service(settings)
        for name in ("qop", "session", "sha", "second"):
            running.until(lambda _, name=name: "GET_PARAMETER" in doors[name].admitted)
            running.more_frames(2, name)
            assert running.camera(name)["reconnects"] == 0
        running.until(lambda _: "refuses the user name or the password" in running.camera("wrong")["error"])
        running.until(lambda _: "login by sha-512-256" in running.camera("unknown")["error"])
        running.stop()
    assert {name: door.failures for name, door in doors.items() if door.failures} == {"wrong": 1}


def test_a_cameras_own_certificate_is_trusted_once_it_is_given(service, program, tmp_path):
    for name in ("camera", "other"):
        make = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*make.split(), *files], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "camera.pem", tmp_path / "camera.key")

    def decrypt(connection):
        with contextlib.suppress(OSError), context.wrap_socket(connection.request, server_side=True) as peer:
            relay(peer, camera.port)

    with RtspCamera(program).start() as camera, serve(decrypt) as port, serve(decrypt) as other_port:
        settings = config(uri=f"rtsps://127.0.0.1:{port}/live", ca_file="camera.pem")
        uri = f"rtsps://127.0.0.1:{other_port}/live"  # or GLib would resume the first camera's session
        settings["cameras"] |= {"none": {"uri": uri}, "wrong": {"uri": uri, "ca_file": "other.pem"}}
        running = service(settings)
        running.more_frames(2)
        for name in ("none", "wrong"):
            running.until(lambda _, name=name: "certificate is not trusted" in running.camera(name)["error"])
            assert running.camera(name)["frames"] == 0
        running.config["cameras"]["gate"]["ca_file"] = "camera.key"
        assert "camera.key: it holds no PEM certificate" in running.reload()
