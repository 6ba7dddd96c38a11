"""No layer includes one above it, and no public header includes a private one."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "src" / "CMakeLists.txt").read_text())
# The layer of each folder of public headers. Those of include/abele have several.
PUBLIC = {"poplar": "poplar", "popart": "popart"} | dict.fromkeys(
    ("popops", "poplin", "popnn", "poprand", "poputil", "gcl"), "poplibs"
)
OWN = {"onnx_model": "popart", "profile": "cpu", "ranks": "ranks"} | dict.fromkeys(
    ("array", "data_type", "error", "version"), "core"
)


def includes(folder):
    for path in sorted(folder.rglob("*.[ch]pp")):
        for header in re.findall(r'#include "(.+/.+)"', path.read_text()):
            yield path, Path(header)


def layer_of(header):
    if (ROOT / "src" / header).exists():
        return header.parts[0]
    return OWN.get(header.stem, "train") if header.parts[0] == "abele" else PUBLIC[header.parts[0]]


def test_layers_include_only_downward():
    upward = [
        f"{path.relative_to(ROOT)} includes {header}"
        for height, layer in enumerate(LAYERS)
        for path, header in includes(ROOT / "src" / layer)
        # Those are the headers of users' codelets.
        if "headers" not in path.parts and LAYERS.index(layer_of(header)) > height
    ]
    assert LAYERS[0] == "core"
    assert not upward


def test_public_headers_include_no_private_ones():
    headers = [header for _, header in includes(ROOT / "include")]
    assert headers
    assert not [header for header in headers if (ROOT / "src" / header).exists()]
