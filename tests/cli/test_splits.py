"""Folders that hold the splits of a data set."""

from pathlib import Path

import pytest
from command import abele, attempt
from picture_kit import noise, save_classes

from abele import Dataset, Error, Trainer, new_model


def save_splits(*names):
    """They have 2, 4, 6... samples."""
    for count, name in enumerate(names, start=1):
        save_classes(f"pets/{name}", count)
    Path("pets/README").write_text("Pets.")


def trainer():
    return Trainer(new_model("mlp", input=(3, 8, 8), outputs=2, hidden=()), threads=1)


def samples_used():
    """To train, to validate and to evaluate."""
    learner = trainer()
    (epoch,) = learner.train("pets")
    assert learner.class_names == ["cat", "dog"]
    validated = epoch.validation and epoch.validation.samples
    return epoch.training.samples, validated, learner.evaluate("pets").samples


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("train val test", (2, 4, 6)),
        ("Training Validation Testing", (2, 4, 6)),
        ("TRAIN dev eval", (2, 4, 6)),
        ("train eval test", (2, 4, 6)),
        ("1_train 2_valid 3_test", (2, 4, 6)),
        ("trainset ValSet test-images", (2, 4, 6)),
        ("training_set test_set single_prediction", (2, None, 4)),
        ("seg_train/seg_train seg_test/seg_test", (2, None, 4)),
        ("train2017 val2017", (2, 4, 4)),
        ("train valid sample", (2, 4, 4)),
        ("trainval test", (2, None, 4)),
        ("train_augmented val", (2, 4, 4)),
        ("train", (2, None, 2)),
        ("archive/train archive/test", (2, None, 4)),
    ],
)
def test_each_split_serves_its_purpose(names, expected):
    save_splits(*names.split())
    assert samples_used() == expected


@pytest.mark.parametrize(
    "names",
    [
        ["bus", "car", "train"],
        ["bus", "test", "train"],
        ["freight_train", "test_tube"],
        ["invalid", "valid"],
        ["devil", "trainer"],
        ["train"],
    ],
)
def test_classes_stay_classes(names):
    save_classes("things", names=names)
    assert Dataset.load("things").class_names == names


def test_the_command_says_what_it_takes():
    save_splits("train", "val", "test")
    done = attempt("new", "mlp", "--data", "pets", "--image-size", 8, "--out", "m.onnx")
    assert "training takes 'pets/train'" in done.stderr
    train = ["train", "m.onnx", "--keep-best", "--report", "run.html", "--out"]
    abele(*train, "expected.onnx", "--data", "pets/train", "--val", "pets/val")
    said = attempt(*train, "found.onnx", "--data", "pets").stderr
    assert said.count("training takes 'pets/train'") == 1
    assert said.count("validation takes 'pets/val'") == 1
    assert Path("found.onnx").read_bytes() == Path("expected.onnx").read_bytes()
    for flags in (["--val-split", 0.5], ["--val", "pets/test"]):
        done = attempt(*train, "other.onnx", "--data", "pets", *flags)
        assert done.returncode == 0
        assert "pets/val" not in done.stderr

    Path("pets/train/cat/0.png").write_text("These do not list it.")
    done = attempt("eval", "found.onnx", "--data", "pets")
    assert "evaluation takes 'pets/test'" in done.stderr
    assert "6 samples" in done.stdout
    attempt("run", "found.onnx", "--data", "pets", "--out", "out.csv")
    assert Path("out.csv").read_text().count("pets/test/") == 6


def test_a_test_split_with_no_labels_is_predicted_and_not_evaluated():
    save_splits("train", "val")
    Path("pets/test").mkdir()
    noise(8, 8).save("pets/test/a.png")
    assert samples_used() == (2, 4, 4)
    trainer().save_predictions("pets", "out.csv")
    assert "pets/test/a.png" in Path("out.csv").read_text()


def test_a_subset_is_of_the_training_split_alone():
    save_splits("test", "val", "train")
    data = Dataset.load("pets")
    assert (len(data), data.class_names) == (6, ["cat", "dog"])
    part = data.subset([0, 1, 5])
    assert trainer().train(part)[0].validation is None
    assert trainer().evaluate(part).samples == 3


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("val test", "none for training"),
        ("train2014 train2017 val2017", "several folders for one split"),
    ],
)
def test_what_is_left_open_is_refused(names, message):
    save_splits(*names.split())
    with pytest.raises(Error, match=message):
        trainer().train("pets")


def test_splits_without_classes_are_no_classes_themselves():
    save_classes("pets", names=["train", "test"])
    with pytest.raises(Error, match="'pets/train' has no labels"):
        trainer().train("pets")


def test_each_class_may_hold_the_splits(capfd):
    for name in ("cat", "dog"):
        for count, split in enumerate(("train", "val", "test"), start=1):
            save_classes(f"pets/{name}", count, names=[split])
    noise(8, 8).save("pets/dog/loose.png")
    assert samples_used() == (2, 4, 6)
    said = capfd.readouterr().err
    assert "training takes 'pets/*/train'" in said
    assert "lies in no split: 'pets/dog/loose.png'" in said


def test_a_class_that_looks_like_a_split_gets_a_warning(capfd):
    save_splits("train", "prueba")
    assert Dataset.load("pets").class_names == ["prueba", "train"]
    assert "'pets/train' is taken for a class" in capfd.readouterr().err
