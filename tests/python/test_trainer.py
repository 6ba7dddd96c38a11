import inspect
import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import abele

random = np.random.default_rng(0)
W = random.normal(size=(3, 4)).astype(np.float32)
X = random.normal(size=(10, 3)).astype(np.float32)
LABELS = random.integers(4, size=10)
BATCHES = [(X[:6], LABELS[:6]), {"x": X[6:], "labels": LABELS[6:]}]


def model():
    parsed = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[N, 3] x) => (float[N, 4] p) {
            scores = MatMul(x, w)
            p = Softmax(scores)
        }""")
    parsed.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    return parsed


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


def score_gradient(w, x=X, labels=LABELS):
    return (softmax(x @ w) - np.eye(4)[labels]) / len(x)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


@pytest.fixture
def trainer():
    return abele.Trainer(model(), optimizer="sgd", lr=0.5)


@pytest.mark.parametrize(
    "data",
    [
        (X, LABELS),
        ({"x": X}, LABELS.tolist()),
        ({"x": np.asfortranarray(X, np.float64), "labels": LABELS},),
        ((memoryview(X), LABELS),),
        ([[X, LABELS]],),
    ],
)
def test_data_comes_in_many_forms(trainer, data):
    [report] = trainer.train(*data)
    close(report.training.loss, -np.log(softmax(X @ W)[range(10), LABELS]).mean())
    close(trainer.weights()["w"], W - 0.5 * X.T @ score_gradient(W))


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"accumulate": 2, "recompute": True, "threads": 1}, 1e-5),
        ({"replicas": 2}, 1e-5),
        ({"pipeline": 2}, 1e-5),
        ({"precision": "bf16"}, 1e-2),
    ],
)
def test_ways_to_train_differ_only_by_rounding(options, tolerance):
    trainer = abele.Trainer(model(), optimizer="sgd", lr=1, **options)
    trainer.train(X, LABELS)
    np.testing.assert_allclose(trainer.weights()["w"], W - X.T @ score_gradient(W), atol=tolerance)


def test_an_iterator_gives_a_step_for_each_batch(trainer):
    seen = []
    [report] = trainer.train(iter(BATCHES), val=BATCHES, callback=seen.append)
    w = W - 0.5 * X[:6].T @ score_gradient(W, X[:6], LABELS[:6])
    close(trainer.weights()["w"], w - 0.5 * X[6:].T @ score_gradient(w, X[6:], LABELS[6:]))
    assert [progress.training.samples for progress in seen] == [6, 10, 10]
    close(report.validation.loss, trainer.evaluate(X, LABELS).loss)
    close(report.validation.accuracy, (trainer.predict(X)["p"].argmax(1) == LABELS).mean())


def test_an_iterator_cannot_serve_two_epochs(trainer):
    with pytest.raises(abele.Error, match="one epoch uses up"):
        trainer.train(iter(BATCHES), epochs=2)
    with pytest.raises(abele.Error, match="no batches"):
        trainer.train([])
    assert (trainer.weights()["w"] == W).all()
    assert len(trainer.train(BATCHES, epochs=2)) == 2


def test_predictions_are_joined_across_batches(trainer):
    close(trainer.predict([X[:6], X[6:]], "scores")["scores"], X @ W)


def test_gradients_of_inputs_weights_and_what_lies_between(trainer):
    for _ in range(2):
        w = trainer.weights()["w"]
        gradients = trainer.gradients(X, LABELS, of=["x", "scores"]) | trainer.gradients(X, LABELS)
        assert gradients.keys() == {"x", "scores", "w"}
        close(gradients["scores"], score_gradient(w))
        close(gradients["x"], score_gradient(w) @ w.T)
        close(gradients["w"], X.T @ score_gradient(w))
        assert (trainer.weights()["w"] == w).all()
        trainer.train_batch(X, LABELS)


def test_gradients_that_do_not_exist_are_refused(trainer):
    with pytest.raises(abele.Error, match="no tensor named 'z'"):
        trainer.gradients(X, LABELS, of="z")
    with pytest.raises(abele.Error, match="before the final softmax"):
        trainer.gradients(X, LABELS, of="p")


def test_weights_are_copies_that_can_be_set_and_saved(trainer, tmp_path):
    weights = trainer.weights()
    weights["w"] *= 2
    assert (trainer.weights()["w"] == W).all()
    trainer.set_weights(weights)
    trainer.save(tmp_path / "trained.onnx")
    [p] = onnxruntime.InferenceSession(tmp_path / "trained.onnx").run(None, {"x": X})
    close(p, softmax(2 * X @ W))
    close(abele.Trainer(trainer.model()).predict(X)["p"], p)
    with pytest.raises(abele.Error, match="'w' has the shape"):
        trainer.set_weights({"w": W.T})


@pytest.mark.parametrize("data", [(X, LABELS), BATCHES])
def test_a_callback_can_stop_training_use_the_trainer_and_raise(trainer, data):
    history = trainer.train(data, epochs=9, callback=lambda p: not (p.ends_epoch and p.epoch == 2))
    assert len(history) == 2
    with pytest.raises(KeyError, match="missing"):
        trainer.train(data, callback=lambda _: trainer.weights()["missing"])
    assert trainer.train(data)[0].training.loss < history[0].training.loss


def test_ctrl_c_stops_training(trainer):
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        trainer.train(X, LABELS, epochs=10**9)
    assert trainer.evaluate(X, LABELS).samples == 10


def test_threads_take_turns(trainer):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: trainer.train_batch(X, LABELS), range(20)))
    w = W
    for _ in range(20):
        w = w - 0.5 * X.T @ score_gradient(w)
    close(trainer.weights()["w"], w)


def test_a_fault_within_a_step_is_an_error_too():
    lookup = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (int64[N] token) => (float[N, 4] y) { y = Gather(w, token) }""")
    lookup.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    with pytest.raises(abele.Error, match="7"):
        abele.Trainer(lookup).predict(np.array([0, 7]))


