"""Network cameras on loopback: GStreamer's RTSP server, and MJPEG over HTTP."""

import base64
import contextlib
import http.server
import signal
import subprocess
import threading
import time

import pytest
from running import free_port, read_lines

H264 = "x264enc tune=zerolatency speed-preset=ultrafast threads=1 key-int-max=10 ! rtph264pay"
B_FRAMES = (
    "x264enc speed-preset=veryfast threads=1 rc-lookahead=0 sync-lookahead=0 bframes=3 b-adapt=false "
    "option-string=scenecut=0 key-int-max=21 ! video/x-h264,profile=main ! rtph264pay"
)
H265 = "x265enc tune=zerolatency speed-preset=ultrafast key-int-max=10 log-level=none ! rtph265pay"
MJPEG = "jpegenc ! rtpjpegpay"


def video(encoder=H264, fps=10, width=96, height=64, index=0, source=""):
    caps = f"video/x-raw,format=I420,width={width},height={height},framerate={fps}/1"
    return f"videotestsrc is-live=true pattern=ball {source} ! {caps} ! {encoder} name=pay{index}"


class RtspCamera:
    """It has a port from the first, and listens from `start`."""

    def __init__(self, program, pipeline=None, credentials=()):
        self.server = program.parent / "tests" / "rtsp_server"
        if not self.server.exists():
            pytest.skip("the test RTSP server is not built")
        self.pipeline, self.credentials = pipeline or video(), credentials
        self.port, self.process = free_port(), None
        self.uri = f"rtsp://127.0.0.1:{self.port}/live"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [self.server, str(self.port), self.pipeline, *self.credentials]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == f"{self.port}\n"
        return self

    def stop(self):
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def mute(self):
        """Its connections stay open, and new ones are accepted, but it says nothing."""
        self.process.send_signal(signal.SIGSTOP)

    def unmute(self):
        self.process.send_signal(signal.SIGCONT)


def jpeg(rgb):
    import cv2  # here, so that the soak runs on a machine without it

    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()


class HttpCamera(http.server.ThreadingHTTPServer):
    """Serves `picture`, which may be changed, at /video.cgi, and `files` by their names."""

    def __init__(self, picture, credentials=None, files=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.picture, self.credentials, self.files = picture, credentials, files or {}
        self.address = f"127.0.0.1:{self.server_port}"
        self.uri = f"http://{self.address}/video.cgi"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def pause(self):
        time.sleep(0.05)

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def answer(self, status, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

        def do_GET(self):
            wanted = self.server.credentials
            basic = wanted and "Basic " + base64.b64encode(wanted.encode()).decode()
            with contextlib.suppress(ConnectionError):
                if wanted and self.headers["Authorization"] != basic:
                    self.answer(401, WWW_Authenticate='Basic realm="camera"', Content_Length=0)
                elif self.path.startswith("/video.cgi"):
                    self.stream()
                elif body := self.server.files.get(self.path[1:]):
                    self.answer(200, Content_Length=len(body))
                    self.wfile.write(body)
                else:
                    self.answer(404, Content_Length=0)

        def stream(self):
            self.answer(200, Content_Type="multipart/x-mixed-replace; boundary=frame")
            while picture := self.server.picture:
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\n\r\n"
                self.wfile.write(head.encode() + picture + b"\r\n")
                self.server.pause()


class PacedCamera(HttpCamera):
    """It sends a picture only once the last has its line in `path`. So however busy the machine is, no frame
    has a newer one to give way to, and any that is missing has been lost."""

    def __init__(self, picture, name, path):
        self.name, self.path, self.sent = name, path, 0
        super().__init__(picture)

    def __exit__(self, *_):
        self.picture = None
        super().__exit__()

    def frames(self):
        return [line["frame"] for line in read_lines(self.path) if line["source"] == self.name]

    def pause(self):
        self.sent += 1
        source = f'{{"source":"{self.name}"'.encode()
        super().pause()
        while self.picture and self.path.read_bytes().count(source) < self.sent:
            time.sleep(0.01)
