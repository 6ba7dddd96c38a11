"""A loss for each of several outputs."""

import loss_problems as problems
import numpy as np
import onnx.parser
import pytest
from loss_problems import CLASS, DIVISIONS, GAPPED, PAIRS, SOFT, YES, X, model

import abele

LOSSES = {"y": "cross-entropy", "z": ("huber", 0.3)}
LABELS = {"y": GAPPED, "z": PAIRS}


def both(y, z):
    return problems.cross_entropy(y, GAPPED) + 0.3 * problems.huber(z, PAIRS)


@pytest.mark.parametrize("division", DIVISIONS, ids=str)
def test_a_step_lowers_the_weighted_sum(division):
    measured = problems.assert_step(both, LABELS, "yz", loss=LOSSES, **division)
    y, z = problems.forward()
    assert [(part.loss, part.weight, part.divisor) for part in measured.parts] == [
        (pytest.approx(problems.cross_entropy(y, GAPPED)), 1, 9),
        (pytest.approx(problems.huber(z, PAIRS)), 0.3, 22),
    ]
    assert measured.accuracy == pytest.approx((y.argmax(1) == GAPPED).sum() / 9)


def test_the_figures_are_those_of_the_first_loss():
    alone = abele.Trainer(model("z"), loss="mse").evaluate(X, PAIRS)
    trainer = abele.Trainer(model("yz"), loss="z=huber:2,y=cross-entropy", batch=4)
    measured = trainer.evaluate(X, LABELS)
    assert (measured.rmse, measured.macro_f1) == (pytest.approx(alone.rmse), None)


def test_each_loss_has_its_own_mean_over_an_epoch():
    problems.assert_epoch(both, LABELS, "yz", loss=LOSSES)


@pytest.mark.parametrize(
    ("loss", "labels"),
    [
        ("y=cross-entropy, z=huber:0.3", {"labels": GAPPED, "z": PAIRS}),
        (["y=cross-entropy@a", "z=huber:0.3@b:0"], {"a": GAPPED, "b:0": PAIRS, "labels": CLASS}),
        ({"z": "huber:3e-1", "y": "cross-entropy@labels"}, {"labels": GAPPED, "z": PAIRS}),
        ("y=cross-entropy,z=huber:0.3,h=l1:0", LABELS | {"h": np.ones((11, 5))}),
    ],
)
def test_the_ways_to_name_losses_and_labels(loss, labels):
    measured = problems.assert_step(both, labels, "yz", loss=loss)
    assert (measured.accuracy is None) == isinstance(loss, dict)


def test_an_activation_stays_for_a_loss_that_needs_it():
    def with_softmax(y, z):
        distance = np.square(np.exp(problems.log_softmax(y)) - SOFT).mean()
        return problems.cross_entropy(y, CLASS) + 2 * distance

    def with_sigmoid(y, z):
        chances = problems.sigmoid(y)
        return -np.log(np.where(YES, chances, 1 - chances)).mean() + abs(chances - SOFT).mean()

    loss = "y=cross-entropy,y=mse:2@soft"
    problems.assert_step(with_softmax, {"y": CLASS, "soft": SOFT}, last="Softmax", loss=loss)
    loss = "y=binary-cross-entropy,y=l1@soft"
    problems.assert_step(with_sigmoid, {"y": YES, "soft": SOFT}, last="Sigmoid", loss=loss)


def test_the_first_output_may_be_frozen():
    trainer = abele.Trainer(model("yz"), loss=LOSSES, train="w")
    trainer.train(X, LABELS)
    moved = [k for k, old in problems.WEIGHTS.items() if (trainer.weights()[k] != old).any()]
    assert moved == ["w"]


def test_an_input_as_labels_is_augmented_as_the_input_is(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.uint8(np.arange(8 * 16).reshape(8, 1, 4, 4)))
    copying = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[N, 1, 4, 4] x) => (float[] y) <float[1] w = {1}> { y = Mul(x, w) }""")
    data = abele.Dataset.load(tmp_path / "a.npz", flip=True)
    [epoch] = abele.Trainer(copying, loss="y=l1@x", batch=3, accumulate=2).train(data)
    assert epoch.training.loss == 0


def test_the_saved_model_has_its_losses():
    trainer = abele.Trainer(model("yz"), loss=LOSSES)
    trainer.train(X, LABELS)
    again = abele.Trainer(trainer.model()).evaluate(X, LABELS)
    assert again.parts == trainer.evaluate(X, LABELS).parts


def test_a_checkpoint_holds_the_losses_and_all_their_labels(tmp_path):
    path = tmp_path / "run"
    problems.assert_resumes(path, LABELS, "yz", loss=LOSSES)
    for loss, labels, message in [
        (LOSSES | {"z": "huber"}, LABELS, "its 'loss' is"),
        (LOSSES, LABELS | {"z": -PAIRS}, "other training data"),
    ]:
        trainer = abele.Trainer(model("yz"), loss=loss, batch=3)
        with pytest.raises(abele.Error, match=message):
            trainer.train(X, labels, val=(X, LABELS), checkpoint=path, resume=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "y=cross-entropy,mse"}, r"given as OUTPUT=KIND.* not as 'mse'"),
        ({"loss": ["mse", "l1"]}, r"given as OUTPUT=KIND.* not as 'mse'"),
        ({"loss": "y=hinge"}, "the loss of 'y' is 'hinge', which is none of"),
        ({"loss": "z=mse:-1"}, "weight of the loss of 'z' must be a number of at least 0"),
        ({"loss": "z=mse:inf"}, "weight of the loss of 'z' must be a number of at least 0"),
        ({"loss": "z=mse:0"}, "the weights of the losses are all 0"),
        ({"loss": "z=mse,q=mse"}, "no tensor named 'q'"),
        ({"loss": "z=mse,h=mse"}, "no array named 'h', .* h=mse@ARRAY"),
        ({"loss": "z=mse@zz"}, "no array named 'zz'"),
        ({"loss": "z=mse@y"}, "'y' in the data has the shape"),
        ({"loss": "z=mse", "select": "y"}, "none can be selected"),
        ({"loss": "z=mse,y=l1", "label_smoothing": 0.1}, "only to cross-entropy"),
    ],
)
def test_what_does_not_suit_is_refused(options, message):
    with pytest.raises(abele.Error, match=message):
        abele.Trainer(model("yz"), **options).train(X, LABELS | {"labels": CLASS})
