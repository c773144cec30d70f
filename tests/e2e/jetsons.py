"""The program on stand-ins for a Jetson's GPU, libraries and GStreamer elements, which tests/jetson holds."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from running import SAMPLE, Service

JETPACKS = ["4", "5", "6", "7"]
PLUGINS = (
    "coreelements app playback typefindfunctions isomp4 multipart videoparsersbad videoconvert "
    "videoconvertscale libav jpeg jpegformat rtsp rtp rtpmanager udp"
).split()
BARS = [(191, 0, 0), (0, 191, 0), (0, 0, 191), (191, 191, 191)]  # what the stand-in's sensor looks at


@pytest.fixture(scope="session")
def few_plugins(tmp_path_factory):
    """A registry of their own is soon made, and the user's must not record stand-ins."""
    system = os.environ.get("GST_PLUGIN_SYSTEM_PATH") or subprocess.getoutput(
        "pkg-config --variable=pluginsdir gstreamer-1.0"
    )
    if not Path(system, "libgstlibav.so").exists():
        pytest.skip("GStreamer's libav plugin is not installed")
    folder = tmp_path_factory.mktemp("gstreamer") / "plugins"
    folder.mkdir()
    for name in (f"libgst{plugin}.so" for plugin in PLUGINS):
        if Path(system, name).exists():
            (folder / name).symlink_to(Path(system, name))
    return folder


@pytest.fixture
def jetson(program, few_plugins, tmp_path):
    if not (program.parent / "tests" / "saccade_on_jetson").exists():
        pytest.skip("the stand-ins for a Jetson are not built")
    return lambda jetpack, *faults: Jetson(program.parent / "tests", few_plugins, tmp_path, jetpack, faults)


class Jetson:
    def __init__(self, built, plugins, scratch, jetpack, faults):
        self.program, self.folder = built / "saccade_on_jetson", scratch / f"jetpack-{jetpack}"
        self.folder.mkdir()
        self.env = {
            "STAND_IN_JETPACK": jetpack,
            "STAND_IN_FOLDER": str(self.folder),
            "GST_PLUGIN_PATH_1_0": str(built / "jetson" / "plugins"),
            "GST_PLUGIN_SYSTEM_PATH_1_0": str(plugins),
            "GST_REGISTRY_1_0": str(plugins.parent / f"registry-{jetpack == '7'}"),  # 7 has no JPEG decoder
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }
        for fault in faults:
            self.start_fault(fault)

    def start_fault(self, name):
        (self.folder / name).touch()

    def end_fault(self, name):
        (self.folder / name).unlink()

    def run(self, *arguments, status=0, **env):
        command = [str(word) for word in (self.program, *arguments)]
        env = {**os.environ, **self.env, **env}
        result = subprocess.run(command, capture_output=True, text=True, env=env, timeout=300, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def with_model(self, command, *arguments, **options):
        model = ["-m", SAMPLE / "sample.yaml", "--size", "32x32", "--precision", "fp32", "--json"]
        return self.run(command, *model, *arguments, **options)

    def detect(self, *arguments, **options):
        """Its log."""
        return self.with_model("detect", *arguments, **options).stderr

    def service(self, cameras, env=None, **more):
        model = {"path": str(SAMPLE / "sample.yaml"), "size": "32x32", "precision": "fp32"}
        config = {"models": {"shapes": model}, "cameras": cameras, **more}
        return Service(self.program, self.folder / "service", config, env={**self.env, **(env or {})})

    def journal(self):
        path = self.folder / "journal"
        return path.read_text().split("\n")[:-1] if path.exists() else []

    def count(self, line):
        return self.journal().count(line)

    def pictures(self):
        """Of each frame that the GPU has read: the size, and the colours of two rows of four points."""
        rows = [list(map(int, line.split()[1:])) for line in self.journal() if line.startswith("picture")]
        return [(tuple(row[:2]), list(zip(row[2::3], row[3::3], row[4::3], strict=True))) for row in rows]

    def worst_colour_error(self, size=None):
        """Against the bars, in the frames of that size or else in all."""
        seen_rows = [points for seen_size, points in self.pictures() if size in (None, seen_size)]
        pairs = [pair for points in seen_rows for pair in zip(points, 2 * BARS, strict=True)]
        return max(abs(a - b) for seen, wanted in pairs for a, b in zip(seen, wanted, strict=True))

    def complaints(self):
        return sorted({line for line in self.journal() if line.startswith("complaint")})

    def check_clean_exit(self):
        """Nothing was done wrongly, and all that was taken was given back."""
        assert self.complaints() == []
        lines = [line.partition(" ") for line in self.journal()]
        taken, released = (Counter(kind for verb, _, kind in lines if verb == v) for v in ("take", "release"))
        assert taken == released


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
