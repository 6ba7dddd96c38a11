"""Losses and figures count only the positions that exist."""

import numpy as np
import pytest
from ragged import (
    LENGTHS,
    SGD,
    alone,
    assert_same_weights,
    log_softmax,
    net,
    series,
    tagger,
    tags,
    time_major_tagger,
)

import abele
import abele.backend
from abele import symbolic as sy


def soft_tags():
    return [np.exp(log_softmax(each)) for each in series(3, seed=2)]


def yes_or_no():
    return [(each > 0).astype(np.float32) for each in series(3, seed=2)]


def squares(output, labels):
    return ((output - labels) ** 2).mean()


def masked_squares(output, labels):
    mask = labels["mask"].astype(np.float32)[:, :, None]
    return ((output - labels) ** 2 * mask).sum() / mask.sum() / 3


LOSSES = {
    "classes": ({}, tags),
    "smoothed": ({"label_smoothing": 0.1, "class_weights": [1, 2, 3]}, tags),
    "balanced": ({"class_weights": "balanced"}, tags),
    "ignoring": ({"ignore_index": 2}, tags),
    "soft": ({}, soft_tags),
    "one-hot": ({}, lambda: [np.eye(3)[each] for each in tags()]),
    "binary": ({"loss": "binary-cross-entropy", "class_weights": [1, 2]}, yes_or_no),
    "mse": ({"loss": "mse"}, soft_tags),
    "l1": ({"loss": "l1"}, soft_tags),
    "huber": ({"loss": "huber"}, soft_tags),
    "function": ({"loss": squares, "figures_of": "mse"}, soft_tags),
}


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(
    ("model", "division"), [(tagger, {}), (time_major_tagger, {"accumulate": 4})]
)
def test_a_loss_is_the_mean_over_the_positions_that_exist(name, model, division):
    """The same weight, on a row for each position, is the reference."""
    options, labels = LOSSES[name]
    rows = np.concatenate([np.tanh(x.cumsum(0)) for x in series(4)]), np.concatenate(labels())
    flat = net("(float[n, 4] x) => (float[n, 3] y)", "y = MatMul(x, w)")
    reference = abele.Trainer(flat, **SGD, **options)
    trainer = abele.Trainer(model(), **SGD, **options, **division)
    wanted, actual = reference.evaluate(rows), trainer.evaluate(series(4), labels())
    for figure in ("loss", "accuracy", "macro_f1", "rmse", "auc"):
        assert (getattr(actual, figure) or 0) == pytest.approx(
            getattr(wanted, figure) or 0, rel=1e-4
        )
    assert actual.samples == len(LENGTHS)
    reference.train(rows)
    trainer.train(series(4), labels())
    assert_same_weights(trainer, reference)


def test_the_mean_is_over_all_batches_and_an_empty_sample_adds_nothing():
    scores = np.concatenate(alone(tagger(), series(4)))
    wanted = -log_softmax(scores)[np.arange(len(scores)), np.concatenate(tags())].mean()
    for batch in (1, 3):
        metrics = abele.Trainer(tagger(), batch=batch).evaluate([[], *series(4)], [[], *tags()])
        assert metrics.loss == pytest.approx(wanted, rel=1e-5)


def test_labels_for_each_position_may_be_names():
    names = [["BIO"[tag] for tag in each] for each in tags()]
    trainer = abele.Trainer(tagger())
    assert abele.Dataset(series(4), names).class_names == ["B", "I", "O"]
    assert trainer.evaluate(series(4), names).loss == trainer.evaluate(series(4), tags()).loss


def test_a_function_can_read_the_mask():
    trainers = [abele.Trainer(tagger(), loss=loss, **SGD) for loss in (masked_squares, "mse")]
    for trainer in trainers:
        trainer.train_batch(series(4), soft_tags())
    assert_same_weights(*trainers)


def test_a_function_that_would_count_padding_gets_none():
    trainer = abele.Trainer(tagger(), loss=lambda y, labels: sy.abs(y - labels).sum(1).mean())
    pairs = zip(alone(tagger(), series(4)), soft_tags(), strict=True)
    wanted = np.mean([np.abs(y - labels).sum(0).mean() for y, labels in pairs])
    assert trainer.evaluate(series(4), soft_tags()).loss == pytest.approx(wanted, rel=1e-5)
    with pytest.raises(abele.Error, match=r'does not read labels\["mask"\]'):
        trainer.train_batch(series(4), soft_tags())
