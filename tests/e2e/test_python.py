"""The Python package, on the library as it is built. tests/packaging/check-wheel installs it with pip."""

import importlib
import json
import logging
import multiprocessing
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import releases
from conftest import ROOT
from instances import decode_mask, head
from onnx_heads import saved
from onnx_oracle import picture
from PIL import Image
from running import SAMPLE

PICTURE, CLIP = SAMPLE / "picture.jpg", SAMPLE / "clip.mp4"
SMALL = {"backend": "cpu", "threads": 1, "size": 128}
SMALL_FLAGS = [word for key, value in SMALL.items() for word in (f"--{key}", value)]


@pytest.fixture(scope="module")
def package(program):
    folder = program.parent / "python"
    if not (folder / "saccade" / "libsaccade_python.so").exists():
        pytest.skip("the Python package is not built")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder))
        yield importlib.import_module("saccade")


@pytest.fixture(scope="module")
def detector(package, sample):
    with package.Detector(sample, batch=2, **SMALL) as opened:
        yield opened


@pytest.fixture(scope="module")
def rgb():
    return np.asarray(Image.open(PICTURE))


def detected(saccade, *arguments):
    return [json.loads(line) for line in saccade("detect", "--json", *arguments).stdout.splitlines()]


def check_equal(found, line):
    expected = line["detections"]
    assert found.labels == [one["label"] for one in expected]
    assert found.class_ids.tolist() == [one["class_id"] for one in expected]
    np.testing.assert_allclose(found.scores, [one["score"] for one in expected], atol=5.1e-5)
    np.testing.assert_allclose(
        found.boxes, np.reshape([one["box"] for one in expected], (-1, 4)), atol=5.1e-3
    )


def test_the_manuals_examples_run(package, tmp_path, monkeypatch):
    (tmp_path / "models").symlink_to(ROOT / "models")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(example, names)
    assert sorted(names["track_ids"]) == [1, 2, 3] and names["rgb"].shape == (360, 640, 3)
    assert names["summary"]["bytes"] == (tmp_path / "sample.sac").stat().st_size
    assert len(package.Detector("sample.sac")(PICTURE)) == 3


def test_arrays_paths_and_lists_give_detects_boxes(detector, saccade, sample, rgb):
    [line] = detected(saccade, "-m", sample, *SMALL_FLAGS, PICTURE)
    assert len(line["detections"]) == 3
    pictures = [rgb, PICTURE, str(PICTURE), Image.open(PICTURE), np.dstack([rgb, rgb[..., 0]])]
    for found in [*map(detector, pictures), *detector(pictures)]:
        check_equal(found, line)
    assert (found.masks, found.keypoints, found.corners) == (None, None, None)
    assert detector([]) == [] and detector.labels == ("circle", "square", "triangle")
    nothing = detector(np.zeros((9, 9), np.uint8))
    assert nothing.boxes.shape == (0, 4) and nothing.labels == [] and not nothing


@pytest.mark.parametrize("task", ["segment", "pose", "obb"])
def test_masks_keypoints_and_corners_are_detects(package, saccade, tmp_path, task):
    path, (image, _) = saved(tmp_path, head, task=task), picture(tmp_path, 150, 110)
    options = ("--backend", "cpu", "--score", 0.7, "--draw", tmp_path / "drawn.png")
    [line] = detected(saccade, "-m", path, image, *options)
    found = package.Detector(path, backend="cpu", score=0.7)(image)
    assert len(found) >= 5
    check_equal(found, line)
    assert np.array_equal(found.draw(image), np.asarray(Image.open(tmp_path / "drawn.png")))
    for name, key in (("masks", "mask"), ("keypoints", "keypoints"), ("corners", "corners")):
        if key not in line["detections"][0]:
            assert getattr(found, name) is None
            continue
        expected = [decode_mask(one[key]) if key == "mask" else one[key] for one in line["detections"]]
        np.testing.assert_allclose(getattr(found, name).astype(float), np.float64(expected), atol=5.1e-3)


