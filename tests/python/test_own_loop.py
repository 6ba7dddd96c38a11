"""A loop that is saved and taken up again ends as one that was left alone."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import abele

RANDOM = np.random.default_rng(0)
BATCHES = [(RANDOM.normal(size=(8, 4)).astype("f4"), RANDOM.integers(3, size=8)) for _ in range(6)]


def network():
    """It has all kinds of state: a batch norm's statistics, and dropout's random numbers."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]> g (float[N, 4] x) => (float[N, 3] y) {
            h = MatMul(x, w1)
            n, m, v = BatchNormalization<training_mode = 1>(h, scale, bias, mean, variance)
            d = Dropout(n, ratio, training)
            y = MatMul(d, w2)
        }""")
    draw = np.random.default_rng(1).normal
    weights = {"w1": draw(size=(4, 6)), "w2": draw(size=(6, 3)), "ratio": np.array(0.3)}
    weights |= {
        "scale": np.ones(6),
        "variance": np.ones(6),
        "bias": np.zeros(6),
        "mean": np.zeros(6),
    }
    arrays = {name: w.astype("f4") for name, w in weights.items()} | {"training": np.array(True)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in arrays.items())
    return model


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loop(trainer, batches):
    for batch in batches:
        trainer.train_batch(batch)
        trainer.lr *= 0.9


@pytest.mark.parametrize(
    "options",
    [{}, {"optimizer": "sgd", "momentum": 0.9}, {"precision": "f16"}, {"lora": 2}, {"replicas": 2}],
)
def test_it_goes_on_to_the_same_bytes(options):
    alone = abele.Trainer(network(), **options)
    loop(alone, BATCHES[:3])
    alone.save_checkpoint("loop.ckpt", step=np.int64(3), path=["any", {"note": 1.5}])
    halfway = alone.model()
    loop(alone, BATCHES[3:])
    wanted = alone.model()

    passed_on = abele.Trainer(network(), **options)
    assert passed_on.load_checkpoint("loop.ckpt") == {"step": 3, "path": ["any", {"note": 1.5}]}
    passed_on.save_checkpoint("again.ckpt")
    for trainer in (abele.Trainer(network(), **options), alone):
        trainer.evaluate(BATCHES[0])
        trainer.load_checkpoint("again.ckpt")
        assert trainer.model() == halfway
        trainer.evaluate(BATCHES[0])
        loop(trainer, BATCHES[3:])
        assert trainer.model() == wanted


def test_what_was_learnt_of_a_table_and_the_count_of_epochs_are_kept():
    for name, shift in (("first.csv", 0), ("second.csv", 50)):
        rows = (f"{i % 7 + shift},{['no', 'yes'][i % 2]}\n" for i in range(20))
        Path(name).write_text("rooms,sold\n" + "".join(rows))
    model = abele.new_model("mlp", input=[1], outputs=2)
    alone, other = (abele.Trainer(model, batch=4) for _ in range(2))
    alone.train(abele.Dataset.load("first.csv", target="sold"))
    alone.save_checkpoint("loop.ckpt")
    other.load_checkpoint("loop.ckpt")
    assert other.class_names == ["no", "yes"]
    for trainer in (alone, other):
        trainer.train("second.csv")
    assert other.model() == alone.model()


def test_balanced_class_weights_are_kept():
    alone, other = (abele.Trainer(network(), class_weights="balanced") for _ in range(2))
    alone.train(BATCHES[0])
    alone.save_checkpoint("loop.ckpt")
    other.load_checkpoint("loop.ckpt")
    assert other.train_batch(BATCHES[1]).loss == alone.train_batch(BATCHES[1]).loss


@pytest.mark.parametrize("steps", [0, 2])
def test_weights_that_were_set_are_kept(steps):
    alone, other = (abele.Trainer(network(), freeze="w1") for _ in range(2))
    alone.set_weights({"w1": np.ones((4, 6)), "w2": np.eye(6, 3)})
    loop(alone, BATCHES[:steps])
    alone.save_checkpoint("loop.ckpt")
    other.load_checkpoint("loop.ckpt")
    for trainer in (alone, other):
        loop(trainer, BATCHES)
    assert other.model() == alone.model()


def test_what_does_not_fit_is_refused_and_changes_nothing():
    first = abele.Trainer(network())
    first.save_checkpoint("start.ckpt")
    first.train(BATCHES[0], checkpoint="run.ckpt")
    first.save_checkpoint("loop.ckpt")
    Path("short.ckpt").write_bytes(Path("loop.ckpt").read_bytes()[:-1])
    for trainer, path, message in [
        (abele.Trainer(network(), optimizer="sgd"), "loop.ckpt", "its 'optimizer' is"),
        (abele.Trainer(network(), weight_decay=0.1), "loop.ckpt", "its 'weight-decay' is"),
        (abele.Trainer(abele.new_model("mlp", BATCHES[0])), "loop.ckpt", "of another model"),
        (abele.Trainer(network()), "short.ckpt", "damaged or cut short"),
        (abele.Trainer(network()), "run.ckpt", "it is of a run"),
        (first, "start.ckpt", "from before the first step"),
    ]:
        before = trainer.model()
        with pytest.raises(abele.Error, match=message):
            trainer.load_checkpoint(path)
        assert trainer.model() == before
    with pytest.raises(abele.Error, match="it is of a loop of your own"):
        abele.Trainer(network()).train(BATCHES[0], checkpoint="loop.ckpt", resume=True)
