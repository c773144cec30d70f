"""Logins, proxies, certificates and odd answers, against servers on loopback."""

import contextlib
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading

import cameras
import numpy as np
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
    """Passes a connection on to a real RTSP server, and shows each request that the client makes."""
    with socket.create_connection(("127.0.0.1", port)) as server, contextlib.suppress(OSError):
        while True:
            for ready in select.select([client, server], [], [])[0]:
                if not (data := ready.recv(1 << 16)):
                    return
                if ready is client:
                    for request in re.findall(rb"[A-Z_]+ rtsps?://.*?\r\n\r\n", data, re.DOTALL):
                        on_request(request)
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