VIEWS = {
    "crop": lambda rgb: rgb[7:-3, 101:],
    "reversed channels": lambda rgb: rgb[..., ::-1].copy()[..., ::-1],
    "reversed crop": lambda rgb: rgb[..., ::-1].copy()[5:, 9:, ::-1],
    "every other row": lambda rgb: rgb.repeat(2, 0)[::2],
    "every other column": lambda rgb: rgb.repeat(2, 1)[:, ::2],
    "upside down": lambda rgb: rgb[::-1].copy()[::-1],
    "mirrored": lambda rgb: rgb[:, ::-1],
    "planar": lambda rgb: rgb.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "without alpha": lambda rgb: np.dstack([rgb, rgb[..., 0]])[..., :3],
    "one channel": lambda rgb: rgb[..., 1],
    "broadcast": lambda rgb: np.broadcast_to(rgb[..., 1:2], rgb.shape),
}


@pytest.mark.parametrize("name", VIEWS)
def test_any_strides_give_what_a_copy_gives(detector, rgb, name):
    view = VIEWS[name](rgb)
    assert not view.flags.c_contiguous
    found, expected = detector(view), detector(view.copy(order="C"))
    assert len(expected) > 0
    assert np.array_equal(found.boxes, expected.boxes) and np.array_equal(found.scores, expected.scores)


def test_mistakes_raise_ordinary_exceptions(package, detector, sample, rgb):
    class OnGpu:
        __cuda_array_interface__ = {"shape": (8, 8, 3), "typestr": "|u1", "data": (4096, False), "version": 2}

    mistakes = {
        "not float32": lambda: detector(rgb.astype(np.float32)),
        r"\(3, 360, 640\)": lambda: detector(rgb.transpose(2, 0, 1)),
        "not 640x0": lambda: detector(rgb[:0]),
        "absent.jpg": lambda: detector([PICTURE, "absent.jpg"]),
        "null character": lambda: detector(f"{PICTURE}\0"),
        "no CUDA GPU": lambda: detector(OnGpu()),
        "absent.mp4": lambda: detector.stream("absent.mp4"),
        "was 640x360": lambda: detector(rgb).draw(rgb[:100]),
        "did you mean 'score'": lambda: package.Detector(sample, scor=0.4),
        "from 0 to 1": lambda: package.Detector(sample, score=40),
        "classes is empty": lambda: package.Detector(sample, classes=[]),
        "should be a time": lambda: package.Tracker(lost_after="soon"),
        "must end in .sac": lambda: package.quantize(sample, "a.onnx"),
    }
    for words, mistake in mistakes.items():
        with pytest.raises(ValueError, match=words) as caught:
            mistake()
        assert caught.type is package.InputError
    with pytest.raises(TypeError, match="not NoneType"):
        detector(None)
    assert len(detector(rgb)) == 3


def test_options_take_pythons_own_values(package, sample, rgb):
    options = {"classes": {"square"}, "size": (160, 96), "score": np.float32(0.5), "iou": None}
    assert package.Detector(sample, backend="cpu", **options)(rgb).labels == ["square"]
    assert len(package.Detector(sample, backend="cpu", max_detections=2)(rgb)) == 2


def test_a_result_outlives_its_detector_and_can_be_pickled(package, sample, rgb):
    with package.Detector(sample, **SMALL) as closed:
        found = closed(rgb)
    with pytest.raises(package.InputError, match="freed"):
        closed(rgb)
    copy = pickle.loads(pickle.dumps(found))
    assert np.array_equal(copy.boxes, found.boxes) and copy.masks is None
    assert found.draw(rgb).shape == rgb.shape


def test_it_draws_as_detect_does(detector, saccade, sample, rgb, tmp_path):
    saccade("detect", "-m", sample, *SMALL_FLAGS, PICTURE, "--draw", tmp_path / "drawn.png")
    assert np.array_equal(detector(rgb).draw(rgb), np.asarray(Image.open(tmp_path / "drawn.png")))


def test_a_video_gives_detects_lines_and_its_frames_go_back(package, detector, saccade, sample):
    lines = detected(saccade, "-m", sample, *SMALL_FLAGS, CLIP)
    steps = list(detector.stream(CLIP))
    for (frame, found), line in zip(steps, lines, strict=True):
        assert (frame.source, frame.index, frame.width) == (line["source"], line["frame"], line["width"])
        assert frame.pts_ms == pytest.approx(line["pts_ms"], abs=1e-3)
        check_equal(found, line)
    with pytest.raises(package.InputError, match="moved on"):
        steps[0][0].numpy()
    for frame, found in detector.stream(CLIP):
        assert sorted(detector(frame.numpy()).labels) == sorted(found.labels)
        break


