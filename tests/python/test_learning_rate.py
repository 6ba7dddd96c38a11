import numpy as np
import pytest
from graphs import parse

import abele

# The loss is w * w, so each step multiplies w by 1 - 2 * rate.
DATA = np.ones((1, 1), "f"), np.zeros((1, 1), "f")


@pytest.fixture
def trainer():
    model = parse("(float[N, 1] x) => (float[N, 1] y) { y = MatMul(x, w) }", w=np.ones((1, 1), "f"))
    return abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.1)


def test_a_rate_that_is_set_holds_from_the_next_step(trainer):
    trainer.train_batch(DATA)
    trainer.lr = 0
    trainer.train_batch(DATA)
    trainer.lr = 0.25
    trainer.train(DATA)
    assert trainer.weights()["w"].item() == pytest.approx(0.8 * 0.5)


def test_a_callback_sets_the_rate_that_a_schedule_scales(trainer):
    def halve(_):
        trainer.lr /= 2

    epochs = trainer.train(DATA, epochs=3, warmup=2, callback=halve)
    assert [epoch.lr for epoch in epochs] == pytest.approx([0.05, 0.05, 0.025])
    assert trainer.weights()["w"].item() == pytest.approx(0.9 * 0.9 * 0.95)


def test_what_cannot_be_set_is_refused(trainer):
    with pytest.raises(abele.Error, match="at least 0"):
        trainer.lr = float("nan")
    with pytest.raises(AttributeError, match="'momentum' is settled"):
        trainer.momentum = 0.9
