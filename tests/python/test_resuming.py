"""The command's tests cover schedules and checkpoints. These cover what only a caller sees."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest

import abele

random = np.random.default_rng(0)
X = random.normal(size=(40, 3)).astype(np.float32)
LABELS = random.integers(3, size=40)


def model(nodes="y = MatMul(x, w)", **more):
    parsed = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[N, 3] x) => (float[N, 3] y) {{ {nodes} }}""")
    for name, value in ({"w": np.eye(3, dtype=np.float32)} | more).items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return parsed


def trainer():
    """It draws random numbers in validation too."""
    noisy = model("n = RandomNormalLike(x) s = Add(x, n) y = MatMul(s, w)")
    return abele.Trainer(noisy, batch=8, lr=0.05, clip_norm=1)


RUN = {"epochs": 3, "val": (X, LABELS), "schedule": "cosine", "warmup": 2}


def losses(history):
    return [(each.step, each.training.loss, each.validation.loss, each.best) for each in history]


@pytest.mark.parametrize("step", [3, 4, 5, 14])
@pytest.mark.parametrize("how", ["callback", "ctrl-c"])
def test_a_stopped_run_resumes_in_the_same_trainer_or_a_new_one(tmp_path, step, how):
    def stop(progress):
        if progress.step == step and how == "ctrl-c":
            os.kill(os.getpid(), signal.SIGINT)
        return progress.step != step or how == "ctrl-c"

    alone = trainer()
    expected = alone.train(X, LABELS, **RUN)
    for is_new in (False, True):
        saving = RUN | {"checkpoint": tmp_path / f"{is_new}.ckpt"}
        first = trainer()
        if how == "ctrl-c":
            with pytest.raises(KeyboardInterrupt):
                first.train(X, LABELS, **saving, callback=stop)
        else:
            first.train(X, LABELS, **saving, callback=stop)
        second, seen = trainer() if is_new else first, []
        history = second.train(X, LABELS, **saving, resume=True, callback=seen.append)
        assert all(each.step > step for each in seen)
        assert losses(history) == losses(expected)
        assert second.model() == alone.model()


def test_a_signal_reaches_its_handler_once_all_runs_are_saved(tmp_path):
    def run(name):
        def wait(progress):
            if progress.step == 1 and meeting.wait(60) == 0:
                signal.raise_signal(signal.SIGTERM)
            return not saved

        trainer().train(X, LABELS, epochs=10**6, checkpoint=tmp_path / name, callback=wait)

    meeting, saved = threading.Barrier(2), []
    before = signal.signal(signal.SIGTERM, lambda *_: saved.extend(tmp_path.glob("[ab]")))
    try:
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(run, name) for name in "ab"]
            while not all(each.done() for each in runs):
                threading.Event().wait(0.01)  # Handlers run only between the main thread's waits.
    finally:
        signal.signal(signal.SIGTERM, before)
    assert [each.result() for each in runs] == [None, None]
    assert len(saved) == 2


def test_a_later_call_is_back_at_the_full_rate():
    sgd = abele.Trainer(model(), optimizer="sgd", lr=0.5)
    (*_, last) = sgd.train(X, LABELS, epochs=2, schedule="step", decay_every=1)
    assert last.lr == pytest.approx(0.05)
    expected = sgd.weights()["w"] - 0.5 * sgd.gradients(X, LABELS)["w"]
    sgd.train_batch(X, LABELS)
    np.testing.assert_allclose(sgd.weights()["w"], expected, atol=1e-6)


def test_a_report_is_of_the_last_run(tmp_path):
    reporter, path = trainer(), tmp_path / "run.html"
    with pytest.raises(abele.Error, match="nothing to report"):
        reporter.save_report(path, X, LABELS)
    reporter.train(X, LABELS, epochs=2)
    before = reporter.model()
    reporter.save_report(path, X, LABELS)
    assert "10 steps on the data" in path.read_text()
    assert reporter.model() == before


@pytest.mark.parametrize("call", ["evaluate", "predict"])
def test_ctrl_c_interrupts_inference(call):
    """Left alone, this would take minutes."""
    wide = np.zeros((3, 2000), np.float32)
    slow = model(
        "a = MatMul(x, u) t = Transpose(a) o = MatMul(t, a) s = Sin(o) h = MatMul(a, s) "
        "y = MatMul(h, w)",
        u=wide,
        w=wide.T.copy(),
    )
    data = {"x": np.zeros((10**5, 3), np.float32), "labels": np.zeros(10**5, int)}
    waiting = abele.Trainer(slow, batch=2)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        getattr(waiting, call)(data)


def test_a_skipped_step_leaves_the_running_statistics_finite():
    """The product overflows in float16. The loss is finite, as NaN is not greater than 0."""
    ones, zeros = np.ones(3, np.float32), np.zeros(3, np.float32)
    masked = model(
        """h = MatMul(x, w)
        n, m, v = BatchNormalization<training_mode = 1>(h, scale, bias, mean, variance)
        keep = Greater(n, zeros)
        y = Where(keep, n, zeros)""",
        scale=ones,
        bias=zeros,
        mean=zeros,
        variance=ones,
        zeros=zeros,
    )
    half = abele.Trainer(masked, precision="f16")
    before = half.weights()
    half.train_batch(X * 1e6, LABELS)
    np.testing.assert_equal(half.weights(), before)
    half.train_batch(X, LABELS)
    np.testing.assert_allclose(half.weights()["mean"], 0.1 * X.mean(axis=0), atol=1e-3)
