"""Several losses, class weights and Huber's loss, from flags, config files and tables."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from command import TRAIN, abele, figure, normal, refusal, save_model, train, weights
from test_ranks import assert_weights, launch, output, without_speeds  # noqa: F401

from abele import Dataset, Trainer

X, KINDS, SIZES = normal(23, 4), np.arange(23) ** 2 % 3, normal(23)
BOTH = ["--loss", "kind=cross-entropy", "--loss", "size=huber:0.5"]


@pytest.fixture(autouse=True)
def _two_heads():
    save_model(
        """(float[N, 4] x) => (float[N, 3] kind, float[N, 1] size) {
            kind = MatMul(x, v)
            size = MatMul(x, w)
        }""",
        v=normal(4, 3),
        w=normal(4, 1),
    )
    np.savez("data.npz", x=X, kind=KINDS, size=SIZES)


def save_table(**targets):
    with Path("data.csv").open("w", newline="") as file:
        rows = zip(*X.T, *targets.values(), strict=True)
        csv.writer(file).writerows([[*"abcd", *targets], *rows])
    return ["--data", "data.csv", *(word for name in targets for word in ["--target", name])]


def predictions(*flags):
    abele("run", "trained.onnx", "--data", "data.csv", "--out", "out.csv", *flags)
    return Path("out.csv").read_text().splitlines()[0].split(",")


def test_flags_and_a_config_file_give_lists():
    train(*BOTH, "--class-weights", "1,2.5,3", "--betas", "0.8,0.9")
    expected = Path("trained.onnx").read_bytes()
    Path("run.toml").write_text("""
        loss = ["kind=cross-entropy", "size=huber:0.5"]
        class-weights = [1, 2.5, 3]
        betas = [0.8, 0.9]""")
    train("--config", "run.toml")
    assert Path("trained.onnx").read_bytes() == expected


def test_eval_knows_the_losses_and_prints_each():
    train(*BOTH)
    text = abele("eval", "trained.onnx", "--data", "data.npz", "--min-accuracy", 0)
    whole, kind, size = map(float, re.search(r"loss (\S+) \((\S+), (\S+)\)", text).groups())
    assert whole == pytest.approx(kind + size / 2, abs=2e-4)
    alone = abele("eval", "trained.onnx", "--data", "data.npz", "--loss", "size=huber")
    assert f"loss {size:.4f}" in alone


def test_each_loss_takes_its_column_of_a_table():
    names = np.array(["ant", "bee", "cat"])[np.arange(23) % 3]
    table = save_table(weight=SIZES, animal=names)
    losses = ["--loss", "kind=cross-entropy@animal,size=mse@weight", "--raw-numbers"]
    abele("train", "model.onnx", *table, *losses, "--out", "trained.onnx")
    assert predictions("--select", "kind")[-1] == "probability of cat"
    assert predictions("--select", "size")[-1] == "predicted weight"
    assert "accuracy" in abele("eval", "trained.onnx", "--data", "data.csv")
    abele("eval", "trained.onnx", "--data", "data.csv", "--loss", "size=l1@weight")
    from_table = weights()

    np.savez("data.npz", x=X, animal=np.arange(23) % 3, weight=SIZES)
    train(*losses[:2])
    assert_weights(from_table)
    turned = ["--loss", "size=mse@weight,kind=cross-entropy@animal"]
    assert "give its loss first" in refusal("train", "model.onnx", *table, *turned, "--out", "o")


def test_columns_of_a_table_may_be_one_hot():
    table = save_table(**dict(zip(["ant", "bee", "cat"], np.eye(3)[KINDS].T, strict=True)))
    abele("new", "mlp", *table, "--out", "model.onnx")
    assert "accuracy" in abele("train", "model.onnx", *table, "--out", "trained.onnx")
    assert predictions()[-1] == "probability of cat"


def test_a_split_holds_out_a_share_of_each_one_hot_column():
    one_hot = np.eye(3)[np.repeat([0, 1, 2], [15, 4, 4])]
    table = save_table(**dict(zip(["ant", "bee", "cat"], one_hot.T, strict=True)))
    abele("new", "mlp", *table, "--out", "model.onnx")
    data = Dataset.load("data.csv", target=["ant", "bee", "cat"])
    for seed in range(5):
        figures = Trainer("model.onnx").evaluate(data.split(0.25, seed)[1]).classes
        assert [each.samples for each in figures.values()] == [4, 1, 1]


def test_huber_compares_quantities():
    table = save_table(price=1000 + 50 * SIZES)
    abele("new", "mlp", *table, "--loss", "huber", "--out", "model.onnx")
    abele("train", "model.onnx", *table, "--out", "trained.onnx")
    assert predictions()[-1] == "predicted price"
    text = abele("eval", "trained.onnx", "--data", "data.csv")
    assert "accuracy" not in text
    assert figure("loss", text) < 100


def test_ranks_have_the_losses_of_one_process(launch):  # noqa: F811
    flags = [*BOTH, "--class-weights", "balanced", "--batch", 5, "--val", "data.npz"]
    text, expected = train(*flags), weights()
    together = output(launch(*[[*TRAIN, *flags]] * 3))
    assert_weights(expected)
    assert without_speeds(together) == without_speeds(text)
