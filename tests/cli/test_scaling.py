"""The flags that change how a step runs, and not what it computes."""

import numpy as np
import onnx
import pytest
from command import TRAIN, figure, normal, onnx_runtime, refusal, save_model, train, weights
from numpy.testing import assert_allclose

SGD = ["--optimizer", "sgd", "--lr", 0.1, "--momentum", 0.5, "--epochs", 2]


def save_problem(loss="cross-entropy", count=31, size="N", middle="a1 = Tanh(h1)"):
    """Three layers. With a size, a Reshape fixes the batch. The loss "own" is the model's."""
    save_model(
        f"""(float[{size}, 4] x, float[{size}, 3] target) => (float[{size}, 3] y) {{
            flat = Reshape(x, shape)
            h1 = Gemm(flat, w1, b1)
            {middle}
            h2 = MatMul(a1, w2)
            a2 = Sigmoid(h2)
            y = MatMul(a2, w3)
            error = Sub(y, target)
            square = Mul(error, error)
            own = ReduceMean(square)
        }}""",
        shape=[-1 if size == "N" else size, 4],
        w1=normal(4, 8) / 2,
        b1=normal(8),
        w2=normal(8, 6) / 2,
        w3=normal(6, 3),
        mask=np.float32([0] * 7 + [np.finfo(np.float32).min]),
    )
    labels = normal(count, 3) if loss == "mse" else np.arange(count) % 3
    np.savez("data.npz", x=normal(count, 4), target=normal(count, 3), labels=labels)


def assert_like_plain(flags, common, tolerance=1e-5):
    """Returns the largest difference in a weight."""
    plain_text, plain = train(*SGD, *common), weights()
    text = train(*SGD, *common, *flags.split())
    for name, weight in weights().items():
        assert weight.dtype == plain[name].dtype
        assert_allclose(weight, plain[name], atol=tolerance, equal_nan=False)
    assert figure("loss", text) == pytest.approx(figure("loss", plain_text), abs=tolerance + 1e-4)
    return max(np.abs(weight - plain[name]).max() for name, weight in weights().items())


@pytest.mark.parametrize("loss", ["cross-entropy", "mse", "own"])
@pytest.mark.parametrize(
    "flags",
    [
        "--accumulate 4",
        "--replicas 2",
        "--pipeline 2",
        "--pipeline 3 --accumulate 6",
        "--recompute",
        "--pipeline 2 --replicas 2 --recompute",
    ],
)
def test_a_divided_batch_trains_as_a_whole_one(flags, loss):
    save_problem(loss)  # The last batch has 7 samples, which nothing here divides.
    assert_like_plain(flags, ["--loss", loss, "--batch", 12, "--val", "data.npz"])


def test_micro_batches_of_padding_alone_count_for_nothing():
    save_problem(count=11)
    assert_like_plain("--accumulate 4", ["--batch", 10])


@pytest.mark.parametrize(("loss", "count"), [("cross-entropy", 31), ("own", 32), ("own", 8)])
def test_accumulating_gives_a_rigid_model_a_larger_batch(loss, count):
    save_problem(count=count)
    plain_text, plain = train(*SGD, "--loss", loss, "--batch", 12), weights()
    save_problem(count=count, size=4)
    text = train(*SGD, "--loss", loss, "--accumulate", 3)
    assert_allclose(weights()["w1"], plain["w1"], atol=1e-5)
    if loss == "cross-entropy":
        assert figure("accuracy", text) == figure("accuracy", plain_text)


def test_a_batch_norm_sees_no_padding():
    save_model(
        """(float[N, 4] x) => (float[N, 4] y) {
            y, m, v = BatchNormalization <training_mode = 1, momentum = 0.0> (x, s, b, mean, var)
        }""",
        **{name: np.ones(4, np.float32) for name in ["s", "b", "mean", "var"]},
    )
    x = normal(7, 4)
    np.savez("data.npz", x=x, labels=np.arange(7) % 4)
    train("--batch", 8, "--replicas", 2)
    assert_allclose(weights()["mean"], x.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [
        ("--precision f16", 2e-3),
        ("--precision bf16", 2e-2),
        ("--precision f16 --pipeline 2 --replicas 2 --recompute", 2e-3),
    ],
)
def test_16_bits_stay_near_float_and_save_the_float_model(flags, tolerance, masked):
    save_problem(middle="m = Add(h1, mask) a1 = Softmax(m)" if masked else "a1 = Tanh(h1)")
    model = onnx.load("model.onnx")
    assert assert_like_plain(flags, ["--batch", 12], tolerance) > 1e-6
    assert onnx.load("trained.onnx").graph.node == model.graph.node
    [y] = onnx_runtime("trained.onnx", x=normal(2, 4), target=normal(2, 3))
    assert np.isfinite(y).all()


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--accumulate 0", "from 1 to"),
        ("--replicas -1", "from 1 to"),
        ("--precision f8", "bf16"),
        ("--pipeline 3 --accumulate 4", "at least 5 micro-batches"),
        ("--batch 4 --accumulate 3 --replicas 2", "use a larger batch size"),
        ("--loss own --batch 10 --accumulate 4", "a multiple of 4"),
    ],
)
def test_an_impossible_request_says_what_to_change(flags, advice):
    save_problem()
    assert advice in refusal(*TRAIN, *flags.split())


def test_a_pipeline_does_not_choose_a_batch_norms_micro_batches():
    save_model(
        """(float[N, 4] x) => (float[N, 4] y) {
            y, m, v = BatchNormalization <training_mode = 1> (x, one, one, mean, var)
        }""",
        **{name: np.ones(4, np.float32) for name in ["one", "mean", "var"]},
    )
    np.savez("data.npz", x=normal(8, 4), labels=np.arange(8) % 4)
    assert "say how many to accumulate" in refusal(*TRAIN, "--pipeline", 2)
