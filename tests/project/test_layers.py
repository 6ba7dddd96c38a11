"""Includes run one way: between layers, and between the folders of a layer."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src"
LAYERS = re.findall(r"add_subdirectory\((\w+)\)", (SOURCE / "CMakeLists.txt").read_text())
# From the bottom up. The files of the layer's own folder stand above them all.
FOLDERS = {
    "graph": ["onnx", "ir", "optimizers", "ops", "transforms", "lowering"],
    "train": ["options", "weights", "steps", "losses", "passes", "figures", "run", "report"],
}
# The layer of each folder of public headers, and of the headers that are exceptions.
PUBLIC = {"poplar": "poplar", "popart": "graph", "abele": "train"} | dict.fromkeys(
    ("popops", "poplin", "popnn", "poprand", "poputil", "gcl"), "poplibs"
)
EXCEPTIONS = {
    "core": "abele/array abele/data_type abele/error abele/version",
    "runtime": "abele/ranks abele/profile",
    "graph": "abele/onnx_model",
    "popart": "popart/session popart/builder popart/builder.gen popart/graphcoreopset",
    "data": "abele/dataset abele/new_model",
}


def includes(folder):
    for path in sorted(folder.rglob("*.[ch]pp")):
        if "headers" not in path.parts:  # Those are for users' codelets.
            for header in re.findall(r'#include "(.+/.+)"', path.read_text()):
                yield path.relative_to(ROOT), Path(header)


def layer_of(header):
    if (SOURCE / header).exists():
        return header.parts[0]
    name = str(header.with_suffix(""))
    named = (layer for layer, names in EXCEPTIONS.items() if name in names.split())
    return next(named, PUBLIC[header.parts[0]])


def includes_of(layer, forbidden):
    return [
        f"{path} includes {header}"
        for path, header in includes(SOURCE / layer)
        if layer_of(header) in forbidden
    ]


def test_layers_include_only_downward():
    assert LAYERS[0] == "core"
    assert sorted(LAYERS) == sorted(path.name for path in SOURCE.iterdir() if path.is_dir())
    for height, layer in enumerate(LAYERS):
        assert not includes_of(layer, LAYERS[height + 1 :])


def test_nothing_above_poplar_includes_a_back_end():
    assert includes_of("poplar", ["cpu"])
    for layer in [*LAYERS[LAYERS.index("poplar") + 1 :], "../python"]:
        assert not includes_of(layer, ["cpu"])


@pytest.mark.parametrize("layer", ["models", "data", "train"])
def test_training_does_not_go_through_popart(layer):
    assert not includes_of(layer, ["popart"])


def test_data_knows_no_operator():
    used = {
        header.parts[1] for _, header in includes(SOURCE / "data") if header.parts[0] == "graph"
    }
    assert used <= {"onnx"}


@pytest.mark.parametrize("layer", FOLDERS)
def test_the_folders_of_a_layer_include_only_downward(layer):
    folders = FOLDERS[layer]
    assert sorted(folders) == sorted(p.name for p in (SOURCE / layer).iterdir() if p.is_dir())
    for height, folder in enumerate(folders):
        upward = [
            f"{path} includes {header}"
            for path, header in includes(SOURCE / layer / folder)
            if header.parts[0] == layer and header.parts[1] not in folders[: height + 1]
        ]
        assert not upward


def test_public_headers_include_no_private_ones():
    headers = [header for _, header in includes(ROOT / "include")]
    assert headers
    assert not [header for header in headers if (SOURCE / header).exists()]


def test_only_typed_functions_name_an_operator_to_build_it():
    by_name = re.compile(r'\b(call\(|emit\([\w.()]+, )\s*"[A-Z]')
    naming = {path.name for path in SOURCE.rglob("*.[ch]pp") if by_name.search(path.read_text())}
    assert naming == {"value.cpp", "functions.hpp"}