def test_mistakes_are_named(trainer):
    with pytest.raises(abele.Error, match=r"'x' in batch 2 of the data has the shape \[10, 2\]"):
        trainer.evaluate([(X, LABELS), ({"x": X[:, :2]}, LABELS)])
    with pytest.raises(abele.Error, match="'labels' needs an array of numbers"):
        trainer.train(X, [None] * 10)
    with pytest.raises(abele.Error, match="'lion' is not one of"):
        abele.Trainer(model(), optimizer="lion")
    with pytest.raises(abele.Error, match=r"missing\.onnx"):
        abele.Trainer("missing.onnx")


def test_a_batch_with_a_nan_changes_no_weight():
    trainer = abele.Trainer(model())
    before = trainer.weights()
    with pytest.raises(abele.Error, match=r"a NaN in sample 0.*the model's input 'x'"):
        trainer.train_batch(X * np.nan, LABELS)
    np.testing.assert_equal(trainer.weights(), before)


def test_weights_that_diverged_are_not_saved(tmp_path):
    trainer = abele.Trainer(model(), optimizer="sgd", lr=1e30)
    trainer.train_batch(X * 1e20, LABELS)
    with pytest.raises(abele.Error, match="'w' is no longer finite"):
        trainer.save(tmp_path / "lost.onnx")
    assert not (tmp_path / "lost.onnx").exists()


def test_a_memory_budget_says_what_it_chose():
    trainer = abele.Trainer(model(), batch=4, memory_budget="1G")
    assert trainer.memory_plan() is None
    for _ in range(2):
        trainer.train(X, LABELS)
        plan = trainer.memory_plan()
        assert (plan.micro_batches, plan.micro_batch_size, plan.recompute) == (1, 4, False)
    with pytest.raises(abele.Error, match="planned for a whole data set"):
        trainer.train(BATCHES)
    with pytest.raises(abele.Error, match="the smallest that would do"):
        abele.Trainer(model(), memory_budget=1 << 20).train(X, LABELS)


def test_a_saved_model_remembers_the_loss_of_its_head():
    targets = np.eye(4)[LABELS]
    trainer = abele.Trainer(model(), loss="l1")
    trainer.train(X, targets)
    saved = trainer.model()
    close(abele.Trainer(saved).evaluate(X, targets).loss, trainer.evaluate(X, targets).loss)
    assert abele.Trainer(saved, classes=4).evaluate(X, LABELS).accuracy is not None


def test_training_goes_on_past_the_most_steps_that_are_kept(trainer):
    w = W.astype(np.float64)
    for size in [*range(1, 260), 1]:
        x, labels = np.resize(X, (size, 3)), np.resize(LABELS, size)
        trainer.train_batch(x, labels)
        w -= 0.5 * x.T @ score_gradient(w, x, labels)
    close(trainer.weights()["w"], w)


def test_a_profile_counts_the_products_and_changes_nothing(trainer):
    def operations(profile):
        return sum(step.operations for step in profile.steps)

    forward = 2 * len(X) * W.size
    assert operations(trainer.profile(X, inference=True)) == forward
    profile = trainer.profile(X, LABELS)
    assert operations(profile) == 2 * forward  # The input needs no gradient.
    assert profile.weight_bytes >= W.nbytes
    np.testing.assert_equal(trainer.weights()["w"], W)
    with pytest.raises(abele.Error, match="a profile needs data that is given whole"):
        trainer.profile(BATCHES)


@pytest.mark.parametrize(
    ("call", "command"),
    [
        (abele.Trainer, "train"),
        (abele.Trainer.train, "train"),
        (abele.Trainer.profile, "profile"),
        (abele.Dataset.load, "train"),
        (abele.inspect, "inspect"),
        (abele.new_model, "new"),
    ],
)
def test_each_keyword_is_a_flag(call, command):
    usage = subprocess.check_output(["abele", command, "--help"], text=True)
    flags = {flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", usage)}
    parameters = inspect.signature(call).parameters.values()
    assert {p.name for p in parameters if p.kind == p.KEYWORD_ONLY} - flags <= {
        "callback",
        "figures_of",
    }
