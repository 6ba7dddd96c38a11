"""Infinities, NaNs and singular matrices, against NumPy. And opsets that do not exist yet."""

import itertools

import numpy as np
import onnx
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose

import abele
import abele.backend

ALLOWED = np.tril(np.ones((4, 4), bool), -1)


def masked(body, opset=17):
    """The first row of `s` is all masked."""
    graph = f"""(float[N, 4, 4] x) => (float[N, 4, 4] y) {{
        raw = MatMul(x, w)
        s = Add(raw, bias)
        {body}
    }}"""
    bias = np.where(ALLOWED, 0, -np.inf).astype(np.float32)
    model = parse(graph, opset, w=normal(4, 4), bias=bias, zero=np.float32(0), allowed=ALLOWED)
    return abele.Trainer(model.SerializeToString(), loss="mse", train=["w"])


@pytest.mark.parametrize(
    ("body", "formula"),
    [
        (
            "p = Softmax(s) bad = IsNaN(p) y = Where(bad, zero, p)",
            lambda s, total: np.exp(s - total),
        ),
        ("p = LogSoftmax(s) y = Where(allowed, p, zero)", lambda s, total: s - total),
        ("p = ReduceLogSumExp<axes = [2]>(s) y = Where(allowed, p, zero)", lambda _, total: total),
    ],
)
def test_a_masked_row_that_is_discarded_gives_no_gradient(body, formula):
    x, labels = normal(2, 4, 4), normal(2, 16).reshape(2, 4, 4)

    def loss(w):
        s = x @ w
        total = np.log(np.maximum((np.exp(s) * ALLOWED).sum(-1, keepdims=True), 1e-99))
        return ((np.where(ALLOWED, formula(s, total), 0) - labels) ** 2).mean()

    w, steps = normal(4, 4).astype(float), 1e-6 * np.eye(16).reshape(16, 4, 4)
    expected = [(loss(w + step) - loss(w - step)) / 2e-6 for step in steps]
    assert_allclose(masked(body).gradients(x, labels)["w"].ravel(), expected, atol=1e-5)


def test_a_masked_row_that_reaches_the_loss_is_a_divergence():
    with pytest.raises(abele.Divergence, match=r"Softmax\) made the first NaN"):
        masked("y = Softmax(s)").train(normal(2, 4, 4), normal(2, 4, 4))


@pytest.mark.parametrize(
    ("body", "slope"),
    [
        ("odd = Log(x) y = Where(positive, odd, zero)", 1 / 4),
        ("odd = Sqrt(x) y = Where(positive, odd, zero)", 1 / 4),
        ("odd = Div(one, x) y = Where(positive, odd, zero)", -1 / 16),
        ("n = Neg(x) e = Exp(n) odd = Add(e, one) y = Reciprocal(odd)", 1 / (2 + 2 * np.cosh(4))),
    ],
)
def test_an_infinity_or_nan_that_is_discarded_gives_no_gradient(body, slope):
    graph = f"""(float[N, 3] x) => (float total) {{
        positive = Greater(x, zero)
        {body}
        total = ReduceSum<keepdims = 0>(y)
    }}"""
    model = parse(graph, zero=np.float32(0), one=np.float32(1))
    x = np.float32([[-200, -200 if "Exp" in body else 0, 4]])
    found = abele.Trainer(model.SerializeToString(), loss="total").gradients(x, of="x")["x"]
    assert_allclose(found, [[0, 0, slope]], rtol=1e-5)


def cofactors(matrix):
    def cofactor(i, j):
        return (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(matrix, i, 0), j, 1))

    return [[cofactor(i, j) for j in range(len(matrix))] for i in range(len(matrix))]


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_the_gradient_of_det_is_the_cofactors_at_any_rank(size):
    random = np.random.default_rng(size)
    x = np.float32(
        [
            random.integers(-1, 2, (size, rank)) @ random.integers(-1, 2, (rank, size))
            for rank in range(size + 1)
            for _ in range(20)
        ]
    )
    graph = (
        f"(float[N, {size}, {size}] x) => (float y) {{ d = Det(x) y = ReduceSum<keepdims = 0>(d) }}"
    )
    trainer = abele.Trainer(parse(graph).SerializeToString(), loss="y")
    assert_allclose(trainer.gradients(x, of="x")["x"], [cofactors(m) for m in x], atol=1e-3)


