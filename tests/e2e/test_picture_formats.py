"""BMP and WebP pictures, with Pillow as the oracle; and the lettering that is drawn on pictures."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from running import SAMPLE

PICTURE = Image.open(SAMPLE / "picture.jpg").resize((213, 121))
TURNED = Image.Exif()
TURNED[0x112] = 6
FORMS = {
    "colour.bmp": ("RGB", {}),
    "alpha.bmp": ("RGBA", {}),
    "palette.bmp": ("P", {}),
    "grey.bmp": ("L", {}),
    "bits.bmp": ("1", {}),
    "lossy.webp": ("RGB", {}),
    "lossless.webp": ("RGBA", {"lossless": True}),
    "turned.webp": ("RGB", {"lossless": True, "exif": TURNED}),
    "misnamed.jpg": ("RGB", {"format": "WEBP"}),
    "bare": ("RGB", {"format": "BMP"}),
}


def test_a_folder_of_them_is_read_as_pillow_reads_it(saccade, sample, tmp_path):
    for folder in ("given", "plain"):
        (tmp_path / folder).mkdir()
    (tmp_path / "given" / "notes").write_text("BMW and other cars, as text\n")
    for name, (mode, options) in FORMS.items():
        PICTURE.convert(mode).save(tmp_path / "given" / name, **options)
        upright = ImageOps.exif_transpose(Image.open(tmp_path / "given" / name))
        Image.fromarray(np.asarray(upright.convert("RGB"))).save(tmp_path / "plain" / f"{name}.png")

    def found(folder):
        lines = saccade("detect", "--json", "--model", sample, "--score", 0.01, tmp_path / folder).stdout
        return [(line["width"], line["detections"]) for line in map(json.loads, lines.splitlines())]

    given = found("given")
    assert len(given) == len(FORMS) and given == found("plain")
    assert sum(len(detections) for _, detections in given) > 2 * len(FORMS)


@pytest.mark.parametrize("name", ["a.bmp", "a.webp"])
def test_one_that_is_cut_short_is_refused(saccade, sample, tmp_path, name):
    PICTURE.save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for length in (20, 60, len(whole) // 2, len(whole) - 4):
        (tmp_path / name).write_bytes(whole[:length])
        assert f"{name}: cannot decode" in saccade("detect", "-m", sample, tmp_path / name, status=2).stderr


def test_an_animation_is_not_taken_for_its_first_frame(saccade, sample, tmp_path):
    PICTURE.save(tmp_path / "a.webp", save_all=True, append_images=[ImageOps.mirror(PICTURE)])
    assert "an animation" in saccade("detect", "-m", sample, tmp_path / "a.webp", status=2).stderr


def test_letters_beyond_ascii_are_drawn(saccade, sample, tmp_path):
    def drawn(label):
        (tmp_path / "a.names").write_text(f"{label}\n" * 3)
        options = ("--labels", tmp_path / "a.names", "--draw", tmp_path / "a.png")
        saccade("detect", "--model", sample, SAMPLE / "picture.jpg", *options)
        return np.asarray(Image.open(tmp_path / "a.png"))

    # Latin and Cyrillic share the shape of this letter, and an accent adds only a few pixels to it.
    plain = drawn("e")
    assert (drawn("\u0435") == plain).all()
    assert 0 < (drawn("é") != plain).any(axis=2).sum() < 100
