"""The figures of eval and of validation, against their definitions."""

import json
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import EVAL, TRAIN, abele, attempt, normal, refusal, save_model, train
from runs import cut_off, read_records, result, save_network, write_records

from abele import Trainer


def identity_on(outputs, labels):
    width = outputs.shape[1]
    save_model(
        f"(float[N, {width}] x) => (float[N, {width}] y) {{ y = Mul(x, w) }}",
        w=np.ones(width, "f4"),
    )
    np.savez("data.npz", x=outputs, labels=labels)


def measured(*flags):
    return json.loads(abele(*EVAL, "--batch", 7, "--json", *flags))


def of_class(truth, guess):
    right = np.sum(truth & guess)
    precision, recall = right / max(guess.sum(), 1), right / max(truth.sum(), 1)
    f1 = 2 * precision * recall / (precision + recall) if right else 0
    return {"precision": precision, "recall": recall, "f1": f1, "samples": truth.sum()}


def auc(truth, scores):
    return np.mean([np.sign(yes - no) / 2 + 0.5 for yes in scores[truth] for no in scores[~truth]])


def assert_classes(found, wanted):
    assert [each["name"] for each in found["classes"]] == list(wanted)
    for each in found["classes"]:
        assert {key: each[key] for key in wanted[each["name"]]} == pytest.approx(
            wanted[each["name"]]
        )
    for key in ("precision", "recall", "f1"):
        assert found[f"macro_{key}"] == pytest.approx(np.mean([w[key] for w in wanted.values()]))


def test_classes():
    """Class 1 is never predicted, 3 is never the label, and 4 is neither."""
    scores, labels = normal(60, 5), np.arange(60) % 3
    scores[:, [1, 4]] = -9
    labels[::7] = -100
    identity_on(scores, labels)
    counts, guesses = labels >= 0, scores.argmax(1)
    found = measured()
    assert_classes(
        found, {str(c): of_class(labels[counts] == c, guesses[counts] == c) for c in range(4)}
    )
    assert (found["auc"], found["mae"]) == (None, None)
    said = abele(*EVAL)
    assert f"macro F1 {found['macro_f1']:.2%}" in said
    assert re.search(r"^ +0.00% +0.00% +0.00% +17  1$", said, re.MULTILINE)


@pytest.mark.parametrize("width", [1, 2])
def test_two_classes_with_ties_and_scores_that_saturate(width):
    scores, labels = 40 * normal(50, width).round(), np.arange(50) % 3 == 0
    identity_on(scores, labels.astype(np.int64))
    odds = scores[:, 0] if width == 1 else scores[:, 1] - scores[:, 0]
    found = measured(*["--loss", "binary-cross-entropy"] * (width == 1))
    assert_classes(found, {"0": of_class(~labels, odds <= 0), "1": of_class(labels, odds > 0)})
    assert found["auc"] == pytest.approx(auc(labels, odds))


def test_several_yes_or_no_labels():
    scores, labels = normal(40, 3), normal(3, 40).T > 0.3
    identity_on(scores, labels.astype(np.float32))
    found = measured("--loss", "binary-cross-entropy")
    areas = [auc(labels[:, c], scores[:, c]) for c in range(3)]
    assert_classes(
        found,
        {str(c): of_class(labels[:, c], scores[:, c] > 0) | {"auc": areas[c]} for c in range(3)},
    )
    assert found["auc"] == pytest.approx(np.mean(areas))


def test_quantities_far_from_zero():
    truth = (normal(30, 2) + np.float32([1e6, 0])).astype(np.float64)
    outputs = (truth + normal(2, 30).T / 2).astype(np.float32)
    identity_on(outputs, truth)
    errors = outputs - truth
    wanted = {
        "mae": np.abs(errors).mean(0),
        "rmse": np.sqrt((errors**2).mean(0)),
        "r2": 1 - (errors**2).mean(0) / truth.var(0),
    }
    found = measured("--loss", "mse")
    for key, each in wanted.items():
        assert [quantity[key] for quantity in found["quantities"]] == pytest.approx(each)
        assert found[key] == pytest.approx(each.mean())


def test_batches_and_ranks_give_the_same(mpirun):
    scores, labels = normal(45, 2), np.arange(45) % 2
    identity_on(scores, labels)
    found = measured()
    words = [*mpirun, "-n", "2", "abele", *EVAL, "--batch", "7", "--json"]
    assert json.loads(subprocess.run(words, capture_output=True, check=True).stdout) == found
    parts = Trainer("model.onnx").evaluate([(scores[:9], labels[:9]), (scores[9:], labels[9:])])
    assert (parts.auc, parts.classes["1"].recall) == (found["auc"], found["classes"][1]["recall"])


