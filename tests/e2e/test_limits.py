"""docs/limits.md: what is too large or broken is refused cheaply, and a failure damages no output."""

import gzip
import os
import re
import resource
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import oversized
import pytest
from caffe_files import field
from oversized import SAMPLE
from running import blank_camera, cheap_config

PICTURE = SAMPLE / "picture.jpg"


@pytest.mark.parametrize("name", oversized.CASES)
def test_too_much_is_refused_in_little_memory(program, tmp_path, name):
    status, log, _, memory = oversized.measure(program, *oversized.write(tmp_path, name))
    (tmp_path / name).unlink()
    assert status == 2 and name in log and oversized.CASES[name][1] in log, log
    assert memory < 1e9


def malloc_arenas(process):
    """Besides its first arena, glibc reserves an aligned 64 MiB for each, and opens the start of that."""
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    pairs = re.findall(r"^(\w+)-(\w+) rw-p \S+ \S+ 0 *\n\2-(\w+) ---p", maps, re.MULTILINE)
    count, size = 1, 64 << 20
    for start, opened, end in ([int(address, 16) for address in pair] for pair in pairs):
        base = opened - opened % size  # The kernel may have merged either part with its neighbour.
        count += start <= base < opened and end >= base + size
    return count


@pytest.mark.parametrize(("env", "arenas"), [({}, 2), ({"MALLOC_ARENA_MAX": "5"}, 5)])
def test_the_services_threads_share_arenas_to_run_in_little_memory(service, monkeypatch, env, arenas):
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    config = cheap_config()
    config["cameras"] = {f"c{i}": blank_camera() for i in range(8)}
    running = service(config, env=env)
    running.until(lambda status: all(camera["frames"] for camera in status["cameras"]))
    assert malloc_arenas(running.process) == arenas


@pytest.mark.parametrize("name", oversized.JUNK)
def test_a_large_wrong_file_is_refused_unread(program, tmp_path, name):
    status, log, _, memory = oversized.measure(program, *oversized.write(tmp_path, name))
    (tmp_path / name).unlink()
    assert status == 2 and name in log and oversized.JUNK[name][2] in log, log
    assert memory < 4e8


def test_every_binary_file_may_be_a_pipe(saccade, sample, tmp_path):
    """Each is longer than the part that is looked at first."""
    x, out = tmp_path / "x.npy", tmp_path / "out"
    np.save(x, np.random.default_rng(0).random((1, 3, 96, 96), np.float32))
    shutil.copy(SAMPLE / "sample.weights", tmp_path)
    shutil.copy(Path(__file__).parent / "files" / "release-0.1" / "sample.sac", tmp_path / "m.sac")
    padding = field(6, b"a" * 200000)
    graph = field(11, field(1, b"x") + field(2, field(1, field(1, 1)))) + oversized.node(
        b"Relu", [b"x"], b"y"
    )
    (tmp_path / "m.onnx").write_bytes(padding + oversized.onnx(graph))
    (tmp_path / "m.prototxt").write_text(
        oversized.INPUT.replace("4", "3") + oversized.CONV % (1, "num_output: 1 bias_term: false")
    )
    blob = field(7, field(1, bytes([1, 3, 1, 1]))) + field(5, np.float32([1, 2, 3]).tobytes())
    (tmp_path / "m.caffemodel").write_bytes(padding + field(100, field(1, b"c") + field(7, blob)))

    def infer(model):
        shutil.rmtree(out, ignore_errors=True)
        saccade("infer", "--model", *model, "--input", x, "-o", out, "--backend", "cpu")
        return contents(out)

    for name, model in {
        "sample.weights": [sample, "--weights", tmp_path / "sample.weights"],
        "m.sac": [tmp_path / "m.sac"],
        "m.onnx": [tmp_path / "m.onnx"],
        "m.caffemodel": [tmp_path / "m.prototxt"],
        "x.npy": [sample],
    }.items():
        expected, path = infer(model), tmp_path / name
        content = path.read_bytes()
        path.unlink()
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
        assert expected and infer(model) == expected, name


