"""Lists and label maps that number their classes, from 0 or from 1, with gaps or without."""

import json

import pytest


def label_map(**ids):
    return "".join(f"item {{\n  id: {number}\n  name: '{name}'\n}}\n" for name, number in ids.items())


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (label_map(cat=1, dog=2, hen=3), ["cat", "dog", "hen"]),
        (label_map(dog=2, cat=1), ["0", "cat", "dog"]),
        (label_map(cat=1, hen=3), ["cat", "2", "hen"]),
        ("1 cat\n2: big dog\n3\then\n", ["cat", "big dog", "hen"]),
        ("0  cat\n2  hen\n", ["cat", "1", "hen"]),
        ("1 euro\n2 euro\n3 euro\n", ["1 euro", "2 euro", "3 euro"]),
        ("1 euro\n2 euros\n5 euros\n", ["1 euro", "2 euros", "5 euros"]),
    ],
    ids=range(7),
)
def test_the_numbers_place_the_names(saccade, sample, tmp_path, text, labels):
    (tmp_path / "a.txt").write_text(text)
    report = saccade("inspect", "--json", "--model", sample, "--labels", tmp_path / "a.txt").stdout
    assert json.loads(report)["labels"] == labels


def test_a_count_that_fits_no_reading_is_the_one_that_was_written(saccade, sample, tmp_path):
    (tmp_path / "a.pbtxt").write_text(label_map(a=1, b=2, c=3, d=4))
    assert (
        "has 4 labels" in saccade("inspect", "-m", sample, "--labels", tmp_path / "a.pbtxt", status=2).stderr
    )
