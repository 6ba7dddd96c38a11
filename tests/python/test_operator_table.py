"""Keeps the tables of docs/operators.md current. Run as a program, it writes them."""

from collections import Counter
from pathlib import Path

import onnx
from cases import ONNX_CASES
from own_cases import OWN_CASES
from test_operator_gradients import CHECKED
from unmatched_cases import FAILING

from abele import _core

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
MARK = "<!-- tests/python/test_operator_table.py writes the rest of this page. -->\n"

NAMES = {("" if domain == "ai.onnx" else domain, name) for domain, name in _core._operators()}
REGISTRY = {key for key in NAMES if key[0] not in ("ai.abele", "ai.graphcore")}
SCHEMAS = {(schema.domain, schema.name): schema for schema in onnx.defs.get_all_schemas()}


def maps_floats_to_floats(key):
    def has_floats(operands):
        return any("(float)" in kind for operand in operands for kind in operand.types)

    schema = SCHEMAS.get(key)
    takes = schema and (has_floats(schema.inputs) or schema.name == "If")
    return not schema or (takes and has_floats(schema.outputs))


def uses(cases):
    """An expanded case tests other operators than the one that it is named for."""
    return Counter(
        key for name, case in cases.items() if "expanded" not in name for key in case.operators()
    )


ALL = uses(ONNX_CASES | OWN_CASES)
FAILED = uses({name: ONNX_CASES[name] for name in FAILING})
DIFFERENCED = {key: count for key, count in uses(CHECKED).items() if maps_floats_to_floats(key)}


def row(key):
    forward = f"{ALL[key] - FAILED[key]} of {ALL[key]}" if ALL[key] else "no case"
    return f"| {key[1]} | {forward} | {DIFFERENCED.get(key, 'none')} |"


def tables():
    passing = len(ONNX_CASES) - len(FAILING)
    version = ".".join(onnx.__version__.split(".")[:2])
    lines = [
        "",
        f"Of ONNX {version}'s {len(ONNX_CASES):,} node cases on plain tensors, {passing:,} pass "
        f"({passing / len(ONNX_CASES):.1%}). Abele adds {len(OWN_CASES)} cases of its own, and",
        f"{len(CHECKED)} in all have their gradients checked.",
    ]
    for domain in sorted({domain for domain, _ in REGISTRY}):
        lines += [
            "",
            f"### {domain or 'ai.onnx'}",
            "",
            "| Operator | Forward | Gradient |",
            "|---|---|---|",
        ]
        lines += [row(key) for key in sorted(REGISTRY) if key[0] == domain]
        if missing := sorted(key[1] for key in SCHEMAS.keys() - REGISTRY if key[0] == domain):
            lines += ["", f"Not supported: {', '.join(missing)}."]
    graphcore = sorted(name for domain, name in NAMES if domain == "ai.graphcore")
    lines += [
        "",
        "### ai.graphcore",
        "",
        "Their cases are in [tests/popart/ops](../tests/popart/ops).",
        "",
    ]
    lines += [", ".join(graphcore) + "."]
    return "\n".join(lines) + "\n"


def page():
    return PAGE.read_text().partition(MARK)[0] + MARK + tables()


def test_the_page_is_current():
    assert PAGE.read_text() == page(), f"run: ./dev run python {__file__}"


def test_every_float_operator_has_its_gradient_checked():
    unchecked = {key[1] for key in REGISTRY - DIFFERENCED.keys() if maps_floats_to_floats(key)}
    random = {"Bernoulli", "RandomNormalLike", "RandomUniformLike"}
    constant = {"EyeLike", "MelWeightMatrix", "Range"}
    discrete = {"BitCast", "DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear"}
    discrete |= {"DynamicQuantizeLSTM", "OneHotEncoder"}
    discrete |= {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}
    discrete |= {name for domain, name in REGISTRY if domain and name.startswith("QLinear")}
    frozen = {"QEmbedLayerNormalization", "QGemm"}
    assert unchecked == random | constant | discrete | frozen


if __name__ == "__main__":
    PAGE.write_text(page())