def save_table():
    x = normal(60, 2)
    rows = (f"{a},{b},{3 * a - b},{'<b>' if a > 0 else 'plain'}\n" for a, b in x)
    Path("data.csv").write_text("a,b,price,kind\n" + "".join(rows))
    return ["--data", "data.csv"]


@pytest.mark.parametrize(
    ("target", "flags", "shown"),
    [
        ("kind", "--monitor recall --monitor-class <b>", "Validation recall of &#39;&#60;b&#62;"),
        ("price", "--monitor r2 --monitor-class price", "Quantity price, on the validation"),
    ],
)
def test_names_come_from_the_table_and_reach_the_report(target, flags, shown):
    data = [*save_table(), "--target", target]
    loss = ["--loss", "mse"] * (target == "price")
    abele("new", "mlp", *data, *loss, "--out", "model.onnx")
    words = ["train", "model.onnx", *data, "--val-split", 0.3, "--out", "trained.onnx"]
    abele(*words, *flags.split(), "--report", "run.html")
    page = Path("run.html").read_text()
    assert shown in page
    assert "<b>" not in page
    assert page.count('r="2"') == (18 if target == "price" else 0)
    assert "'other' is not among the" in refusal(*words, *flags.split()[:3], "other")


def validations():
    events = map(json.loads, Path("run.jsonl").read_text().splitlines())
    return [event for event in events if event.get("val_loss") is not None]


# 26 steps in an epoch.
RUN = ["--epochs", 3, "--batch", 8, "--lr", 0.05, "--val", "val.npz", "--val-every", 13]


@pytest.mark.parametrize("monitor", ["loss", "macro-f1", "macro_recall"])
def test_the_best_validation_is_kept_even_within_an_epoch(monitor):
    save_network()
    train(*RUN[:-1], 5, "--monitor", monitor, "--keep-best", "--log", "run.jsonl")
    assert [event["step"] for event in validations()] == sorted({*range(5, 79, 5), 26, 52, 78})
    key = monitor.replace("-", "_")
    best = (min if monitor == "loss" else max)(event[f"val_{key}"] for event in validations())
    found = json.loads(abele("eval", "trained.onnx", "--data", "val.npz", "--json"))
    assert found[key] == pytest.approx(best)


def test_patience_counts_validations():
    save_network()
    said = train(*RUN[:-1], 2, "--patience", 3, "--log", "run.jsonl")
    bests = "".join("b" if event["best"] else "-" for event in validations())
    assert bests.index("---") == len(bests) - 3
    assert "stopped early: 3 validations with no better validation loss" in said


def test_validations_survive_resuming():
    save_network()
    flags = [*RUN, "--monitor", "macro-f1", "--keep-best"]
    kept = train(*flags).splitlines()[-2]
    alone = result()
    cut_off(flags, 30, signal.SIGINT)
    assert attempt(*TRAIN, *flags).stdout.splitlines()[-2] == kept
    assert result() == alone


def test_a_validation_that_was_cut_off_is_repeated():
    save_network()
    options = {"epochs": 1, "val": "val.npz", "val_every": 13, "checkpoint": "run.ckpt"}
    first = Trainer("model.onnx", batch=8)
    first.train("data.npz", callback=lambda seen: seen.step < 13, **options)
    records = read_records()
    write_records(records | {"history/all-validations": records["history/all-validations"][:0]})
    seen = []
    Trainer("model.onnx", batch=8).train("data.npz", resume=True, callback=seen.append, **options)
    assert (seen[0].step, seen[0].validation.loss) == (13, first.best().validation.loss)


def test_the_last_of_some_batches_is_validated_once():
    save_network()
    batches, seen = [(normal(8, 4), np.arange(8) % 3)] * 4, []
    epochs = Trainer("model.onnx").train(batches, val="val.npz", val_every=2, callback=seen.append)
    assert [each.step for each in seen if each.validation] == [2, 4, 4]
    assert epochs[0].validation == seen[-2].validation


@pytest.mark.usefixtures("_good_files")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--monitor auc", "AUC is for two classes, and there are 3"),
        ("--monitor rmse", "the loss 'cross-entropy' has no RMSE"),
        ("--monitor accuracy --monitor-class 1", "not measured for each class"),
        ("--val-every 0", "must be at least 1"),
    ],
)
def test_what_cannot_be_monitored_is_refused_at_once(flags, message):
    assert message in refusal(*TRAIN, "--val", "data.npz", *flags.split())


def test_auc_that_is_undefined_is_refused_before_the_first_step():
    identity_on(normal(6, 2), np.zeros(6, np.int64))
    assert "labels of both classes" in refusal(*TRAIN, "--val", "data.npz", "--monitor", "auc")


def test_a_model_that_records_no_classes_gets_the_datas_names():
    identity_on(normal(2, 2), np.array(["cat", "dog"]))
    assert [each["name"] for each in measured()["classes"]] == ["cat", "dog"]
