"""One-hot and soft labels, class weights, Huber's loss and Adam's settings, against NumPy."""

import loss_problems as problems
import numpy as np
import onnx.parser
import pytest
from loss_problems import CLASS, DIVISIONS, GAPPED, QUANTITIES, SOFT, YES, X, model
from numpy.testing import assert_allclose

import abele

LISTED = np.array([0.5, 2, 0, 3])
BALANCED = 11 / (4 * np.bincount(CLASS))
BINARY = {"loss": "binary-cross-entropy"}


def entropy(labels, *settings):
    return lambda y, z: problems.cross_entropy(y, labels, *settings)


def binary(no, yes):
    def loss(y, z):
        chances = np.where(YES, problems.sigmoid(y), problems.sigmoid(-y))
        return np.mean(-np.log(chances) * np.where(YES, yes, no))

    return loss


CASES = {
    "listed": (entropy(GAPPED, LISTED), GAPPED, {"class_weights": LISTED}),
    "smoothed": (
        entropy(GAPPED, LISTED + 1, 0.2),
        GAPPED,
        {"class_weights": "1.5,3,1,4", "label_smoothing": 0.2},
    ),
    "balanced": (entropy(CLASS, BALANCED), CLASS, {"class_weights": "balanced"}),
    "one-hot": (entropy(CLASS, BALANCED), np.eye(4)[CLASS], {"class_weights": "balanced"}),
    "soft": (entropy(SOFT), SOFT, {}),
    "soft, listed": (
        entropy(SOFT, LISTED, 0.1),
        SOFT,
        {"class_weights": list(LISTED), "label_smoothing": 0.1},
    ),
    "soft, balanced": (entropy(SOFT, 11 / (4 * SOFT.sum(0))), SOFT, {"class_weights": "balanced"}),
    "binary": (binary(1, 3), YES, BINARY | {"class_weights": (1, 3)}),
    "binary, by column": (
        binary([1, 3, 5, 7], [2, 4, 6, 8]),
        YES,
        BINARY | {"class_weights": np.arange(1, 9)},
    ),
    "binary, balanced": (
        binary(11 / (2 * (~YES).sum(0)), 11 / (2 * YES.sum(0))),
        YES,
        BINARY | {"class_weights": "balanced"},
    ),
    "huber": (lambda y, z: problems.huber(y, QUANTITIES), QUANTITIES, {"loss": "huber"}),
    "delta": (
        lambda y, z: problems.huber(y, QUANTITIES, 2.5),
        QUANTITIES,
        {"loss": "huber", "huber_delta": 2.5},
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("division", DIVISIONS, ids=str)
def test_a_step_is_exact_however_its_batch_is_divided(case, division):
    reference, labels, options = CASES[case]
    problems.assert_step(reference, labels, **options, **division)


@pytest.mark.parametrize("case", CASES)
def test_an_epoch_has_the_loss_of_all_its_labels(case):
    reference, labels, options = CASES[case]
    problems.assert_epoch(reference, labels, **options)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float64])
def test_one_hot_labels_of_any_type_are_their_classes(dtype):
    def trained(labels):
        trainer = abele.Trainer(model(), batch=4, label_smoothing=0.1, ignore_index=3)
        return trainer.train(X, labels)[0].training.accuracy, trainer.model()

    assert trained(np.eye(4, dtype=dtype)[CLASS]) == trained(CLASS)


