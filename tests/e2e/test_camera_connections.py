"""Logins, proxies, certificates and odd answers, against servers on loopback."""

import contextlib
import re
import socketserver
import ssl
import subprocess
import threading

import cameras
import numpy as np
from cameras import HttpCamera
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


def test_a_certificate_that_is_not_trusted_is_named(service, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=camera"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def shake_hands(connection):
        with contextlib.suppress(OSError), context.wrap_socket(connection.request, server_side=True) as peer:
            peer.recv(1)

    with serve(shake_hands) as port:
        running = service(config(uri=f"rtsps://127.0.0.1:{port}/live"))
        running.until(lambda _: "TLS certificate is not trusted" in running.camera()["error"])
