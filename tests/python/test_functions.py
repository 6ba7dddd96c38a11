"""A model's local functions, against values worked out by hand."""

import numpy as np
import onnx
import onnxruntime
import pytest

import abele
import abele.backend

X = np.array([[-1, 2], [3, -4]], np.float32)


def model_of(body, *functions, weights=""):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    return onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18, "local": 1]>'
        f"model (float[n, 2] x) => (float[a, b] y) {weights} {{ {body} }}"
        + "".join(header + function for function in functions)
    )


def run(*parts):
    return abele.backend.run_model(model_of(*parts), X)[0].tolist()


LEAKY = "Leaky <slope: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"


def test_attributes_pass_through_nested_calls_or_take_their_defaults():
    outer = "Outer <s> (x) => (y) { y = local.Leaky<slope: float = @s>(x) }"
    assert run("y = local.Outer<s = 2.0>(x)", outer, LEAKY) == [[-2, 2], [3, -8]]
    assert run("y = local.Outer(x)", outer, LEAKY) == [[-0.5, 2], [3, -2]]
    assert run("t = local.Leaky(x)  y = local.Leaky(t)", LEAKY) == [[-0.25, 2], [3, -1]]


def test_inputs_and_outputs_may_be_left_out():
    clip = "Bound (x, low, high) => (same, y) { y = Clip(x, low, high)  same = Identity(x) }"
    one = "one = Constant<value_float = 1.0>()"
    assert run(f"{one}  t, y = local.Bound(x, one)", clip) == [[1, 2], [3, 1]]
    assert run(f'{one}  t, y = local.Bound(x, "", one)', clip) == [[-1, 1], [1, -4]]
    assert run("y = local.Bound(x)", clip) == X.tolist()


def test_a_branch_in_a_function_may_reuse_the_callers_names():
    choose = """Choose <k> (a) => (b) {
        yes = Constant<value = bool {1}>()
        b = If(yes) <
            then_branch = first () => (c) {
                x = local.Leaky<slope: float = @k>(a)
                c = Add(x, a)
            },
            else_branch = second () => (d) { d = Neg(a) }>
    }"""
    assert run("y = local.Choose<k = 3.0>(x)", choose, LEAKY) == [[-4, 4], [6, -16]]


def test_overloads_are_told_apart():
    model = model_of("y = local.F(x)", "F (x) => (y) { y = Neg(x) }", "F (x) => (y) { y = Abs(x) }")
    model.functions[1].overload = model.graph.node[0].overload = "abs"
    assert abele.backend.run_model(model, X)[0].tolist() == abs(X).tolist()


def test_only_a_function_may_import_onnx():
    model = model_of("y = local.Leaky(x)", LEAKY)
    del model.opset_import[0]
    assert abele.backend.run_model(model, X)[0].tolist() == [[-0.5, 2], [3, -2]]


def test_mistakes_name_the_function():
    with pytest.raises(abele.Error, match="function 'A' calls itself"):
        run("y = local.A(x)", "A (x) => (y) { y = local.B(x) }", "B (x) => (y) { y = local.A(x) }")
    with pytest.raises(abele.Error, match="function 'Leaky' has 1 and 1"):
        run("y = local.Leaky(x, x)", LEAKY)
    with pytest.raises(abele.Error, match="'F' has no tensor 'x'"):
        run("y = local.F(x)", "F (a) => (b) { b = Add(a, x) }")


def test_weights_train_through_functions_and_the_result_runs_elsewhere(tmp_path):
    model = model_of(
        "t = local.Linear(x, w)  y = local.Linear(t, w)",
        "Linear (x, w) => (y) { [product] y = MatMul(x, w) }",
        weights="<float[2, 2] w = {1, 0, 0, 1}>",
    )
    trainer = abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.5)
    trainer.train_batch(X, 4 * X)
    trainer.save(tmp_path / "trained.onnx")
    (y,) = onnxruntime.InferenceSession(tmp_path / "trained.onnx").run(None, {"x": X})
    # At the identity, each use of w has the gradient x' (y - 4x) / 2.
    w = np.eye(2) - 0.5 * 2 * X.T @ (X - 4 * X) / 2
    np.testing.assert_allclose(y, X @ w @ w, rtol=1e-5)
