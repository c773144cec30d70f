"""No client of the HTTP server holds up another."""

import http.client
import socket
from contextlib import ExitStack, closing

import pytest
from running import PATIENCE, cheap_config, eventually, free_port, model, still_camera


@pytest.fixture
def connect():
    """Opens a connection with a small buffer, and sends it some bytes."""
    with ExitStack() as stack:

        def opened(port, request):
            peer = stack.enter_context(socket.socket())
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            peer.settimeout(PATIENCE)
            peer.connect(("127.0.0.1", port))
            peer.sendall(request.encode())
            return peer

        yield opened


def test_slow_downloads_hold_up_nothing_else(service, connect, tmp_path):
    port = free_port()
    config = cheap_config({"type": "clips", "directory": "clips"}, http={"listen": f"127.0.0.1:{port}"})
    running = service(config | {"models": {"shapes": model()}, "cameras": {"gate": still_camera(2)}})
    [snapshot, *_] = eventually(lambda: list((tmp_path / "clips").glob("*.jpg")))
    size = 16 << 20
    with snapshot.open("r+b") as file:
        file.truncate(size)

    request = f"GET /clips/{snapshot.name} HTTP/1.0\r\n\r\n"
    downloads = [connect(port, request) for _ in range(64)]
    assert {peer.recv(12)[9:] for peer in downloads} == {b"200"}
    assert connect(port, request).recv(12)[9:] == b"503"
    assert running.get("/healthz")[0] == running.get("/metrics")[0] == 200
    with downloads[0].makefile("rb") as rest:  # They were answered while it was still going on.
        assert len(rest.read().partition(b"\r\n\r\n")[2]) == size


def test_clients_that_never_finish_a_request_make_way(service, connect):
    port = free_port()
    running = service(cheap_config(http={"listen": f"127.0.0.1:{port}"}))
    waiting = [connect(port, "") for _ in range(200)]
    assert running.get("/healthz")[0] == 200
    waiting[-1].sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
    assert waiting[-1].recv(12)[9:] == b"200"
    waiting[0].setblocking(False)
    assert waiting[0].recv(1) == b""


def test_a_connection_is_kept_and_a_body_is_refused(service):
    port = free_port()
    service(cheap_config(http={"listen": f"127.0.0.1:{port}"}))
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as client:

        def ask(method, path, body=None):
            client.request(method, path, body)
            response = client.getresponse()
            return response.status, response.read(), client.sock

        first = ask("GET", "/healthz")
        assert first[2] is not None and ask("HEAD", "/healthz") == (200, b"", first[2])
        assert ask("GET", "/healthz%00")[0] == 404
        assert ask("GET", "/healthz", b"body")[0] == 413
