"""Low-rank adapters, against the same model with its weights merged by NumPy."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import abele

random = np.random.default_rng(0)
IDS = random.integers(7, size=8)
LABELS = random.integers(7, size=8)
STORED = {
    name: random.normal(size=shape).astype(np.float32) / 2
    for name, shape in {
        "table": (7, 4),
        "up": (4, 5),
        "flip": (5, 4),
        "b": (5,),
        "head": (5, 7),
    }.items()
}
PLAIN = "h = Gemm(x, up, b) a = Tanh(h) y = MatMul(a, head)"


def model(nodes, weights=STORED):
    parsed = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net (int64[N] ids) => (float[N, 7] y) {{ x = Gather(table, ids) {nodes} }}""")
    read = {name for node in parsed.graph.node for name in node.input}
    parsed.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name) for name, value in weights.items() if name in read
    )
    return parsed


def adapted(trainer):
    return [name.removesuffix(".lora_A") for name in trainer.weights() if name.endswith("_A")]


@pytest.mark.parametrize(
    ("nodes", "name", "inputs_first"),
    [
        (PLAIN, "up", True),
        (PLAIN, "head", True),
        ("h = Gemm<transB = 1, alpha = 0.5>(x, flip, b) y = MatMul(h, head)", "flip", False),
        ("t = Transpose(flip) h = MatMul(x, t) y = MatMul(h, head)", "flip", False),
        ("t = Transpose(x) h = MatMul(flip, t) y = Gemm<transA = 1>(h, head)", "flip", False),
        ("h = Gemm<transA = 1, transB = 1>(up, x) y = Gemm<transA = 1>(h, head)", "up", True),
        ("h = Gemm<transB = 1>(x, flip) g = Transpose(h) y = Gemm<transA = 1>(g, head)", "head", 1),
        # Tied: to an embedding, and to its own transpose.
        ("a = Tanh(x) t = Transpose(table) y = MatMul(a, t)", "table", False),
        ("h = Gemm(x, up) g = Gemm<transB = 1>(h, up) y = Gemm<transB = 1>(g, table)", "up", True),
    ],
)
def test_an_adapter_acts_as_if_it_were_merged(nodes, name, inputs_first):
    trainer = abele.Trainer(model(nodes), lora=2, lora_alpha=3, lora_weights=[name])
    start = trainer.weights()
    assert not start[f"{name}.lora_B"].any()
    a, b = start[f"{name}.lora_A"], random.normal(size=start[f"{name}.lora_B"].shape) / 4
    trainer.set_weights({f"{name}.lora_B": b})
    orient = np.transpose if inputs_first else np.asarray
    merged = STORED | {name: (STORED[name] + 1.5 * orient(b @ a)).astype(np.float32)}
    plain = abele.Trainer(model(nodes, merged))

    assert_allclose(trainer.predict(IDS)["y"], plain.predict(IDS)["y"], atol=1e-5)
    whole = 1.5 * orient(plain.gradients(IDS, LABELS)[name])
    gradients = trainer.gradients(IDS, LABELS)
    assert sorted(gradients) == [f"{name}.lora_A", f"{name}.lora_B"]
    assert_allclose(gradients[f"{name}.lora_A"], b.T @ whole, atol=1e-5)
    assert_allclose(gradients[f"{name}.lora_B"], whole @ a.T, atol=1e-5)
    assert_allclose(abele.Trainer(trainer.model()).weights()[name], merged[name], atol=1e-6)


def test_the_saved_model_is_the_given_one_but_for_the_adapted_weights(tmp_path):
    trainer = abele.Trainer(model(PLAIN), lora=1, lr=0.05)
    history = trainer.train(IDS, LABELS, epochs=30)
    assert history[-1].training.loss < 0.9 * history[0].training.loss
    assert_array_equal(trainer.weights()["up"], STORED["up"])

    trainer.save(tmp_path / "saved.onnx")
    saved = onnx.load(tmp_path / "saved.onnx")
    up = abele.Trainer(saved).weights()["up"]
    assert saved == model(PLAIN, STORED | {"up": up})
    assert np.linalg.matrix_rank(up - STORED["up"], tol=1e-5) == 1
    [y] = onnxruntime.InferenceSession(tmp_path / "saved.onnx").run(None, {"ids": IDS})
    assert_allclose(y, trainer.predict(IDS)["y"], atol=1e-5)


def test_heads_and_embeddings_are_left_out_unless_they_are_named():
    tied = "h = Gemm(x, up) g = Gemm(h, flip) s = Gemm<transB = 1>(g, table) y = Mul(s, s)"
    assert adapted(abele.Trainer(model(PLAIN), lora=2)) == ["up"]
    assert adapted(abele.Trainer(model(tied), lora=2)) == ["flip", "up"]
    assert adapted(abele.Trainer(model(PLAIN), lora=2, lora_weights=["*"])) == ["head", "up"]


def test_a_new_head_and_named_weights_train_beside_the_adapters():
    trainer = abele.Trainer(model(PLAIN), lora=2, classes=9, train=["b"])
    assert sorted(trainer.gradients(IDS, LABELS)) == ["b", "head", "up.lora_A", "up.lora_B"]
    weights = abele.inspect(model(PLAIN), lora=2, classes=9).weights
    assert {each.name for each in weights if each.trained} == {"head", "up.lora_A", "up.lora_B"}


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        (PLAIN, {"lora": 0}, "rank must be at least 1"),
        (PLAIN, {"lora": 1, "lora_alpha": 0}, "alpha must be positive"),
        (PLAIN, {"lora_alpha": 1}, "only if it has a rank"),
        (PLAIN, {"lora": 1, "lora_weights": ["b"]}, "matches no weight to adapt"),
        ("y = Relu(x)", {"lora": 1}, "the model has none"),
        ("y = Gemm<transB = 1>(x, table)", {"lora": 1}, "such as 'table'"),
        (
            "h = MatMul(x, up) m = ReduceMax(up) y = Mul(h, m)",
            {"lora": 1, "lora_weights": ["up"]},
            "would also change the ReduceMax node 'm'",
        ),
    ],
)
def test_what_cannot_be_adapted_is_refused(nodes, options, message):
    with pytest.raises(abele.Error, match=message):
        abele.Trainer(model(nodes), **options)