@pytest.mark.parametrize("odd", [np.nan, np.inf])
@pytest.mark.parametrize("where", ["x", "w", "dy"])
def test_a_convolution_spoils_only_what_reads_the_odd_value(odd, where):
    """These sizes get Winograd's method, with tiles that hang over the edge."""
    given = {"x": normal(3, 17, 21, 20), "w": normal(19, 17, 3, 3), "dy": normal(3, 19, 19, 18)}
    given[where][1, 2, 0, 1] = odd
    given[where][2, 16, -1, -1] = -odd
    x, w, dy = given.values()
    expected = {"y": np.zeros(dy.shape), "x": np.zeros(x.shape), "w": np.zeros(w.shape)}
    with np.errstate(invalid="ignore"):
        for i, j in itertools.product(range(3), repeat=2):
            window = np.s_[:, :, i : i + 19, j : j + 18]
            expected["y"] += np.einsum("nihw,oi->nohw", x[window], w[..., i, j])
            expected["x"][window] += np.einsum("nohw,oi->nihw", dy, w[..., i, j])
            expected["w"][..., i, j] = np.einsum("nohw,nihw->oi", dy, x[window])
    if where == "w":
        del expected["x"]  # At the border, that weight also meets the zeros that pad the gradient.

    graph = """(float[N, 17, 21, 20] x, float[N, 19, 19, 18] dy) => (float total) {
        y = Conv(x, w)
        terms = Mul(y, dy)
        total = ReduceSum<keepdims = 0>(terms)
    }"""
    trainer = abele.Trainer(parse(graph, w=w).SerializeToString(), loss="total")
    data = {"x": x, "dy": dy}
    found = trainer.predict(data, "y") | trainer.gradients(data, of=["x", "w"])
    for name, wanted in expected.items():
        assert_allclose(found[name], wanted, atol=2e-3, err_msg=name)


def test_a_convolution_in_half_with_constant_weights_contains_a_nan():
    graph = "(float16[N, 16, 32, 32] x) => (float16[N, 16, 30, 30] y) { y = Conv(x, w) }"
    model = parse(graph, w=normal(16, 16, 3, 3).astype(np.float16))
    trainer = abele.Trainer(model.SerializeToString())
    x = normal(2, 16, 32, 32).astype(np.float16)
    expected = trainer.predict(x)["y"]
    x[1, 3, 13, 17] = expected[1, :, 11:14, 15:18] = np.nan
    assert_allclose(trainer.predict(x)["y"], expected, rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("domain", "node"),
    [
        ("", "Softmax"),
        ("ai.onnx.ml", "ai.onnx.ml.Binarizer"),
        ("com.microsoft", "com.microsoft.Gelu"),
        ("ai.graphcore", "ai.graphcore.Nop"),
    ],
)
def test_an_opset_from_the_future_is_refused(domain, node):
    def run(version):
        model = parse(f"(float[N, 4] x) => (float[N, 4] y) {{ y = {node}(x) }}")
        del model.opset_import[:]
        for entry in ({"": 17, "unused": 99} | {domain: version}).items():
            model.opset_import.append(onnx.helper.make_opsetid(*entry))
        abele.Trainer(model.SerializeToString()).predict(normal(2, 4))

    newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": 5}.get(domain, 1)
    run(newest)
    with pytest.raises(
        abele.Error, match=f"opset {newest + 1} of {domain or 'ai.onnx'},.* {newest}"
    ):
        run(newest + 1)


@pytest.mark.parametrize(("largest", "summed"), [(1, 1), (0, 1), (1, 0)])
def test_a_log_softmax_is_recognised_only_along_one_axis(largest, summed):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 11]>
        spelt (float[3, 3] x) => (float[3, 3] y, float[3, 3] e) {{
            m = ReduceMax<axes = [{largest}]>(x)
            d = Sub(x, m)
            e = Exp(d)
            s = ReduceSum<axes = [{summed}]>(e)
            l = Log(s)
            y = Sub(d, l)
        }}""")
    x = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)
    d = x - x.max(largest, keepdims=True)
    y, e = abele.backend.run_model(model, [x])
    np.testing.assert_allclose(y, d - np.log(np.exp(d).sum(summed, keepdims=True)), rtol=1e-5)
    np.testing.assert_allclose(e, np.exp(d), rtol=1e-5)


def test_an_operator_below_opset_6_runs_unless_it_has_changed():
    def run(body):
        model = onnx.parser.parse_model(f"""
            <ir_version: 3, opset_import: ["": 1]>
            old (float[2] x) => (float[2] y) {{ {body} }}""")
        return abele.backend.run_model(model, [np.float32([-1, 2])])[0].tolist()

    assert run("y = Relu<consumed_inputs = [0]>(x)") == [0, 2]
    with pytest.raises(abele.Error, match="opset 1, and Abele needs 5 or later for Reshape"):
        run("y = Reshape<shape = [2]>(x)")
    assert run("y = Selu(x)")[1] == np.float32(1.0507) * 2
    doubled = """a = Unsqueeze<axes = [0, 1, 2]>(x)
                 b = Upsample<height_scale = 2.0, width_scale = 1.0>(a)
                 y = ReduceSum<axes = [0, 1, 2], keepdims = 0>(b)"""
    assert run(doubled) == [-2, 4]
