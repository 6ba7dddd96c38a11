"""Pretrained models as people get them: published as ONNX, or exported from PyTorch."""

import shutil
import warnings
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download


class Logits(torch.nn.Module):
    """A language model without its cache of keys and values."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits


@dataclass
class Source:
    """A PyTorch model, with inputs to export it on and their symbolic axes."""

    module: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    axes: dict[int, str]


def resnet18() -> Source:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return Source(model.eval(), {"x": torch.zeros(2, 3, 224, 224)}, {0: "batch"})


def distilgpt2() -> Source:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    inputs = {name: torch.ones(2, 5, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    return Source(Logits(model).eval(), inputs, {0: "batch", 1: "sequence"})


def export(source: Source, path: Path, *, dynamo: bool) -> None:
    """Leaves all that it can to the exporter's defaults."""
    option = "dynamic_shapes" if dynamo else "dynamic_axes"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            source.module,
            tuple(source.inputs.values()),
            path,
            input_names=list(source.inputs),
            output_names=["logits"],
            dynamo=dynamo,
            verbose=False,
            **{option: dict.fromkeys(source.inputs, source.axes)},
        )


def download_minilm(path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
