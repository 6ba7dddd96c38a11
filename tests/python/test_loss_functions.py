"""A loss of the user's own. Most of these functions run on NumPy's arrays too, as references."""

import gc
import math
import threading
import weakref

import loss_problems as problems
import numpy as np
import onnx.parser
import pytest
from loss_problems import CLASS, DIVISIONS, PAIRS, QUANTITIES, SOFT, YES, X, model
from numpy.testing import assert_allclose

import abele
from abele import symbolic as sy

LEVELS = np.array([0.1, 0.4, 0.6, 0.9])


def log_softmax(x):
    return sy.log_softmax(x) if isinstance(x, sy.Symbol) else problems.log_softmax(x)


def focal(scores, labels):
    logs = log_softmax(scores)[np.arange(len(scores)), labels]
    return -((1 - np.exp(logs)) ** 2 * logs).mean()


def quantile(output, labels):
    error = labels - output
    return np.maximum(LEVELS * error, (LEVELS - 1) * error).sum() / len(output) + 3


def dice(scores, masks):
    chances = 1 / (1 + np.exp(-scores))
    return 1 - 2 * (chances * masks).sum() / (chances.sum() + masks.sum())


def summed(output, labels):
    return np.abs(output - labels).sum() / 20


def by_size(output, labels):
    return (np.abs(output - labels) / len(output)).mean()


def by_size_in_a_list(output, labels):
    return (np.abs(output - labels) * (LEVELS / len(output))).mean()


def mean_first(output, labels):
    return (np.abs(output - labels).sum(0) * [1 / len(output), 0.1, 0.1, 0.1]).sum()


def ranking(output, labels):
    scores = output[:, 0]
    return (np.tanh(scores[:, None] - scores) * (labels[:, None] < labels)).mean()


def spread(output, labels):
    """One row is at the distance 0 from itself."""
    lengths = np.linalg.norm(output[:, None] - output, axis=-1)
    return lengths.mean() + output.std(0, ddof=1).mean()


def smoothed(scores, labels):
    rows = sy.one_hot(labels, 4) if isinstance(scores, sy.Symbol) else np.eye(4)[labels]
    return -(((0.8 * rows + 0.05) * log_softmax(scores)).mean(0) * LEVELS).sum()


def zero_first(output, labels):
    return (np.abs(output - labels).sum(0) * [0, 0.1, 0.1, 0.1]).sum()


def pairwise(output, labels):
    return np.where(labels[:, None] == labels, output @ output.T, 0).mean()


def distilled(output, labels):
    logs = log_softmax(output["y"] / 2)
    hard = np.take_along_axis(log_softmax(output["y"]), labels["labels"][:, None], 1)
    return -(labels["teacher"] * logs).sum(1).mean() - hard.mean() + (output["z"] ** 2).mean()


@pytest.mark.parametrize("division", DIVISIONS, ids=str)
@pytest.mark.parametrize(
    ("loss", "labels"), [(focal, CLASS), (quantile, QUANTITIES), (smoothed, CLASS)]
)
def test_a_mean_is_divided_and_its_padding_does_not_count(loss, labels, division, capfd):
    problems.assert_step(lambda y, z: loss(y, labels), labels, loss=loss, **division)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("division", DIVISIONS, ids=str)
def test_it_reads_outputs_and_labels_by_name(division):
    labels = {"labels": CLASS, "teacher": SOFT, "unread": np.zeros(11)}
    problems.assert_step(
        lambda y, z: distilled({"y": y, "z": z}, labels), labels, "yz", loss=distilled, **division
    )


@pytest.mark.parametrize("division", [{"accumulate": 3}, {"fixed": 12}], ids=str)
@pytest.mark.parametrize(
    ("loss", "labels"),
    [
        (dice, YES),
        (summed, SOFT),
        (by_size, SOFT),
        (zero_first, SOFT),
        (pairwise, CLASS),
        (by_size_in_a_list, SOFT),
        (mean_first, SOFT),
        (ranking, CLASS),
        (spread, CLASS),
    ],
)
def test_any_other_loss_takes_its_batch_whole_and_without_padding(loss, labels, division, capfd):
    problems.assert_step(lambda y, z: loss(y, labels), labels, loss=loss, **division)
    assert ("each batch runs whole" in capfd.readouterr().err) == ("accumulate" in division)


def test_an_epoch_has_the_mean_over_its_samples():
    problems.assert_epoch(lambda y, z: focal(y, CLASS), CLASS, loss=focal)


