"""Models unlike the four of workloads.py, which show whether the gains are general."""

import runpy
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

_shared = runpy.run_path(str(Path(__file__).with_name("workloads.py")))
Workload, labelled = _shared["Workload"], _shared["labelled"]


def tiny() -> nn.Module:
    """Layers so small that the cost of a step is all overhead."""
    hidden = [(nn.Linear(a, b), nn.Tanh()) for a, b in pairwise([13, 24, 24, 24])]
    return nn.Sequential(*(layer for pair in hidden for layer in pair), nn.Linear(24, 10))


def odd() -> nn.Module:
    """Channel counts that fill no vector, with other kernels and activations."""
    return nn.Sequential(
        *(nn.Conv2d(3, 13, 5, padding=2), nn.SiLU(), nn.AvgPool2d(2)),
        *(nn.Conv2d(13, 27, 3, padding=1), nn.BatchNorm2d(27), nn.LeakyReLU(0.1)),
        *(nn.Conv2d(27, 45, 3, 2, padding=1), nn.GroupNorm(5, 45), nn.ELU()),
        *(nn.Flatten(), nn.Linear(45 * 8 * 8, 75), nn.Mish(), nn.Linear(75, 10)),
    )


class InvertedResidual(nn.Module):
    def __init__(self, c_in: int, c_out: int, stride: int) -> None:
        super().__init__()
        wide = 4 * c_in
        self.skips = stride == 1 and c_in == c_out
        self.body = nn.Sequential(
            *(nn.Conv2d(c_in, wide, 1, bias=False), nn.BatchNorm2d(wide), nn.ReLU6()),
            nn.Conv2d(wide, wide, 3, stride, 1, groups=wide, bias=False),
            *(nn.BatchNorm2d(wide), nn.Hardswish()),
            *(nn.Conv2d(wide, c_out, 1, bias=False), nn.BatchNorm2d(c_out)),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x)
        return x + y if self.skips else y


def mobile() -> nn.Module:
    """Depthwise convolutions, in the style of MobileNetV2."""
    blocks = [(16, 16, 1), (16, 24, 2), (24, 24, 1), (24, 40, 2), (40, 40, 1), (40, 80, 2)]
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 2, 1, bias=False), nn.BatchNorm2d(16), nn.Hardswish()),
        *(InvertedResidual(*block) for block in blocks),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(80, 10)),
    )


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(40, 128, batch_first=True), nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.head(self.lstm(x)[0][:, -1])
        return scores


def long_tokens() -> tuple[Tensor, Tensor]:
    return torch.randint(512, (2, 512)), torch.randint(512, (2 * 512,))


WORKLOADS = {
    "tiny": Workload(tiny, labelled(16, 13), "adam"),
    "odd": Workload(odd, labelled(50, 3, 32, 32), "sgd"),
    "mobile": Workload(mobile, labelled(32, 3, 64, 64), "sgd"),
    "lstm": Workload(Recurrent, labelled(32, 50, 40), "adam"),
    "long": Workload(lambda: _shared["Gpt"](length=512, width=128, depth=2), long_tokens, "adam"),
}
