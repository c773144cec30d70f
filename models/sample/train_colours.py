"""Trains the sample classifier, which names the colour of a shape's crop, and writes sample-colour.*.

It needs PyTorch and NumPy, and some seconds of one core.
"""

from __future__ import annotations

import colorsys
from pathlib import Path

import numpy as np
import scenes
import torch
from torch import Tensor, nn
from torch.nn import functional
from train import Conv

SIZE = 32
STEPS = 400
BATCH = 32
HUES = {"red": (-20, 18), "yellow": (38, 66), "green": (90, 150), "blue": (180, 245)}  # in degrees
STEM = Path(__file__).with_name("sample-colour")


class Classifier(nn.Module):
    """Two strided convolutions, the mean over the picture, and a score for each colour."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = Conv(3, 16, 2), Conv(16, 16, 2)
        self.scores = nn.Conv2d(16, len(HUES), 1)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.scores(self.second(self.first(x)))
        return logits.mean((2, 3))

    def save(self) -> None:
        assert self.scores.bias is not None
        arrays = [*self.first.arrays(), *self.second.arrays(), self.scores.bias, self.scores.weight]
        numbers = b"".join(array.detach().numpy().astype("<f4").tobytes() for array in arrays)
        STEM.with_suffix(".weights").write_bytes(np.array([0, 2, 0, 0, 0], "<i4").tobytes() + numbers)
        sections = [
            "# A sample that names the colour of a shape that scenes.py draws. Written by train_colours.py.",
            f"[net]\nwidth={SIZE}\nheight={SIZE}\nchannels=3",
            self.first.section(),
            self.second.section(),
            f"[convolutional]\nfilters={len(HUES)}\nsize=1\nstride=1\nactivation=linear",
            "[avgpool]",
            "[softmax]",
        ]
        STEM.with_suffix(".cfg").write_text("\n\n".join(sections) + "\n")


def random_crop(rng: np.random.Generator, hues: tuple[int, int]) -> np.ndarray:
    """A shape that about fills the picture, as it does a detector's box."""
    parts = colorsys.hsv_to_rgb(rng.uniform(*hues) % 360 / 360, rng.uniform(0.5, 1), rng.uniform(0.65, 1))
    red, green, blue = (int(255 * part) for part in parts)
    left, top, right, bottom = rng.uniform(-2, 4, 4)
    box = (left, top, SIZE - right, SIZE - bottom)
    shape = scenes.Shape(str(rng.choice(scenes.LABELS)), box, (red, green, blue))
    return scenes.draw(scenes.background(SIZE, SIZE, int(rng.integers(1 << 30))), [shape])


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    network = Classifier()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=STEPS)
    for step in range(1, STEPS + 1):
        truth = rng.integers(len(HUES), size=BATCH)
        crops = np.stack([random_crop(rng, list(HUES.values())[colour]) for colour in truth])
        logits = network(torch.from_numpy(crops).permute(0, 3, 1, 2) / 255)
        loss = functional.cross_entropy(logits, torch.from_numpy(truth), label_smoothing=0.02)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}/{STEPS}: {np.mean(logits.argmax(1).numpy() == truth):.0%} right", flush=True)
    network.save()


if __name__ == "__main__":
    main()