def test_it_reads_inputs_and_selected_tensors():
    def loss(output, labels):
        return ((output["h"][:, :3] - labels["x"]) ** 2).mean() + output["z"].mean()

    expected = loss({"h": np.tanh(X @ problems.WEIGHTS["u"]), "z": problems.forward()[1]}, {"x": X})
    trainer = abele.Trainer(model(), loss=loss, select="h,z", batch=4)
    assert trainer.evaluate(X).loss == pytest.approx(expected, rel=1e-5)


MATRIX = np.arange(8).reshape(4, 2)
EXPRESSIONS = """
    2 - x; x / n[:, None].clip(1); n / 2; 2**x; -x * 3; abs(x) ** 0.5; x @ MATRIX; MATRIX.T @ x.T
    LEVELS * x; np.float32(2) + x; m + 1; m * x; m.sum(1); m.mean(0); n.max(); x.min(1)
    x > 0; 0.5 >= x; n != 0; n < 1.5; ~m | (x < 0) & m; LEVELS < x; np.where(m, 1, x)
    np.log1p(x * x); np.sqrt(np.square(x)); np.tanh(x); np.log(np.exp(x)); np.minimum(x, 0)
    np.clip(x, -1, 0.5); x.clip(max=0); x.clip(LEVELS - 1, LEVELS); x.astype(int); n.astype(bool)
    x.sum((0, -1), keepdims=True); np.mean(x, axis=0); x.sum(()); x.argmax(1); x.max(0)
    x.reshape(-1, 2, 2).transpose(0, -1, 1); x.reshape((44,)); x[:, None].squeeze()
    np.concatenate([x, m], 1); np.stack([n, n * 2], -1); np.expand_dims(x, 0); np.take(x, n)
    x[3]; x[-1, 1:]; x[::-1]; x[8:2:-3, ::2]; x[..., -2]; x[None, ..., None]; x[:, 5:]
    x[:, [3, 0]]; x[n]; x[n, n]; x[n[:, None], [0, -1]]; sum(x.T); x * x.size * x.ndim
    x.var(); np.std(x, 1, keepdims=True); x.var(0, ddof=1); np.linalg.norm(x, axis=1); x.flatten()
    np.sin(x) + np.cos(n)[:, None]; np.tan(x / 9); np.sinh(x) + np.cosh(x); np.expm1(x); np.sign(x)
    np.arcsin(x / 9) - np.arccos(x / 9); np.arctan(x); np.einsum('ij,jk->ik', x, MATRIX)
    np.logical_and(m, x); np.logical_or(n, 0); np.logical_not(n); np.invert(m); x[:, LEVELS > 0.3]
    np.where(m, x, np.zeros_like(x)); np.ones_like(n)
"""
WRITTEN_OUT = {
    "sy.softmax(x, 0)": "np.exp(x) / np.exp(x).sum(0)",
    "sy.logsumexp(x, 1)": "np.log(np.exp(x).sum(1))",
    "sy.sigmoid(x) + sy.relu(x)": "1 / (1 + np.exp(-x)) + np.maximum(x, 0)",
    "sy.softplus(x)": "np.log1p(np.exp(x))",
    "sy.one_hot(n - 1, 3)": "np.eye(4)[n][:, 1:]",
    "sy.take(LEVELS, n)": "LEVELS[n]",
    "sy.op('Elu', x, alpha=2)": "np.where(x > 0, x, 2 * np.expm1(x))",
    "sy.op('CumSum', x, 1)": "x.cumsum(1)",
    "sy.op('Clip', x, None, 0.5)": "x.clip(max=0.5)",
    "sy.op('Einsum', x, x, equation='ij,ij->i')": "(x * x).sum(1)",
    "sy.ops('TopK', 2, x, [2])[1]": "np.argsort(-x)[:, :2]",
}
PLAIN = [each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split(";")]


@pytest.mark.parametrize("expression", [*PLAIN, *WRITTEN_OUT])
def test_symbols_act_as_arrays_do(expression):
    arrays = {"x": problems.forward()[0], "n": CLASS, "m": YES}
    expected = np.asarray(eval(WRITTEN_OUT.get(expression, expression), globals(), arrays))
    factors = np.random.default_rng(0).uniform(1, 2, expected.shape)

    def loss(output, labels):
        found = eval(expression, globals(), {"x": output, "n": labels["n"], "m": labels["m"]})
        assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
        return (found * factors).sum() + 0 * output.sum()

    measured = abele.Trainer(model(), loss=loss).evaluate(X, {"n": CLASS.astype("i1"), "m": YES})
    assert measured.loss == pytest.approx((expected * factors).sum(), rel=1e-4, abs=1e-4)