@pytest.mark.parametrize("name", ["m.cfg", "m.prototxt", "m.onnx", "m.sac", "m.yaml"])
def test_failed_downloads_are_told_apart(saccade, tmp_path, name):
    for content, cause in [
        (b"", "empty"),
        (b"\n\n<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (gzip.compress(b"model"), "archive"),
    ]:
        (tmp_path / name).write_bytes(content)
        message = saccade("inspect", "--model", tmp_path / name, status=2).stderr
        assert name in message and cause in message, message


def test_a_device_is_not_read_without_end(saccade, sample):
    assert "device" in saccade("inspect", "--model", sample, "--weights", "/dev/zero", status=2).stderr


def test_damage_in_an_onnx_file_is_placed(saccade, tmp_path):
    whole = oversized.onnx(oversized.node(b"Relu", [b"x"], b"y"))
    (tmp_path / "m.onnx").write_bytes(whole[:7] + b"\x07" + whole[8:])
    assert (
        "m.onnx: at byte 7, it is damaged" in saccade("inspect", "-m", tmp_path / "m.onnx", status=2).stderr
    )


def test_weights_that_overflow_once_folded_are_refused(saccade, tmp_path):
    (tmp_path / "net.cfg").write_text(oversized.NET + "[conv]\nbatch_normalize=1\n")
    header = np.array([0, 2, 0, 0, 0], "<i4").tobytes()
    (tmp_path / "net.weights").write_bytes(header + np.array([0, 1e30, 0, 1, 1e30], "<f4").tobytes())
    message = saccade("inspect", "--model", tmp_path / "net.cfg", status=2).stderr
    assert "net.cfg: layer 'conv_0'" in message and "infinity" in message


def test_a_cfg_cut_short_in_its_anchors_is_refused(saccade, tmp_path):
    text = (SAMPLE / "sample.cfg").read_text()
    (tmp_path / "net.cfg").write_text(text.replace(", 52,52", ""))
    assert "anchors= has 2 numbers" in saccade("inspect", "--model", tmp_path / "net.cfg", status=2).stderr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("command", ["detect", "quantize", "infer"])
def test_a_full_disk_leaves_the_old_outputs(saccade, sample, tmp_path, command):
    """The limit lets `infer` write its first tensor, and not its second."""
    out = tmp_path / "out"
    out.mkdir()
    np.save(tmp_path / "x.npy", np.zeros((1, 3, 64, 64), np.float32))
    arguments = {
        "detect": [PICTURE, "--draw", out / "drawn.png"],
        "quantize": ["--random-weights", "--size", "32x32", "-o", out / "m.sac", "--report", out / "r.html"],
        "infer": ["--input", tmp_path / "x.npy", "--tensor", "conv_0", "-o", out],
    }[command]
    saccade(command, "--model", sample, *arguments)
    for path in out.iterdir():
        path.write_text("old")
    before = contents(out)
    result = saccade(
        command,
        "--model",
        sample,
        *arguments,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)),
    )
    assert "cannot be written" in result.stderr
    assert before and contents(out) == before


def test_a_replaced_output_keeps_its_permissions_and_links(saccade, sample, tmp_path):
    real, link = tmp_path / "real.jpg", tmp_path / "link.jpg"
    shutil.copy(PICTURE, real)
    real.chmod(0o600)
    link.symlink_to(real)
    saccade("detect", "--model", sample, PICTURE, "--draw", link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert real.read_bytes() != PICTURE.read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [["models", "list"], ["detect", "-m", SAMPLE / "sample.yaml", PICTURE]],
    ids=["models", "detect"],
)
def test_results_that_cannot_be_written_are_a_failure(program, arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run([program, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "standard output" in result.stderr, result.stderr
