"""Each version of each operator. ONNX's cases are written in recent opsets, so this rewrites them
in the older ones, and takes what they then mean from ONNX Runtime."""

import itertools
from collections import defaultdict

import onnx
import pytest
from cases import ONNX_CASES, Case, by_onnx_runtime, model_of
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as refusals
from own_cases import OWN_CASES
from unmatched_cases import FAILING

import abele.backend

CASES_PER_VERSION = 8
# Attributes that became inputs under another name.
FORMER_NAMES = {"constant_value": "value", "K": "k"}
# ONNX Runtime departs from the old versions' text on these, or takes an option that they lack.
UNSUITABLE = (
    "mvn_zero_variance",
    "onehot_negative",
    "onehot_out_of_range",
    "scatter_elements_mean",
    "scatternd_mean",
)


def schemas_of(case):
    opsets = {entry.domain: entry.version for entry in case.model.opset_import}
    names = [name for domain, name in case.operators() if not domain and onnx.defs.has(name)]
    return [onnx.defs.get_schema(name, opsets[""]) for name in names]


def label(schema):
    return f"{schema.name}-{schema.since_version}"


def rewritten(case, old):
    """None if the old version cannot say the same, or ONNX Runtime cannot run it."""
    (node,) = case.model.graph.node
    given = dict(zip((value.name for value in case.model.graph.input), case.inputs, strict=True))
    attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
    inputs = list(node.input)
    for index, formal in enumerate(schemas_of(case)[0].inputs[: len(inputs)]):
        former = FORMER_NAMES.get(formal.name, formal.name)
        if former in old.attributes and inputs[index] and given[inputs[index]].size:
            array = given[inputs[index]]
            is_list = old.attributes[former].type.name.endswith("S")
            attributes[former] = array.ravel().tolist() if is_list else array.flat[0].item()
            inputs[index] = ""
    while inputs and not inputs[-1]:
        inputs.pop()
    feeds = {name: given[name] for name in inputs if name}
    nodes = [helper.make_node(node.op_type, inputs, node.output, **attributes)]
    outputs = [name for name in node.output if name]
    model = model_of(nodes, feeds, outputs, max(old.since_version, 7))
    try:
        return Case(model, list(feeds.values()), by_onnx_runtime(model, feeds), case.rtol, 1e-5)
    except (
        refusals.Fail,
        refusals.InvalidGraph,
        refusals.InvalidArgument,
        refusals.NotImplemented,
        refusals.RuntimeException,
    ):
        return None


SOURCES = defaultdict(list)
TESTED = set()
for name, case in (ONNX_CASES | OWN_CASES).items():
    if name in FAILING or "expanded" in name or name.startswith(UNSUITABLE):
        continue
    schemas = schemas_of(case)
    TESTED.update(map(label, schemas))
    has_bfloat16 = any(x.dtype.name == "bfloat16" for x in case.inputs + case.outputs)
    if schemas and len(case.model.graph.node) == 1 and not has_bfloat16:
        SOURCES[schemas[0].name].append(case)
UNTESTED = {
    label(schema): schema
    for schema in onnx.defs.get_all_schemas_with_history()
    if schema.domain == ""
    and schema.name in SOURCES
    and not schema.deprecated
    and label(schema) not in TESTED
    and label(onnx.defs.get_schema(schema.name, max(schema.since_version, 6))) == label(schema)
}


@pytest.mark.parametrize("name", sorted(UNTESTED))
def test_a_version_without_cases_agrees_with_onnx_runtime(name):
    old = UNTESTED[name]
    candidates = (rewritten(case, old) for case in SOURCES[old.name])
    cases = list(itertools.islice(filter(None, candidates), CASES_PER_VERSION))
    assert cases
    for case in cases:
        case.check(abele.backend)
