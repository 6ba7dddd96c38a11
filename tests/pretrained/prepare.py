"""Puts pretrained models in a folder, as people get them: published, or exported from PyTorch.

Beside NAME.onnx go a little data, in NAME.npz, and for an export PyTorch's gradients on that data,
in NAME.gradients.npz. What is there already is kept. ./dev models runs this, and then check.py.
"""

import shutil
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch.fx.experimental.optimization import fuse


class Logits(torch.nn.Module):
    """A language model without its cache of keys and values."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits


@dataclass
class Source:
    """A PyTorch model, its symbolic axes, and the inputs and labels of a few samples."""

    module: torch.nn.Module
    axes: dict[int, str]
    inputs: dict[str, torch.Tensor]
    labels: torch.Tensor


def tokens(name):
    """Two sentences, of which one is padded."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    sentences = ["White poplars grow by the river.", "Leaves fall."]
    return dict(tokenizer(sentences, padding=True, return_tensors="pt"))


def resnet18():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    pictures = torch.nn.functional.interpolate(torch.randn(2, 3, 14, 14), 224, mode="bicubic")
    return Source(model.eval(), {0: "batch"}, {"x": pictures}, torch.tensor([7, 800]))


def distilgpt2():
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    inputs = tokens("distilbert/distilgpt2")
    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100).roll(-1, 1)
    labels[:, -1] = -100
    return Source(Logits(model).eval(), {0: "batch", 1: "sequence"}, inputs, labels)


def export(source, path, *, dynamo):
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


def with_gradients(source):
    """The parameters after a backward pass. Both exporters fold batch norms, so this does too.

    It runs in double, since PyTorch's own error in float is up to 3e-3 here.
    """
    has_norms = any(isinstance(each, torch.nn.BatchNorm2d) for each in source.module.modules())
    module = fuse(source.module) if has_norms else source.module
    inputs = (x.double() if x.is_floating_point() else x for x in source.inputs.values())
    scores = module.double().requires_grad_()(*inputs)
    torch.nn.functional.cross_entropy(scores.flatten(0, -2), source.labels.flatten()).backward()
    return list(module.parameters())


def gradients_by_initializer(parameters, path):
    """Exporters rename weights, so each is found by its values.

    One that they copy, as GPT-2's embedding, has the key "a + b.T".
    """
    initializers = {
        each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer
    }
    forms = initializers | {f"{name}.T": w.T for name, w in initializers.items() if w.ndim == 2}
    gradients = {}
    for parameter in parameters:
        value = parameter.detach().numpy()
        found = [
            name
            for name, form in forms.items()
            if form.shape == value.shape and np.allclose(form[:8], value[:8], rtol=1e-4, atol=1e-6)
        ]
        assert found, f"{path} lacks a parameter of the shape {value.shape}"
        gradients[" + ".join(found)] = parameter.grad.float().numpy()
    return gradients


def prepare_exports(load, folder):
    for exporter in ("torchscript", "dynamo"):
        path = folder / f"{load.__name__}-{exporter}.onnx"
        if path.with_suffix(".npz").exists():
            continue
        torch.manual_seed(0)
        source = load()
        if not path.exists():
            export(source, path, dynamo=exporter == "dynamo")
        gradients = gradients_by_initializer(with_gradients(source), path)
        np.savez(path.with_suffix(".gradients.npz"), **gradients)
        np.savez(path.with_suffix(".npz"), **source.inputs, labels=source.labels)


def prepare_minilm(folder):
    if (folder / "minilm.npz").exists():
        return
    name = "Xenova/all-MiniLM-L6-v2"
    if not (folder / "minilm.onnx").exists():
        shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), folder / "minilm.onnx")
    inputs = tokens(name)
    inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
    targets = np.random.default_rng(0).normal(size=(*inputs["input_ids"].shape, 384))
    np.savez(folder / "minilm.npz", **inputs, labels=targets)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    prepare_minilm(folder)
    prepare_exports(resnet18, folder)
    prepare_exports(distilgpt2, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
