"""Which models may have their batches padded, and what the others get."""

import numpy as np
import pytest
from ragged import (
    LENGTHS,
    SGD,
    alone,
    assert_each_close,
    assert_same_weights,
    averager,
    classes,
    classifier,
    log_softmax,
    net,
    padded,
    pooled,
    series,
    tagger,
    tags,
    tokens,
)

import abele
import abele.backend


def test_a_model_that_would_see_its_padding_gets_none(capfd):
    trainer = abele.Trainer(averager(), batch=4)
    assert_each_close(trainer.predict({"x": series(4)})["y"], alone(averager(), series(4)))
    with pytest.raises(abele.Error, match="no mask for 'x', and padding would change its results"):
        trainer.train_batch(series(4), classes())
    trainer.lr = 0
    (report,) = trainer.train(series(4), classes())
    scores = log_softmax(np.stack(alone(averager(), series(4))))
    assert report.training.loss == pytest.approx(-scores[range(10), classes()].mean(), rel=1e-5)
    assert report.step == len(set(LENGTHS))
    assert capfd.readouterr().err.count("each batch has samples of one length") == 1


def test_a_head_of_zeros_does_not_hide_that():
    with pytest.raises(abele.Error, match="padding would change"):
        abele.Trainer(averager(zeros=["w"])).train_batch(series(4), classes())


def test_nor_does_a_shortest_sample_that_outweighs_the_padding():
    model = net(
        "(float[batch, len, 4] x) => (float[batch, 3] y)",
        "m = ReduceMax<axes = [1], keepdims = 0>(x) y = MatMul(m, w)",
    )
    samples = [np.abs(x) if len(x) == 1 else -np.abs(x) for x in series(4)]
    assert_each_close(abele.Trainer(model).predict({"x": samples})["y"], alone(model, samples))


@pytest.mark.parametrize(
    "body", ["y = MatMul(x, w)", "t = MatMul(x, w) y = CumSum<reverse = 1>(t, one)"]
)
def test_a_fixed_batch_and_a_flat_output(body):
    signature = "(float[4, len, 4] x) => (float[rows, 3] flat)"
    model = net(signature, body + " flat = Flatten<axis = 2>(y)")
    wanted = alone(net("(float[1, len, 4] x) => (float[1, len, 3] y)", body), series(4))
    trainer = abele.Trainer(model, loss="l1", batch=8)
    assert_each_close(trainer.predict({"x": series(4)})["flat"], wanted)
    trainer.lr = 0
    (report,) = trainer.train(series(4), [y + 2 for y in wanted])
    assert report.training.loss == pytest.approx(2)


@pytest.mark.parametrize("lengths", [[4, 5, 9, 14], [8, 13, 14], [3, 5, 100]])
def test_nor_does_a_length_at_which_strided_windows_stay_within_the_sample(lengths):
    model = net(
        "(float[batch, 4, len] x) => (float[batch, 3, out] y)",
        """p = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1>(x) s = Sigmoid(p)
           y = Conv<strides = [2], pads = [1, 1]>(s, kernel)""",
    )
    samples = [x.T for x in series(4, lengths=lengths)]
    assert_each_close(abele.Trainer(model).predict({"x": samples})["y"], alone(model, samples))


@pytest.mark.parametrize("mask", ["mask", "attention_mask"])
def test_a_mask_that_is_read_in_another_sense_gets_a_warning(mask, capfd):
    model = net(
        f"(int64[batch, len] input_ids, bool[batch, len] {mask}) => (float[batch, 3] y)",
        f"kept = Not({mask})" + pooled(mask="kept"),
    )
    abele.Trainer(model).predict({"input_ids": tokens()})
    assert "change with the padding of 'input_ids'" in capfd.readouterr().err


def test_a_models_own_loss_gets_the_label_that_it_ignores():
    model = net(
        "(float[batch, len, 4] x, int64[batch, len] labels) => (float loss)",
        """c = CumSum(x, one) t = Tanh(c) y = MatMul(t, w) s = Transpose<perm = [0, 2, 1]>(y)
           loss = SoftmaxCrossEntropyLoss<ignore_index = -1>(s, labels)""",
    )
    own, built_in = abele.Trainer(model, loss="loss", **SGD), abele.Trainer(tagger(), **SGD)
    for trainer in (own, built_in):
        trainer.train_batch({"x": series(4), "labels": tags()})
    assert_same_weights(own, built_in)


def test_a_models_own_loss_takes_one_sample_with_a_mask_to_make():
    model = net(
        """(int64[batch, len] input_ids, int64[batch, len] attention_mask, int64[batch, len] labels)
           => (float loss)""",
        """i = Mul(input_ids, attention_mask) e = Gather(table, i)
           s = Transpose<perm = [0, 2, 1]>(e)
           loss = SoftmaxCrossEntropyLoss<ignore_index = -100>(s, labels)""",
    )
    trainer = abele.Trainer(model, loss="loss")
    scores = log_softmax(trainer.weights()["table"][[1, 2, 3]])
    metrics = trainer.evaluate({"input_ids": [[1, 2, 3]], "labels": [[0, -100, 2]]})
    assert metrics.loss == pytest.approx(-scores[[0, 2], [0, 2]].mean())


def test_a_fixed_length_is_padded_to():
    trainer = abele.Trainer(classifier(length=9))
    for ids in (tokens(), tokens()[:1]):
        np.testing.assert_array_equal(
            trainer.inputs_for({"input_ids": ids})["input_ids"], padded(ids, length=9)
        )