def test_no_gradient_passes_a_stop():
    trainer = abele.Trainer(model(), loss=lambda y, _: (y * sy.stop_gradient(y)).sum())
    assert_allclose(trainer.gradients(X, of="y")["y"], problems.forward()[0], atol=1e-5)


@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_it_is_computed_in_float_under_mixed_precision(precision):
    """In 16 bits, the sum would round the output away."""
    trainer = abele.Trainer(
        model(), loss=lambda y, _: ((y / 64 + 1000 - 1000) @ MATRIX).mean(), precision=precision
    )
    expected = (problems.forward()[0] / 64 @ MATRIX).mean()
    assert trainer.train_batch(X).loss == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(("name", "dtype"), [("float16", np.float32), ("double", np.float64)])
def test_a_model_of_another_type_and_with_its_samples_second(name, dtype):
    turned = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net ({name}[N, 3] x) => ({name}[3, N] y) {{ p = Mul(x, w)  y = Transpose(p) }}""")
    one = np.ones(3, np.dtype(name))
    turned.graph.initializer.append(onnx.numpy_helper.from_array(one, "w"))

    def loss(output, labels):
        assert (output.dtype, labels.dtype, output.shape[1]) == (dtype, dtype, 3)
        return ((output - labels) ** 2).mean()

    measured = abele.Trainer(turned, loss=loss, accumulate=2).train_batch(X, 2 * X.T)
    assert measured.loss == pytest.approx((X**2).mean(), rel=1e-2)


def test_a_built_in_loss_gives_the_figures_and_is_saved():
    trainer = abele.Trainer(model(), loss=focal, figures_of="cross-entropy", lr=1e-20, batch=4)
    [epoch] = trainer.train(X, CLASS, val=(X, CLASS), monitor="accuracy")
    plain = abele.Trainer(trainer.model()).evaluate(X, CLASS)
    assert epoch.validation.accuracy == pytest.approx(plain.accuracy)
    assert epoch.validation.parts[0].loss == pytest.approx(plain.loss)
    assert epoch.validation.loss == pytest.approx(focal(problems.forward()[0], CLASS))


def test_the_saved_model_has_no_function_and_says_so():
    trainer = abele.Trainer(model(), loss=focal)
    assert trainer.train(X, CLASS)[0].training.accuracy is None
    assert len(onnx.load_from_string(trainer.model()).graph.node) == len(model().graph.node)
    with pytest.raises(abele.Error, match="trained with a loss function, which is not saved"):
        abele.Trainer(trainer.model()).evaluate(X, CLASS)


def test_each_call_sees_the_function_as_it_is_then():
    scale = 1
    trainer = abele.Trainer(model(), loss=lambda y, labels: scale * focal(y, labels))
    first = trainer.evaluate(X, CLASS).loss
    scale = 3
    assert trainer.evaluate(X, CLASS).loss == pytest.approx(3 * first)


def test_a_checkpoint_notices_another_function(tmp_path):
    def resume(loss):
        trainer = abele.Trainer(model(), loss=loss, batch=3)
        options = {"epochs": 3, "checkpoint": tmp_path / "run", "resume": True}
        trainer.train(X, SOFT, val=(X, SOFT), **options)

    problems.assert_resumes(tmp_path / "run", SOFT, loss=lambda y, t: ((y - t) * LEVELS).mean())
    resume(lambda output, labels: sy.mean((output - labels) * LEVELS.copy()))
    for other in [
        lambda y, t: ((y - t) * LEVELS[::-1]).mean(),
        lambda y, t: ((y + t) * LEVELS).mean(),
        lambda y, t: ((t - y) * LEVELS).mean(),
    ]:
        with pytest.raises(abele.Error, match="made with another loss function"):
            resume(other)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, t: (y**2).mean(1), r"one number, but its result has the shape \[11\]"),
        (lambda y, t: None, "must return a symbolic value .* not a NoneType"),
        (lambda y, t: 0.5, "must return a symbolic value .* not a float"),
        (lambda y, t: (y > 0).sum(), "must return a float"),
        (lambda y, t: t.mean(), "does not depend on the model's output"),
        (lambda y, t: sy.stop_gradient(y).mean(), "no gradient of the loss reaches a weight"),
        (lambda y, t: y.mean() if y.sum() > 0 else 0, "neither true nor false"),
        (lambda y, t: max(y.mean(), 0), "neither true nor false"),
        (lambda y, t: math.exp(y.mean()), "no number or array"),
        (lambda y, t: LEVELS[t], r"take\(array, indices\)"),
        (lambda y, t: np.sort(y), "numpy.sort does not take symbolic values"),
        (lambda y, t: y[y > 0].mean(), "a mask cannot be an index"),
        (lambda y, t: y + PAIRS, r"'Add' in the loss function: .*\[11, 4\].*\[11, 2\]"),
        (lambda y, t: (y[:, :1] - t).mean(), "would pair each sample with all others"),
        (lambda y, t: ((y[:, :1] > 0) == t).mean(), "would pair each sample with all others"),
        (lambda y, t: (y.reshape(-1, 1, 4) * y).mean(), r"\[11, 1, 4\] and \[11, 4\] would pair"),
        (lambda y, t: (sy.one_hot(t + 1, 4) * y).mean(), "index 4 is out of range"),
        (lambda y, t: sy.op("Hinge", y), "'Hinge' in the loss function: Abele has no such"),
        (lambda y, t: sy.op("Add", y), "needs 2 inputs"),
        (lambda y, t: sy.op("RandomNormalLike", y).mean() * y.mean(), "cannot draw random"),
        (lambda y, t: y["z"].mean(), "the output 'z', and there are only 'y'; select"),
        (lambda y, t: t["teacher"], "no array named 'teacher', which the loss function reads"),
        (lambda y, t: (y + 1)["y"], "only the two arguments"),
        (lambda y, t: sy.take_along_axis(y, t[:, None] + 9).mean(), "out of range|index"),
    ],
)
def test_a_mistake_is_an_error_that_changes_nothing(loss, message):
    trainer = abele.Trainer(model(), loss=loss)
    with pytest.raises(abele.Error, match=message):
        trainer.train(X, CLASS)
    assert_allclose(trainer.weights()["v"], problems.WEIGHTS["v"], rtol=0)


@pytest.mark.parametrize(
    ("outputs", "options", "message"),
    [
        ("yz", {"loss": focal}, r'must take each by its name, as in output\["y"\]'),
        ("y", {"loss": focal, "class_weights": "balanced"}, "do not apply to a loss function"),
        ("y", {"loss": focal, "figures_of": "h"}, "can be those of cross-entropy"),
        ("y", {"figures_of": "mse"}, "only to a loss that is a function"),
    ],
)
def test_options_that_do_not_suit_it_are_refused(outputs, options, message):
    with pytest.raises(abele.Error, match=message):
        abele.Trainer(model(outputs), **options).train(X, CLASS)


def test_its_own_exception_comes_through_and_the_trainer_goes_on():
    faults = [ZeroDivisionError("mine")]

    def loss(output, labels):
        if faults:
            raise faults.pop()
        return focal(output, labels)

    trainer = abele.Trainer(model(), loss=loss)
    with pytest.raises(ZeroDivisionError, match="mine"):
        trainer.train(X, CLASS)
    assert trainer.train(X, CLASS)[0].training.loss > 0


def test_a_symbol_that_is_kept_cannot_be_used():
    kept = []

    def loss(output, labels):
        kept.append(output * 2)
        return kept[0].mean()

    trainer = abele.Trainer(model(), loss=loss)
    trainer.evaluate(X)
    with pytest.raises(abele.Error, match="kept from another call"):
        trainer.evaluate(X)
    del trainer
    with pytest.raises(abele.Error, match="only in a loss function"):
        kept[0] + 1
    assert repr(kept[0]) == "Symbol()"


def test_trainers_in_several_threads_trace_at_the_same_time():
    meeting, losses = threading.Barrier(3, timeout=60), []

    def loss(output, labels):
        doubled = 2 * output
        meeting.wait()
        return focal(doubled / 2, labels)

    def work():
        losses.append(abele.Trainer(model(), loss=loss, threads=1).train_batch(X, CLASS).loss)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert losses == pytest.approx([focal(problems.forward()[0], CLASS)] * 3)


def test_a_function_that_refers_to_its_trainer_is_collected():
    class Learner:
        def __init__(self):
            self.trainer = abele.Trainer(model(), loss=self.loss)

        def loss(self, output, labels):
            return focal(output, labels) * self.trainer.lr

    learner = Learner()
    learner.trainer.train(X, CLASS)
    watched = weakref.ref(learner)
    del learner
    gc.collect()
    assert watched() is None
