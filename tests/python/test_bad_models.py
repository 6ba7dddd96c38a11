"""Models that are wrong, or too large, get an error that names the cause."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper

import abele.backend

HEADER = '<ir_version: 8, opset_import: ["": 18, "ai.graphcore": 1, "ai.abele": 1, "local": 1]>'
X = np.ones((2, 3), np.float32)
LARGEST = 2**63 - 1


def model_of(body, functions=(), **inputs):
    texts = [f'<domain: "local", opset_import: ["": 18, "local": 1]> {each}' for each in functions]
    model = onnx.parser.parse_model(f"{HEADER} g () => (float y) {{ {body} }} {' '.join(texts)}")
    for name, value in inputs.items():
        kind = helper.np_dtype_to_tensor_dtype(np.asarray(value).dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, kind, np.shape(value)))
    return model


def run(body, functions=(), **inputs):
    inputs = {name: np.asarray(value) for name, value in ({"x": X} | inputs).items()}
    return abele.backend.run_model(model_of(body, functions, **inputs), inputs)[0]


def refusal(work, *arguments, **keywords):
    with pytest.raises(abele.Error) as caught:
        work(*arguments, **keywords)
    assert not isinstance(caught.value, abele.InternalError), caught.value
    return str(caught.value)


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>() "


def loop(trips, body, condition="go"):
    """Computes y from x. The body computes its own."""
    return f"""go = Constant<value = bool {{1}}>() trips = Constant<value_int = {trips}>()
        y = Loop(trips, {condition}, x) <body = b (i, k, x) => (l, y) {{
            l = Identity(k) {body}
        }}>"""


def nested_loops(trips, depth, innermost):
    return innermost if depth == 0 else loop(trips, nested_loops(trips, depth - 1, innermost))


GROWS = "y = Concat<axis = 0>(x, x)"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("z = Neg(a) a = Add(x, b) b = Neg(a) y = Neg(z)", r"a cycle: the (Add|Neg) .* \[\"[ab]\""),
        ("y = Add(x, y)", "a cycle"),
        ("y = Neg(x) y = Abs(x)", "two tensors have the name 'y'"),
        ("y = Add(x, nowhere)", "its input 'nowhere' is not"),
        ("z = Neg(x)", "'y' is not a tensor of the model"),
        (ints("s", 2, -3) + "y = ConstantOfShape(s)", "has a negative dimension"),
        (ints("s", 2**40, 2**40, 1) + "y = ConstantOfShape(s)", "too many elements"),
        (ints("s", 2**30, 2**30, 0) + "y = ConstantOfShape(s)", "too many elements"),
        (ints("s", *range(63)) + "y = Unsqueeze(x, s)", "65 axes, and the limit is 64"),
        (ints("s", 2**36, 2, 3) + "e = Expand(x, s) y = Neg(e)", r"takes .*T, but"),
        (ints("s", 2**38) + "c = ConstantOfShape(s) y = Cos(c)", "its constants takes 1T, but"),
        ("y = ai.abele.Unslice<shape = [1], starts = [0], ends = [9]>(x)", "unsupported operator"),
        (loop(10_001, GROWS), "a trip count of at most 10000, since a turn takes"),
        (loop(LARGEST, "y = Neg(x)", '""'), "nothing ends it within the limit"),
        (nested_loops(100, 20, "y = Neg(nowhere)"), "its input 'nowhere' is not"),
        (ints("s", 2**19, 2**19) + "c = ConstantOfShape(s) y = Det(c)", "the limit is 1000000"),
        (
            ints("s", 2**38) + "c = ConstantOfShape(s) l = SplitToSequence(c) y = SequenceErase(l)",
            "may have at most 10000",
        ),
    ],
    ids=range(17),
)
def test_a_bad_graph_is_refused(body, cause):
    assert re.search(cause, refusal(run, body))


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("GRU(r, w, w, , , h)", "input 5 must have the shape [1, 1, 1]"),
        ("ConvInteger(r, s, , h0)", "at least one spatial axis"),
        ("com.microsoft.MultiHeadAttention<num_heads = 1>(r, r, r, s)", "out of range for rank 0"),
        (f"LRN<size = {-LARGEST}>(r)", "must be 4 numbers from 0"),
        (f"ConvTranspose<output_padding = [{LARGEST}]>(r, r)", "too many elements"),
        ("Conv<dilations = [2147483647]>(r, k)", "reaches past 2147483647"),
        (f"DeformConv<group = {2**60}>(k, k, k)", "too many elements"),
    ],
)
def test_inputs_and_attributes_must_fit_the_operator(node, cause):
    shapes = {"r": (1, 1, 1), "w": (1, 3, 1), "k": (1, 1, 3), "h": (1, 1), "h0": (2,), "s": ()}
    inputs = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    assert cause in refusal(run, f"y = {node}", **inputs)


def test_functions_that_multiply_are_refused():
    def calls(count, body):
        functions = [
            f"F{i} <g> (x) => (y) {{ {body.replace('NEXT', f'local.F{i + 1}')} }}"
            for i in range(count)
        ]
        return [*functions, f"F{count} <g> (x) => (y) {{ y = Neg(x) }}"]

    twice = "h = NEXT(x) y = NEXT(h)"
    assert run("y = local.F0(x)", calls(3, twice)).tolist() == X.tolist()
    assert "the limit is 1000000" in refusal(run, "y = local.F0(x)", calls(60, twice))
    assert run("y = local.F0(x)", calls(90, "y = NEXT(x)")).tolist() == (-X).tolist()
    assert "more than 100 deep" in refusal(run, "y = local.F0(x)", calls(5000, "y = NEXT(x)"))
    assert "calls itself" in refusal(run, "y = local.F0(x)", ["F0 (x) => (y) { y = local.F0(x) }"])

    both = "z = If(x) <then_branch: graph = @g, else_branch: graph = @g>"
    passing = calls(60, f"y = NEXT<g = doubled () => (z) {{ {both} }}>(x)")
    start = "y = local.F0<g = first () => (z) { z = Neg(x) }>(x)"
    assert "the limit is 1000000" in refusal(run, start, passing)


@pytest.mark.parametrize("depth", [24, 25, 60])
def test_graphs_nest_to_a_limit(depth, tmp_path):
    def field(number, payload):
        size, length = len(payload), b""
        while size >= 128:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + payload

    # By hand, since Python's protobuf would refuse too.
    graph = b""
    for _ in range(depth):
        attribute = onnx.AttributeProto(name="body", type="GRAPH").SerializeToString()
        graph = field(1, field(5, attribute + field(6, graph)))
    path = tmp_path / "deep.onnx"
    path.write_bytes(model_of("y = Neg(x)", x=X).SerializeToString() + field(7, graph))
    if depth == 24:
        abele.Trainer(path)
    else:
        assert "nested more than 24 deep" in refusal(abele.Trainer, path)
        assert "nested more than 24 deep" in refusal(abele.Trainer, path.read_bytes())


def test_a_file_of_countless_nodes_is_not_read_to_its_end(tmp_path):
    nodes = b"\x0a\x00" * 2**20
    (tmp_path / "model.onnx").write_bytes(b"\x3a\x80\x80\x80\x01" + nodes)
    assert "more nodes than the limit of 1000000" in refusal(abele.Trainer, tmp_path / "model.onnx")


def test_shuffles_do_not_cut_a_view_into_its_elements():
    steps = "".join(f"u{i} = Transpose(t{i}) t{i + 1} = Reshape(u{i}, s) " for i in range(6))
    wanted = values = np.arange(35, dtype=np.float32).reshape(7, 5)
    for _ in range(6):
        wanted = wanted.T.reshape(7, 5)
    assert (run(ints("s", 7, 5) + steps + "y = Identity(t6)", t0=values) == wanted).all()

    huge = ints("s", 1_000_003, 999_983) + "z = ReduceSum(x) e = Expand(z, s) t0 = Neg(e) "
    assert "program takes" in refusal(run, huge + steps + "y = ReduceSum(t6)")


INDEXED = [
    ("y = Gather(x, i)", (1,)),
    ("y = GatherElements(x, i)", (2, 3)),
    ("y = GatherND(x, i)", (1, 2)),
    ("y = ScatterElements(x, i, x)", (2, 3)),
    ('y = ScatterElements<reduction = "max">(x, i, x)', (2, 3)),
    ("y = ScatterND(x, i, x)", (2, 1)),
    ("y = ai.graphcore.ScatterReduce<axis = 0, axis_size = 2>(x, i)", (2,)),
    ("y = NegativeLogLikelihoodLoss(x, i)", (2,)),
    ("y = SoftmaxCrossEntropyLoss(x, i)", (2,)),
    ("y = ai.graphcore.Nll(x, i)", (2,)),
    (ints("s", 1, 2, 3) + "r = Reshape(x, s) y = MaxUnpool<kernel_shape = [1]>(r, i)", (1, 2, 3)),
]


@pytest.mark.parametrize("index", [6, -7, LARGEST, -LARGEST - 1])
@pytest.mark.parametrize(("body", "shape"), INDEXED)
def test_an_index_out_of_range_is_refused_as_the_model_runs(body, shape, index):
    assert f"index {index} is out of range" in refusal(run, body, i=np.full(shape, index))


def test_one_hot_turns_nothing_on_for_an_index_out_of_range():
    body = "d = Constant<value_int = 2>() y = OneHot(i, d, v)"
    hot = run(body, i=[2, -3, LARGEST, -LARGEST - 1, -1], v=np.float32([0, 1]))
    assert hot.tolist() == [[0, 0]] * 4 + [[0, 1]]


@pytest.mark.parametrize("kind", [np.int8, np.int16, np.int32, np.int64])
def test_integer_division_does_not_trap(kind):
    lowest = np.iinfo(kind).min
    operands = {"a": np.array([7, lowest] * 40, kind), "b": np.array([0, -1] * 40, kind)}
    assert run("y = Div(a, b)", **operands).tolist() == [0, lowest] * 40
    assert run("y = Mod(a, b)", **operands).tolist() == [0, 0] * 40


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("body", "weight_size", "cause"),
    [
        (
            ints("s", 2**27, 2, 3) + "e = Expand(x, s) h = Softmax<axis = 0>(e)"
            " z = ReduceMax<keepdims = 0>(h) y = Mul(x, z)",
            1,
            "program",
        ),
        (
            ints("s", 2**30) + "c = ConstantOfShape(s) h = Cos(c) z = ReduceSum(x) t = Mul(h, z)"
            " u = ReduceMax(t) y = Mul(x, u)",
            1,
            "its constants",
        ),
        ("h = ReduceSum(w) y = Mul(x, h)", 2**30, r"tensor 'w': FLOAT of shape \[1073741824\]"),
    ],
    ids=["activations", "constants", "weights"],
)
def test_under_a_cap_on_memory_the_error_gives_the_sizes(body, weight_size, cause, tmp_path):
    model = model_of(body, x=X)
    weight = model.graph.initializer.add(
        name="w", data_type=onnx.TensorProto.FLOAT, dims=[weight_size]
    )
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="weights")
    with (tmp_path / "weights").open("wb") as sparse:
        sparse.truncate(4 * weight_size)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    np.savez(tmp_path / "data.npz", x=X)

    command = "ulimit -v 1048576 && abele run model.onnx --data data.npz --out y.npz --threads 1"
    child = subprocess.run(
        ["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert child.returncode == 1
    sizes = (
        r" takes [\d.]+G, but the limit on memory \(ulimit -v\) is 1G, and \d\d?\.?\d*M are in use"
    )
    assert re.search(cause + sizes, child.stderr), child.stderr


def test_a_chain_of_100000_nodes_runs_and_trains_on_a_small_stack():
    model = model_of("y = MatMul(x, t100000)", x=X)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((3, 3), 2, "f4"), "t0"))
    for i in range(100_000):
        kind = (
            "Identity"
            if i < 50_000
            else "Transpose"
            if i < 80_000
            else "Cast"
            if i < 90_000
            else "Neg"
        )
        node = model.graph.node.add(op_type=kind, input=[f"t{i}"], output=[f"t{i + 1}"])
        if kind == "Cast":
            node.attribute.add(name="to", type=onnx.AttributeProto.INT, i=onnx.TensorProto.FLOAT)

    def work():
        trainer = abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.25, train=["t0"])
        outputs = trainer.predict(X)
        trainer.train_batch(X, np.zeros_like(X))
        return outputs["y"], trainer.weights()["t0"]

    usual = threading.stack_size(512 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            y, weight = pool.submit(work).result()
    finally:
        threading.stack_size(usual)
    assert (y == 6).all()
    # Each weight reaches two of the six outputs, whose gradients are 2 * 6 / 6.
    np.testing.assert_allclose(weight, np.full((3, 3), 2 - 0.25 * 4), rtol=1e-6)
