"""What tiles recover: the AP of annotated pictures alone, and laid out in 3840x2160 mosaics.

    scripts/python benchmarks/tiles.py --model yolov8n.onnx --annotations instances.json --images images

The annotations are COCO JSON. Each picture is scaled to fit a cell of the mosaic's grid.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

WIDTH, HEIGHT = 3840, 2160


def write_mosaics(annotations: Path, images: Path, folder: Path, columns: int, rows: int) -> Path:
    """Writes the mosaics into `folder`, and returns their annotations' file."""
    coco = json.loads(annotations.read_text())
    cell_width, cell_height = WIDTH // columns, HEIGHT // rows
    mosaics, objects = [], []
    for number, first in enumerate(range(0, len(coco["images"]), columns * rows)):
        mosaic = Image.new("RGB", (WIDTH, HEIGHT), (114, 114, 114))
        for cell, record in enumerate(coco["images"][first : first + columns * rows]):
            picture = Image.open(images / record["file_name"]).convert("RGB")
            scale = min(cell_width / picture.width, cell_height / picture.height)
            left, top = cell % columns * cell_width, cell // columns * cell_height
            size = round(picture.width * scale), round(picture.height * scale)
            mosaic.paste(picture.resize(size, Image.Resampling.BILINEAR), (left, top))
            for truth in coco["annotations"]:
                if truth["image_id"] != record["id"]:
                    continue
                x, y, width, height = (scale * side for side in truth["bbox"])
                box = [left + x, top + y, width, height]
                objects.append({**truth, "image_id": number, "bbox": box, "area": width * height})
        mosaics.append({"id": number, "file_name": f"{number}.jpg", "width": WIDTH, "height": HEIGHT})
        mosaic.save(folder / f"{number}.jpg", quality=97, subsampling=0)
    path = folder / "mosaics.json"
    path.write_text(json.dumps({"images": mosaics, "annotations": objects, "categories": coco["categories"]}))
    return path


def average_precision(program: str, model: str, annotations: Path, images: Path, *flags: str) -> float:
    command = [program, "eval", "--json", "--model", model, "--annotations", str(annotations)]
    done = subprocess.run([*command, "--images", str(images), *flags], check=True, stdout=subprocess.PIPE)
    return float(json.loads(done.stdout)["ap"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--program", default="build/saccade")
    parser.add_argument("--model", required=True)
    parser.add_argument("--annotations", type=Path, required=True)
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--grids", nargs="+", default=["6x4"], help="columns x rows of pictures")
    given = parser.parse_args()
    alone = average_precision(given.program, given.model, given.annotations, given.images)
    print(f"alone: AP {alone:.1f}")
    for grid in given.grids:
        columns, rows = map(int, grid.split("x"))
        with tempfile.TemporaryDirectory() as name:
            mosaics = write_mosaics(given.annotations, given.images, Path(name), columns, rows)
            whole = average_precision(given.program, given.model, mosaics, Path(name))
            tiled = average_precision(given.program, given.model, mosaics, Path(name), "--tiles", "auto")
        print(f"{grid}: AP {whole:.1f} without tiles, {tiled:.1f} with, which is {tiled / alone:.0%} of that")


if __name__ == "__main__":
    main()
