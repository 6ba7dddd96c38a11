"""New heads and adapters on quantised, fused and 16-bit models, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import quantization

import abele

LABELS = np.arange(48) % 3
X = (2 * normal(3, 16)[LABELS] + normal(48, 16)) / 2
STORED = {
    "up": normal(16, 12) / 4,
    "up_bias": normal(12) / 4,
    "head": normal(12, 5) / 4,
    "head_bias": normal(5) / 4,
}
HEAD = "a = Tanh(h) s = MatMul(a, head) y = Add(s, head_bias)"
NETS = {
    "MatMul": f"p = MatMul(x, up) h = Add(p, up_bias) {HEAD}",
    "Gemm": "h = Gemm(x, up, up_bias) a = Relu(h) s = Gemm(a, head, head_bias) y = Softmax(s)",
}
CONVOLUTION = """h = Gemm(x, up, up_bias) a = Tanh(h) p = Reshape(a, as_pixel)
    s = Conv(p, filters, head_bias) y = Flatten(s)"""


def net(nodes, opset=17, **stored):
    model = parse(f"(float[N, 16] x) => (float[N, 5] y) {{ {nodes} }}", opset, **STORED | stored)
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def run(model, x=X):
    """Without optimisations, some of which would round what the file does not."""
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, {"x": x})[0]


def quantised(folder, nodes, form, per_channel=False, opset=17, **stored):
    source, target = folder / "float.onnx", folder / "codes.onnx"
    onnx.save(net(NETS.get(nodes, nodes), opset, **stored), source)
    # Seven bits, since some CPUs saturate the sums of eight.
    options = {"per_channel": per_channel, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, **options)
    else:
        batches = iter([{"x": X}])
        reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
        quantization.quantize_static(
            source, target, reader, quantization.QuantFormat[form], **options
        )
    return onnx.load(target)


def hand_written(form):
    """Both layers as one of ONNX Runtime's own operators."""
    nodes, stored = [], {}
    for x, name, y in [("x", "up", "h"), ("a", "head", "y")]:
        weight, bias = STORED[name], f"{name}_bias"
        inputs, outputs = weight.shape
        stored[f"{name}_s"], stored[f"{name}_z"] = np.float32(0.02), np.int8(0)
        stored[name] = np.round(weight / 0.02).astype(np.int8)
        if form == "MatMulNBits":
            stored[name] = np.random.default_rng(0).integers(256, size=(outputs, 1, 8), dtype="u1")
            stored[f"{name}_s"] = np.full(outputs, 0.05, np.float32)
            sizes = f"K = {inputs}, N = {outputs}, bits = 4, block_size = 16"
            call = f'<{sizes}>({x}, {name}, {name}_s, "", "", {bias})'
        elif form == "DynamicQuantizeMatMul":
            call = f"({x}, {name}, {name}_s, {name}_z, {bias})"
        elif form == "MatMulIntegerToFloat":
            nodes.append(f"{x}q, {x}s, {x}z = DynamicQuantizeLinear({x})")
            call = f"({x}q, {name}, {x}s, {name}_s, {x}z, {name}_z, {bias})"
        elif form == "FusedMatMul":
            stored[name], call = weight.T, f"<transB = 1, alpha = 0.5>({x}, {name})"
        else:
            stored[name] = weight
            after = '"LeakyRelu", activation_alpha = 0.5' if y == "h" else '"Relu"'
            call = f"<activation = {after}>({x}, {name}, {bias})"
        nodes.append(f"{y} = com.microsoft.{form}{call} {'a = Tanh(h)' if y == 'h' else ''}")
    return net(" ".join(nodes), **stored)


FORMS = [
    *[
        (nodes, form, per_channel)
        for nodes in NETS
        for form in ["QDQ", "QOperator", "dynamic"]
        for per_channel in [False, True]
    ],
    ("MatMul", "QOperator", True, 11),
    ("MatMulNBits",),
    ("DynamicQuantizeMatMul",),
    ("MatMulIntegerToFloat",),
    ("FusedMatMul",),
    ("FusedGemm",),
]


@pytest.fixture(params=FORMS, ids=lambda form: "-".join(map(str, form)))
def given(request, tmp_path):
    form = request.param
    return hand_written(*form) if len(form) == 1 else quantised(tmp_path, *form)


def assert_alike(got, expected):
    """A value on the edge between two codes may go either way."""
    assert np.mean(abs(got - expected) < 1e-4) > 0.95


def trained_names(model, **options):
    return {each.name for each in abele.inspect(model, **options).weights if each.trained}


def test_adapters_learn_and_the_saved_model_gives_what_training_measured(given):
    [a, b] = sorted(trained_names(given, lora=2))
    assert (a[:2], a[-7:], b[-7:]) == ("up", ".lora_A", ".lora_B")
    model = given.SerializeToString()
    for _ in range(2):
        trainer = abele.Trainer(model, lora=2, lr=0.01)
        assert_alike(trainer.predict(X)["y"], run(model))
        history = trainer.train(X, LABELS, epochs=10)
        assert history[-1].training.loss < 0.98 * history[0].training.loss
        model = trainer.model()
        assert_alike(run(model), trainer.predict(X)["y"])
        assert len(trained_names(model, lora=2)) == 2