def test_pixels_that_are_not_square_are_shown_to_the_model_as_they_look(package):
    files = ROOT / "tests/e2e/files/video"
    with package.Detector(files / "toy_control.onnx", backend="cpu") as toy:
        boxes = [found.boxes for _, found in toy.stream(files / "anamorphic.mp4")]
    np.testing.assert_allclose(boxes[0], [[20.5, 25.5, 35.5, 86.5]], atol=0.5)


def test_a_folder_with_a_bad_picture_is_finished_and_then_raises(package, detector, tmp_path):
    (tmp_path / "a.jpg").write_bytes(PICTURE.read_bytes()[:200])
    shutil.copy(PICTURE, tmp_path / "b.jpg")
    steps = detector.stream(tmp_path)
    assert next(steps)[0].source == str(tmp_path / "b.jpg")
    with pytest.raises(package.InputError, match="a.jpg"):
        next(steps)


def test_a_damaged_video_is_named_once(package, detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.mp4").write_bytes(CLIP.read_bytes()[:5000])
    with pytest.raises(package.InputError) as caught:
        list(detector.stream("cut.mp4"))
    assert str(caught.value).count("cut.mp4") == 1


def test_threads_share_a_detector_and_run_while_it_does(package, detector, sample, rgb):
    with ThreadPoolExecutor(3) as pool:
        batches = list(pool.map(detector, [[rgb, rgb[:, :300]]] * 9))
    assert {tuple(map(len, batch)) for batch in batches} == {(3, len(detector(rgb[:, :300])))}

    # With no switching of threads by time, the other can run only where this one releases the GIL.
    slow, go, ran = package.Detector(sample, backend="cpu", threads=1), threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert not ran and any(slow(rgb) and ran for _ in range(200))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_is_told_to_make_its_own(package, detector, rgb):
    def child():
        with pytest.raises(package.Error, match="fork"):
            detector(rgb)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0


def test_the_log_goes_to_logging(package, tmp_path, caplog):
    shutil.copy(SAMPLE / "sample.cfg", tmp_path)
    package.Detector(tmp_path / "sample.cfg", weights=SAMPLE / "sample.weights", **SMALL)
    assert any(name == "saccade" and level == logging.WARNING for name, level, _ in caplog.record_tuples)


def test_ctrl_c_ends_quantize_and_nothing_is_written(package, sample, tmp_path):
    script = f"""
import logging, saccade, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
logging.basicConfig(level=logging.INFO)
saccade.quantize({str(sample)!r}, "a.sac", calibration=[{str(CLIP)!r}] * 500, backend="cpu")"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        assert b"saccade" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
    assert list(tmp_path.iterdir()) == []


def test_a_pytorch_tensor_is_read_in_place(package, sample, rgb):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    detector, source = package.Detector(sample), torch.from_numpy(rgb.copy()).cuda()
    expected = detector(rgb[10:, 21:])
    assert len(expected) == 3

    class AddressOnly:
        """It offers no way to copy."""

        def __init__(self, tensor):
            self.__cuda_array_interface__ = tensor.__cuda_array_interface__

    for wrap in (lambda view: view, AddressOnly):
        tensor = torch.zeros_like(source)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):  # It is still being written when the call is made.
            torch.cuda._sleep(200_000_000)
            tensor.copy_(source)
        found = detector(wrap(tensor[10:, 21:]))
        assert np.array_equal(found.boxes, expected.boxes)
    assert np.array_equal(found.draw(tensor[10:, 21:]), expected.draw(rgb[10:, 21:]))
    with pytest.raises(package.InputError, match="contiguous"):
        detector(source.permute(2, 0, 1).contiguous().permute(1, 2, 0))


def test_each_releases_names_and_arguments_remain(package):
    lists = list((Path(__file__).parent / "files").glob("release-*/python.txt"))
    offered = {line for path in lists for line in path.read_text().splitlines()}
    assert offered and sorted(offered - set(releases.python_names(package))) == []