def test_soft_labels_are_right_if_the_likeliest_class_is():
    right = problems.forward()[0].argmax(1) == SOFT.argmax(1)
    measured = abele.Trainer(model()).evaluate(X, SOFT.astype(np.float16))
    assert measured.accuracy == pytest.approx(right.mean())


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2)])
@pytest.mark.parametrize("is_soft", [False, True])
def test_each_position_may_have_a_distribution(order, is_soft):
    """There are as many positions as classes, so only the sums tell the axis."""
    scores = np.random.default_rng(0).normal(size=(5, 3, 3)).astype(np.float32)
    logs = problems.log_softmax(scores.astype(float))
    labels = np.exp(logs[::-1]) if is_soft else np.eye(3)[scores[::-1].argmin(-1)]
    turned = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[N, 3, 3] x) => (float[] y) {{ y = Transpose<perm = {list(order)}>(x) }}""")
    measured = abele.Trainer(turned, batch=2).evaluate(scores, labels.transpose(order))
    assert measured.loss == pytest.approx(-(labels * logs).sum(-1).mean(), rel=1e-5)
    assert measured.accuracy == pytest.approx((labels.argmax(-1) == logs.argmax(-1)).mean())


def test_columns_of_labels_follow_the_names_of_their_classes():
    named = abele.new_model("mlp", input=[3], outputs=4)
    trainer = abele.Trainer(named)
    trainer.train(abele.Dataset(X, SOFT, class_names="abcd"))
    turned = abele.Dataset(X, SOFT[:, [2, 0, 3, 1]], class_names="cadb")
    assert trainer.evaluate(turned).loss == trainer.evaluate(X, SOFT).loss


@pytest.mark.parametrize("labels", [np.eye(4, dtype=bool), 0.6 * np.eye(4) + 0.1])
def test_new_models_and_splits_see_the_classes(labels):
    classes = np.repeat([0, 1, 2], [80, 12, 8])
    data = abele.Dataset(np.zeros((100, 3), np.float32), labels[classes])
    assert abele.Trainer(abele.new_model("mlp", data)).predict(X)["output"].shape == (11, 4)
    for seed in range(5):
        held_out = data.split(0.25, seed)[1].arrays()["labels"]
        assert np.bincount(held_out.argmax(1)).tolist() == [20, 3, 2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0, 0, 0, 0], "probabilities that sum to 0"),
        ([1, 0, 1, 0], "probabilities that sum to 2; .* binary-cross-entropy"),
        ([1.5, -0.5, 0, 0], "the probability -0.5"),
        ([np.nan, 1, 0, 0], "the probability nan"),
    ],
)
def test_a_row_that_is_no_distribution_is_named(row, message):
    labels = SOFT.copy()
    labels[7] = row
    part = abele.Dataset(X, labels).subset(range(5, 11))
    with pytest.raises(abele.Error, match=f"'labels' in the data .* sample 7 has {message}"):
        abele.Trainer(model()).train(part)
    with pytest.raises(abele.Error, match=f"sample 7 has {message}"):
        abele.new_model("mlp", part)


def test_balanced_weights_are_those_of_the_training_data():
    """A class that it lacks gets the weight 1. An untrained Trainer balances what it is given."""
    trainer = abele.Trainer(model(), class_weights="balanced", lr=1e-20)
    scores = problems.forward()[0]
    assert trainer.evaluate(X, CLASS).loss == pytest.approx(entropy(CLASS, BALANCED)(scores, 0))
    [epoch] = trainer.train(X[:5], CLASS[:5], val=(X, CLASS))
    expected = problems.cross_entropy(scores, CLASS, [5 / 9, 5 / 3, 5 / 3, 1])
    assert epoch.validation.loss == pytest.approx(expected)
    assert trainer.evaluate(X, CLASS).loss == pytest.approx(expected)
    assert trainer.train_batch(X, CLASS).loss == pytest.approx(expected)


def test_weighted_batches_keep_their_scale_whether_one_hot_or_soft():
    trainer = abele.Trainer(model(), class_weights=LISTED, lr=1e-20)
    rows = np.eye(4)[CLASS]
    for given, meant in [(rows, rows), (SOFT, SOFT), (rows.astype(bool), CLASS), (rows, rows)]:
        expected = entropy(meant, LISTED)(*problems.forward())
        assert trainer.train_batch(X, given).loss == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "shape", "bad"), [({}, (40_000,), 4), (BINARY, (40_000, 4), 1.5)]
)
def test_a_bad_label_is_found_far_into_the_data(options, shape, bad):
    labels = np.zeros(shape)
    labels[39_001] = bad
    with pytest.raises(abele.Error, match=f"the label {bad} for sample 39001"):
        abele.Trainer(model(), **options).evaluate(np.zeros((40_000, 3), np.float32), labels)


def test_batches_as_they_come_cannot_be_balanced():
    trainer = abele.Trainer(model(), class_weights="balanced")
    with pytest.raises(abele.Error, match="give the weights as a list"):
        trainer.train([(X, CLASS)])
    with pytest.raises(abele.Error, match="give the weights as a list"):
        trainer.train_batch(X, CLASS)


def test_a_batch_in_which_no_label_counts_moves_nothing():
    nothing = (X[:2], np.full(2, -100))
    trainer = abele.Trainer(model(), optimizer="sgd", lr=1, class_weights=LISTED)
    before = trainer.model()
    assert trainer.train_batch(*nothing).terms == 0
    assert trainer.train_batch(X[:2], [2, 2]).loss == 0
    assert trainer.model() == before

    batches = [nothing, (X, CLASS), nothing]
    [epoch] = trainer.train(batches, val=batches)
    assert epoch.training.loss == pytest.approx(entropy(CLASS, LISTED)(*problems.forward()))
    assert epoch.validation.loss == pytest.approx(trainer.evaluate(X, CLASS).loss)
    assert trainer.evaluate(batches).loss == pytest.approx(epoch.validation.loss)
    with pytest.raises(abele.Error, match="no label that is not ignored"):
        trainer.train([nothing, nothing])


@pytest.mark.parametrize(("betas", "eps"), [((0.5, 0.8), 0.01), ((0, 0), 1)])
def test_adam_takes_its_betas_and_eps(betas, eps):
    trainer = abele.Trainer(model(), lr=0.1, betas=betas, eps=eps)
    weight, first, second = problems.WEIGHTS["v"], 0, 0
    for step in (1, 2, 3):
        gradient = trainer.gradients(X, CLASS)["v"]
        first = betas[0] * first + (1 - betas[0]) * gradient
        second = betas[1] * second + (1 - betas[1]) * gradient**2
        root = np.sqrt(second / (1 - betas[1] ** step))
        weight = weight - 0.1 * first / (1 - betas[0] ** step) / (root + eps)
        trainer.train_batch(X, CLASS)
    assert_allclose(trainer.weights()["v"], weight, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "options", "changed", "blamed"),
    [
        (CLASS, {"class_weights": "balanced"}, {"class_weights": LISTED}, "class-weights"),
        (SOFT, {"class_weights": LISTED}, {"class_weights": None}, "class-weights"),
        (QUANTITIES, {"loss": "huber"}, {"huber_delta": 2}, "huber-delta"),
        (CLASS, {"betas": (0.8, 0.9)}, {"betas": ()}, "betas"),
        (CLASS, {}, {"eps": 1e-6}, "eps"),
    ],
)
def test_a_checkpoint_holds_the_options(tmp_path, labels, options, changed, blamed):
    problems.assert_resumes(tmp_path / "run", labels, **options)
    trainer = abele.Trainer(model(), batch=3, **options | changed)
    with pytest.raises(abele.Error, match=f"its '{blamed}' is"):
        trainer.train(X, labels, checkpoint=tmp_path / "run", resume=True)


def test_a_default_that_is_spelt_out_changes_no_checkpoint(tmp_path):
    for options in ({}, {"betas": (0.9, 0.999), "eps": 1e-8, "huber_delta": 1}):
        trainer = abele.Trainer(model(), loss="huber", **options)
        trainer.train(X, QUANTITIES, checkpoint=tmp_path / "run", resume=True)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (CLASS, {"class_weights": [1, 2]}, "2 class weights, but the output 'y' has 4 classes"),
        (YES, BINARY | {"class_weights": LISTED}, "has 2 classes, no and yes"),
        (CLASS, {"class_weights": [1, -1, 1, 1]}, "at least 0, and one is -1"),
        (CLASS, {"class_weights": [1, np.nan, 1, 1]}, "at least 0, and one is nan"),
        (CLASS, {"class_weights": [0] * 4}, "are all 0"),
        (CLASS, {"class_weights": "balance"}, "neither balanced nor a list"),
        (np.full(11, 2), {"class_weights": LISTED}, "only classes whose weight is 0"),
        (QUANTITIES, {"loss": "mse", "class_weights": "balanced"}, "only to cross-entropy and"),
        (SOFT, {"ignore_index": 1}, "the class 1 cannot be ignored"),
        (QUANTITIES, {"loss": "l1", "huber_delta": 1}, "only to huber"),
        (QUANTITIES, {"loss": "huber", "huber_delta": 0}, "must be a positive number"),
        (CLASS, {"optimizer": "sgd", "betas": (0.9, 0.99)}, "only to the optimizers adam"),
        (CLASS, {"optimizer": "sgd", "eps": 1e-8}, "only to the optimizers adam"),
        (CLASS, {"betas": 0.9}, "two numbers"),
        (CLASS, {"betas": (0.9, 1)}, "below 1"),
        (CLASS, {"eps": 0}, "eps must be a positive number"),
    ],
)
def test_what_does_not_suit_is_refused(labels, options, message):
    with pytest.raises(abele.Error, match=message):
        abele.Trainer(model(), **options).train(X, labels)