def test_a_new_head_is_of_floats_and_is_not_clipped(given):
    trainer = abele.Trainer(given, classes=3, lr=0.05)
    trainer.train(X, LABELS, epochs=60)
    assert trainer.weights()["head"].size == 12 * 3
    saved = trainer.model()
    assert_alike(run(saved), trainer.predict(X)["y"])
    assert (run(saved).argmax(1) == LABELS).mean() > 0.9
    nodes = onnx.load_from_string(saved).graph.node
    [head] = (i for i, node in enumerate(nodes) if "head" in node.input)
    assert not any("uantize" in node.op_type for node in nodes[head:])


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantised_convolution_is_a_head(form, tmp_path):
    stored = {"as_pixel": [0, 12, 1, 1], "filters": normal(5, 12, 1, 1)}
    trainer = abele.Trainer(quantised(tmp_path, CONVOLUTION, form, **stored), classes=3, lr=0.05)
    trainer.train(X, LABELS, epochs=60)
    assert trainer.weights()["filters"].shape == (3, 12, 1, 1)
    assert (run(trainer.model()).argmax(1) == LABELS).mean() > 0.9


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_quantised_probabilities_get_no_second_softmax(form, tmp_path):
    given = quantised(tmp_path, "Gemm", form)
    expected = -np.log(run(given.SerializeToString())[range(48), LABELS]).mean()
    assert abele.Trainer(given).evaluate(X, LABELS).loss == pytest.approx(expected, rel=0.01)


def test_an_adapter_on_codes_adds_its_product():
    trainer = abele.Trainer(hand_written("MatMulNBits"), lora=2, lora_alpha=3)
    before = trainer.predict(X, "h")["h"]
    trainer.set_weights({"up.lora_B": normal(12, 2)})
    change = 1.5 * X @ (normal(12, 2) @ trainer.weights()["up.lora_A"]).T
    assert_allclose(trainer.predict(X, "h")["h"], before + change, atol=1e-5)


@pytest.mark.parametrize("kind", ["float16", "float"])
def test_a_16_bit_matrix_keeps_an_adapter_that_is_below_its_last_place(kind, tmp_path):
    """The inputs sum to 0, so all that is left of the result is the adapter's part."""
    nodes = "y = MatMul(x, w)" if kind == "float16" else "f = Cast<to = 1>(w) y = MatMul(x, f)"
    ones = np.ones((2, 2), np.float16)
    x = np.array([[1, -1]], np.float16 if kind == "float16" else np.float32)
    given = parse(f"({kind}[N, 2] x) => ({kind}[N, 2] y) {{ {nodes} }}", w=ones)
    trainer = abele.Trainer(given, lora=1, lora_weights=["w"])
    trainer.set_weights(
        {"w.lora_A": np.float32([[0.01, 0]]), "w.lora_B": np.float32([[0.01], [0]])}
    )
    trainer.save(tmp_path / "saved.onnx")
    assert_allclose(run((tmp_path / "saved.onnx").read_bytes(), x), [[1e-4, 0]], rtol=0.01)
    assert_array_equal(abele.Trainer(tmp_path / "saved.onnx").weights()["w"], ones)


QKV = np.round(normal(4, 12) * 16).astype(np.int8)
ATTENTIONS = {
    "float": ("y = com.microsoft.Attention<num_heads = 2>(x, qkv, b)", QKV / np.float32(32)),
    "codes": (
        """q, s, z = DynamicQuantizeLinear(x)
        y = com.microsoft.QAttention<num_heads = 2>(q, qkv, b, s, step, "", z, zero)""",
        QKV,
    ),
}


@pytest.mark.parametrize("form", ATTENTIONS)
def test_adapters_inside_fused_attention(form):
    nodes, qkv = ATTENTIONS[form]
    stored = {"qkv": qkv, "b": normal(12), "step": np.float32(1 / 32), "zero": np.int8(0)}
    given = parse(f"(float[N, 3, 4] x) => (float[N, 3, 4] y) {{ {nodes} }}", **stored)
    given.opset_import.add(domain="com.microsoft", version=1)
    x, labels = normal(8, 3, 4), normal(9, 3, 4)[:8]
    model = given.SerializeToString()
    for _ in range(2):
        trainer = abele.Trainer(model, lora=2, loss="mse", lr=0.02)
        assert_allclose(trainer.predict(x)["y"], run(model, x), atol=1e-4)
        history = trainer.train(x, labels, epochs=10)
        assert history[-1].training.loss < 0.95 * history[0].training.loss
        model = trainer.model()
        assert_allclose(run(model, x), trainer.predict(x)["y"], atol=1e-4)
    assert (onnx.load_from_string(model).graph.node == given.graph.node) == (form == "float")
