"""Each row of the table of options is a flag, a name in a config file, and a keyword in Python."""

import inspect
import json
import re
import typing
from pathlib import Path

import numpy as np
import pytest
from command import TRAIN, abele, attempt, train

from abele import Dataset, Error, Trainer, _core, new_model
from abele import inspect as inspect_model

pytestmark = pytest.mark.usefixtures("_good_files")

DOCS = Path(__file__).parents[2] / "docs"
CALLS = {"Data": Dataset.load, "Trainer": Trainer, "Run": Trainer.train}


def keywords_of(name):
    return _core._Options(name, {}).keywords(name)


def flag_of(keyword):
    return keyword.replace("_", "-")


def flags_of(command):
    return set(re.findall(r"^ +--([a-z-]+)", abele(command, "--help"), re.MULTILINE))


def other_than_the_default(keyword):
    if keyword.type.startswith("Literal"):
        return re.findall(r'"(.+?)"', keyword.type)[-1]
    if keyword.name in ("checkpoint", "log"):
        return "written"
    values = {"bool": True, "int": 2, "float": 0.25, "str": "w"}
    return values[keyword.type.split()[0]]


def left_behind():
    """The model, which is then removed, and the names of any other new files."""
    model = Path("trained.onnx").read_bytes()
    written = {path.name for path in Path().iterdir()} - {"model.onnx", "data.npz", "run.toml"}
    for name in written:
        Path(name).unlink()
    return model, written


def outcome_of_command(*words):
    done = attempt(*TRAIN, *words)
    return done.stderr.removeprefix("abele: error: ").strip() if done.returncode else left_behind()


def outcome_in_python(name, options):
    given = {each: options if each == name else {} for each in CALLS}
    try:
        trainer = Trainer("model.onnx", **given["Trainer"])
        trainer.train(Dataset.load("data.npz", **given["Data"]), out="trained.onnx", **given["Run"])
    except Error as error:
        return str(error)
    return left_behind()


@pytest.mark.parametrize(
    ("name", "keyword"),
    [
        pytest.param(name, each, id=each.name)
        for name in CALLS
        for each in keywords_of(name)
        if each.name != "out"
    ],
)
def test_flag_config_and_keyword_do_the_same(name, keyword):
    flag = flag_of(keyword.name)
    value = {"memory_budget": "1G", "class_weights": "balanced"}.get(keyword.name)
    value = value or other_than_the_default(keyword)
    after = _core._Options(name, {keyword.name: value}).keywords(name)
    changed = [a.name for a, b in zip(after, keywords_of(name), strict=True) if a.value != b.value]
    assert changed == [keyword.name]

    Path("run.toml").write_text(f"{flag} = {json.dumps(value)}")
    expected = outcome_in_python(name, {keyword.name: value})
    assert outcome_of_command(f"--{flag}", *([] if value is True else [value])) == expected
    assert outcome_of_command("--config", "run.toml") == expected


@pytest.mark.parametrize(
    ("name", "call"), [*CALLS.items(), ("Inspect", inspect_model), ("NewModel", new_model)]
)
def test_python_shows_each_keyword(name, call):
    parameters = inspect.signature(call).parameters
    for keyword in keywords_of(name):
        assert parameters[keyword.name].default == keyword.value
        assert keyword.help in (call.__init__ if call is Trainer else call).__doc__


def test_keywords_have_types():
    optimizer = inspect.signature(Trainer).parameters["optimizer"]
    assert typing.get_args(optimizer.annotation) == ("sgd", "adam", "adamw")
    assert optimizer.default == "adam"


def test_the_forms_that_a_keyword_may_take():
    def value(name, **options):
        keywords = _core._Options(name, options).keywords(name)
        return next(each.value for each in keywords if each.name in options)

    assert value("Trainer", freeze="ab") == value("Trainer", freeze=iter(["ab"])) == ("ab",)
    assert (
        value("Trainer", memory_budget="2G") == value("Trainer", memory_budget=2**31) == str(2**31)
    )
    assert value("Trainer", batch=None) is value("Run", log=None) is None
    assert value("Run", log=Path("a/b")) == "a/b"
    assert value("Data", mean=np.float32([0.5, 1])) == (0.5, 1)


@pytest.mark.parametrize(
    "options", [{"rate": 1}, {"epochs": 1}, {"lr": "1"}, {"lr": None}, {"batch": 1.5}, {"train": 1}]
)
def test_a_wrong_keyword_is_a_type_error_that_names_it(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        Trainer("model.onnx", **options)


@pytest.mark.parametrize("command", ["new", "train", "eval", "run", "inspect", "profile"])
def test_the_docs_name_every_flag(command):
    page = (DOCS / "command.md").read_text()
    linked = "".join((DOCS / name).read_text() for name in re.findall(r"\(([\w-]+\.md)", page))
    flags = flags_of(command)
    assert "select" in flags or command == "new"
    assert flags - set(re.findall(r"--([a-z-]+)", page + linked)) == set()


def test_stored_settings_keep_their_names_values_and_order():
    """Users' checkpoints hold them. The report lists the same."""
    flags = """--batch 4 --patience 3 --epochs 2 --min-lr 1e-5 --warmup 1 --schedule cosine
        --clip-norm 1 --lr 0.01 --monitor accuracy --keep-best --precision bf16 --seed 7
        --optimizer adamw --lora-weights w --lora 2 --train-constants --train b --train b
        --ignore-index 0 --label-smoothing 0.1 --class-axis 1 --select y --recompute"""
    train(*flags.split(), "--val", "data.npz", "--report", "run.html")
    card = Path("run.html").read_text().split("Settings")[-1]
    expected = """loss cross-entropy select y class-axis 1 label-smoothing 0.1 ignore-index 0
        train b train-constants true lora 2 lora-alpha 2 lora-weights w optimizer adamw seed 7
        precision bf16 keep-best true monitor accuracy lr 0.01 weight-decay 0.01 clip-norm 1
        schedule cosine warmup 1 min-lr 1e-05 epochs 2 patience 3 batch 4"""
    assert re.findall(r"<d[td]>(.*?)<", card) == expected.split()
