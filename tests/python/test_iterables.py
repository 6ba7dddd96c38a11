"""Batches that come from an iterable go through the same loop as data that is given whole."""

import json
import queue
import threading

import numpy as np
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose

import abele

X, W = normal(12, 4), normal(4, 3)
Y, LABELS = normal(12, 3), np.arange(12) % 3
BATCHES = [(X[:5], Y[:5]), (X[5:8], Y[5:8]), (X[8:], Y[8:])]
MODEL = parse("(float[N, 4] x) => (float[N, 3] y) { y = MatMul(x, w) }", w=W)


def sgd(lr=0.1):
    return abele.Trainer(MODEL, loss="mse", optimizer="sgd", lr=lr)


class Unsized:
    def __iter__(self):
        return iter(BATCHES)


@pytest.mark.parametrize(
    ("data", "options", "factors"),
    [
        (BATCHES, {"schedule": "cosine"}, (1 + np.cos(np.pi * np.arange(6) / 6)) / 2),
        (Unsized(), {"schedule": "step", "decay_every": 1}, [1, 1, 1, 0.1, 0.1, 0.1]),
        (Unsized(), {"warmup": 4}, [0.25, 0.5, 0.75, 1, 1, 1]),
    ],
)
def test_a_schedule_gives_each_step_its_rate(data, options, factors, tmp_path):
    trainer, w = sgd(), W
    history = trainer.train(data, epochs=2, log=tmp_path / "log", **options)
    for factor, (x, y) in zip(factors, BATCHES * 2, strict=True):
        w = w - 0.1 * factor * x.T @ (x @ w - y) * 2 / y.size
    assert_allclose(trainer.weights()["w"], w, atol=1e-5)
    assert [(each.step, each.training.samples) for each in history] == [(3, 12), (6, 12)]
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [line["event"] for line in lines] == (["step"] * 3 + ["epoch"]) * 2 + ["end"]
    rates = [line["lr"] for line in lines if line["event"] == "step"]
    assert_allclose(rates, 0.1 * np.array(factors))


@pytest.mark.parametrize("data", [BATCHES, (X, Y)], ids=["batches", "whole"])
@pytest.mark.parametrize("val", [[(X, X @ W)], (X, X @ W)], ids=["batches", "whole"])
def test_the_best_epoch_is_kept(data, val):
    """The model starts as the validation data wants it, so each epoch is worse than the last."""
    trainer = sgd()
    history = trainer.train(data, val=val, epochs=9, patience=2, keep_best=True)
    assert [each.best for each in history] == [True, False, False]
    loss = ((X @ trainer.weights()["w"] - X @ W) ** 2).mean()
    assert history[0].validation.loss == pytest.approx(loss, rel=1e-4)


def test_a_run_resumes_with_validation_that_it_did_not_have(tmp_path):
    sgd().train(X, Y, checkpoint=tmp_path / "run")
    history = sgd().train(X, Y, val=BATCHES, epochs=2, checkpoint=tmp_path / "run", resume=True)
    assert [each.validation is not None for each in history] == [False, True]


def test_a_report_counts_all_batches(tmp_path):
    trainer, batches = abele.Trainer(MODEL), [(X[:5], LABELS[:5]), (X[5:], LABELS[5:])]
    trainer.train(batches, epochs=3)
    trainer.save_report(tmp_path / "batches.html", batches)
    trainer.save_report(tmp_path / "whole.html", X, LABELS)
    of_batches, of_whole = ((tmp_path / f"{n}.html").read_text() for n in ("batches", "whole"))
    assert "6 steps on the data" in of_batches
    assert "Slowest steps" in of_batches
    assert of_batches.split("Memory across")[0] == of_whole.split("Memory across")[0]


def test_a_generator_that_is_used_up_leaves_a_report_its_curves(tmp_path):
    trainer, batches = sgd(), (batch for batch in BATCHES)
    trainer.train(batches)
    trainer.save_report(tmp_path / "run.html", batches)
    assert "3 steps on the data" in (tmp_path / "run.html").read_text()


def test_another_thread_can_use_the_trainer_to_make_a_batch():
    trainer, made = sgd(), queue.Queue()

    def batches():
        for _ in range(2):
            threading.Thread(target=lambda: made.put(trainer.predict(X)["y"] / 2)).start()
            yield X, made.get(timeout=60)

    assert trainer.train(batches())[0].step == 2


def test_what_batches_cannot_do_is_refused_by_name(tmp_path):
    with pytest.raises(abele.Error, match="cosine needs the number of batches"):
        sgd().train(Unsized(), schedule="cosine")
    with pytest.raises(abele.Error, match="a checkpoint needs data that is given whole"):
        sgd().train(BATCHES, checkpoint=tmp_path / "run")
    with pytest.raises(abele.Error, match="the validation data has no batches"):
        sgd().train(BATCHES, val=[])


def test_batches_between_two_runs_do_not_bring_back_an_order_of_samples():
    def losses(between):
        model = parse("(float[n, 1] x) => (float[n, 1] y) { y = MatMul(x, w) }", w=normal(1, 1))
        trainer = abele.Trainer(model, loss="mse", optimizer="sgd", lr=1e-30, batch=1)
        data, seen = (normal(9, 1), np.zeros((9, 1), "f")), []
        trainer.train(data)
        if between:
            trainer.train([data])
        trainer.train(data, callback=lambda progress: seen.append(progress.training.loss))
        return seen

    assert losses(between=True) == losses(between=False)
