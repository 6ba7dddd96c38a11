"""Tables as spreadsheets save them, and what `abele run` writes for them."""

import csv
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import abele, attempt, figure, onnx_runtime, refusal, run
from numpy.testing import assert_allclose
from tables import outputs, read, record, save_identity, write

RUN = ["run", "model.onnx", "--data", "data.csv", "--out", "outputs.npz"]
TRAIN = ["train", "model.onnx", "--data", "data.csv", "--out", "trained.onnx"]
NEW = ["new", "mlp", "--data", "data.csv", "--out", "model.onnx"]


@pytest.fixture
def _identity():
    save_identity()


@pytest.mark.usefixtures("_identity")
@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,-2000\n0.25,4",
        "\ufeffa,b\r\n1.5,-2000\r\n0.25,4\r\n",
        "a,b\r1.5,-2000\r0.25,4\r",
        '"a, in ""m""","b\nc"\n"1.5", "-2,000"\n .25 ,+4e0\n',
        "a;b\n1,5;-2.000\n0,25;4\n",
        'a,b\n"1,5",-2000\n"0,25",4\n',
        "a\tb\n1,5\t\u22122\u00a0000\n25 %\t4\n",
        "a|b\n$1.50|($2,000.00)\n25%|4 €\n",
        "sep=;\na;b\n1.5;-2000\n0.25;4\n",
        "\n\na,b\n\n1.5,-2000\n,\n  \n0.25,4\n,\n\n",
        "Sales, by region\n\na;b\n1,5;-2000\n0,25;4\n",
        ",,,\n,Sales,,\n,a,b,\n,1.5,-2000,\n,0.25,4,\n",
        "a\tb\r\n1.5\t-2000\r\n0.25\t4\r\n".encode("utf-16"),
    ],
)
def test_each_way_of_saving_gives_the_same_numbers(text):
    write(text)
    assert attempt(*RUN).returncode == 0
    assert_allclose(np.load("outputs.npz")["y"], [[1.5, -2000], [0.25, 4]])


@pytest.mark.usefixtures("_identity")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a,b\n1,2\n\n3,12 kg\n",
            "'data.csv', row 4, column 'b' is '12 kg', which is not a number",
        ),
        ("a,b\n1,2\n3,inf\n", "row 3, column 'b' is 'inf'"),
        ("a,b\n1,2\n3,1e300\n", "row 3, column 'b' is 1e+300, which is too large"),
        ("a;b\n1;1.234\n", "row 2, column 'b' is '1.234', which could have decimals or thousands"),
        ('a,b\n1,"1,234"\n', "--decimal"),
        ("a;b\n1,5;2\n3;4.5\n", "row 3, column 'b' has a decimal point"),
        ("a,b\n1,2\n1,2\n3,4,5\n", "row 4 has 3 cell(s), and the header has 2"),
        ("a,b\n1,2\n1,2\n3\n", "row 4 has 1 cell"),
        ("a,a\n1,2\n", "two columns named 'a'"),
        ("u,inf,2\nu,1,3\nv,2,4\n", "row 1 could name the columns"),
        ("1,2,3\n4,5,6\n", "row 1 could name the columns, or hold data; give --header"),
        ('a,b\n1,2\n3,"4\n5,6\n', "row 3: a quote is opened and never closed"),
        ("a,b\n1,2\nSumme,2\n", "row 3, column 'a' says 'Summe'"),
        ("a,b,c\nu,v,2\nTotal,,2\n", "row 3, column 'a' says 'Total'"),
        ("a,b\n1,café\n".encode("cp1252"), "not UTF-8 text in line 2"),
        ("name\n" + "\n".join("abcdefghijkl"), "--ignore 'name'"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(text, message):
    write(text)
    assert message in refusal(*RUN)


@pytest.mark.usefixtures("_identity")
def test_flags_settle_what_a_file_leaves_open():
    write("größe;zip;note\n1.234;20;u\n2;10;v\n3;;w\n".encode("cp1252"))
    flags = "--encoding windows-1252 --decimal , --categorical zip --ignore note"
    assert outputs("data.csv", *flags.split())[0].tolist() == [
        [1234, 0, 0, 1],
        [2, 0, 1, 0],
        [3, 1, 0, 0],
    ]


@pytest.mark.usefixtures("_identity")
def test_what_is_passed_over_gets_a_warning():
    write("Sales\nid,b\n" + "".join(f"{i},7\n" for i in range(10)))
    warnings = attempt(*RUN).stderr
    assert "row 2 is the header" in warnings
    assert "left out 'id', which is an id" in warnings


@pytest.mark.usefixtures("_identity")
def test_accents_are_composed_and_names_that_look_alike_get_a_warning():
    write("city\nZ\u00fcrich\nZu\u0308rich\nZ\u00dcRICH.\n")
    assert "has both 'ZÜRICH.' and 'Zürich'" in attempt(*RUN).stderr
    assert np.load("outputs.npz")["y"].tolist() == [[0, 1], [0, 1], [1, 0]]


@pytest.mark.usefixtures("_identity")
def test_a_table_too_wide_to_hold_is_encoded_a_batch_at_a_time():
    rows = np.arange(5000)
    write("code,n\n" + "".join(f"c{i % 1000:03},{2 * i}\n" for i in rows))
    inputs = run(data="data.csv")["y"]
    assert_allclose(inputs[:, :-1].nonzero(), [rows, rows % 1000])
    assert_allclose(inputs[:, -1], 2 * rows)


def save_plants(name="data.csv", order=(0, 1, 2, 3, 4), kinds=("oak", "=ash()", "élm"), count=90):
    """Only a column of tiny numbers tells the kinds apart."""
    random = np.random.default_rng(0)
    rows = [["id", "mass", "width", "soil", "kind"]]
    for i in range(count):
        width = 1e-5 * (i % 3 + random.uniform(0, 0.5))
        row = [f"@{i}", random.normal(5e8, 1e6), width, ["sand", "clay"][i % 2]]
        rows.append([*row, ("oak", "=ash()", "élm")[i % 3]])
    rows = rows[:1] + [row for row in rows if row[-1] in kinds]
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([row[i] for i in order] for row in rows)
    return rows[1:]


def train_on_plants(*flags):
    rows = save_plants()
    columns = ["--target", "kind", "--ignore", "id"]
    assert "[batch, 4] -> output [batch, 3]" in abele(*NEW, *columns)
    return rows, abele(*TRAIN, *columns, "--epochs", 30, "--lr", 0.01, *flags)


def test_the_metadata_lets_onnx_runtime_repeat_the_predictions():
    rows, _ = train_on_plants()
    numbers = np.array([row[1:3] for row in rows])
    mean, std = numbers.mean(axis=0), numbers.std(axis=0)
    assert record() == {
        "version": 1,
        "loss": "cross-entropy",
        "classes": ["=ash()", "oak", "élm"],
        "table": {
            "targets": ["kind"],
            "ignored": ["id"],
            "features": [
                {"name": "mass", "mean": pytest.approx(mean[0]), "std": pytest.approx(std[0])},
                {"name": "width", "mean": pytest.approx(mean[1]), "std": pytest.approx(std[1])},
                {"name": "soil", "categories": ["clay", "sand"]},
            ],
        },
    }
    soil = [[row[3] == "clay", row[3] == "sand"] for row in rows]
    features = np.hstack([(numbers - mean) / std, soil]).astype(np.float32)
    chances = np.exp(onnx_runtime("trained.onnx", features=features)[0])

    save_plants("new.csv", order=(3, 2, 0, 1))
    abele("run", "trained.onnx", "--data", "new.csv", "--out", "out.csv")
    written = read("out.csv")
    assert [(row["row"], row["id"], row["predicted"]) for row in written[:3]] == [
        ("2", "'@0", "oak"),
        ("3", "'@1", "'=ash()"),
        ("4", "'@2", "élm"),
    ]
    found = [[float(row[f"probability of {c}"]) for c in record()["classes"]] for row in written]
    assert_allclose(found, chances / chances.sum(axis=1, keepdims=True), atol=1e-5)


def test_validation_may_have_other_orders_and_fewer_classes():
    save_plants("val.csv", order=(4, 3, 2, 1), kinds=("élm", "oak"))
    _, printed = train_on_plants("--val", "val.csv")
    assert "100.00%" in printed.split("val")[-1]
    assert figure("accuracy", abele("eval", "trained.onnx", "--data", "val.csv")) == 100


def test_a_split_is_not_measured_for_standardising():
    rows, printed = train_on_plants("--val-split", 0.2)
    assert "val" in printed
    mean = record()["table"]["features"][0]["mean"]
    assert 1 < abs(mean - np.mean([row[1] for row in rows])) < 1e6


def test_a_table_that_does_not_fit_the_model_is_explained():
    train_on_plants()
    evaluate = ["eval", "trained.onnx", "--data", "new.csv"]
    write("mass,width,soil,kind\n1,2,sand,oak\n1,2,sand,yew\n", "new.csv")
    assert "row 3 has the class 'yew'" in refusal(*evaluate)
    write("mass,soil,kind\n1,sand,oak\n", "new.csv")
    assert "no column 'width', which the model needs" in refusal(*evaluate)
    write("mass,width,soil,kind\n1,2,peat,oak\n", "new.csv")
    assert "warning: 'new.csv', row 2, column 'soil' is 'peat'" in attempt(*evaluate).stderr
    assert "--target" in refusal(*TRAIN)
    assert "an .npz or a .csv" in refusal(*RUN[:-1], "out.xlsx")
    assert "--flip applies only to pictures" in refusal(*TRAIN, "--flip")


def test_a_price_is_predicted_in_its_own_units():
    area = np.random.default_rng(0).uniform(30, 200, 100).round(1)
    write("area,price\n" + "".join(f"{a},{3000 * a + 50000:.0f}\n" for a in area))
    assert "--loss mse" in refusal(*NEW, "--target", "price")
    abele(*NEW, "--target", "price", "--loss", "mse")
    assert "Constant" not in abele(*TRAIN, "--target", "price", "--epochs", 100, "--lr", 0.01)
    again = abele("train", "trained.onnx", "--data", "data.csv", "--out", "again.onnx")
    assert figure("loss", again) < 5000**2
    assert figure("loss", abele("eval", "trained.onnx", "--data", "data.csv")) < 5000**2
    abele("run", "trained.onnx", "--data", "data.csv", "--out", "out.csv")
    predicted = [float(row["predicted price"]) for row in read("out.csv")]
    assert_allclose(predicted, 3000 * area + 50000, rtol=0.05)


def test_one_output_tells_two_named_classes_apart():
    write("x,sick\n" + "".join(f"{x / 2},{'yes' if x > 0 else 'no'}\n" for x in range(-9, 10, 2)))
    flags = ["--target", "sick", "--loss", "binary-cross-entropy"]
    assert "output [batch, 1]" in abele(*NEW, *flags)
    abele(*TRAIN, *flags, "--epochs", 30, "--lr", 0.01)
    abele("run", "trained.onnx", "--data", "data.csv", "--out", "out.csv")
    assert [row["predicted"] for row in read("out.csv")] == 5 * ["no"] + 5 * ["yes"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('{"version": 3}', "version 3, and this Abele reads versions 1 to 2"),
        ("[" * 100000, "nested more than 64 deep"),
        ("{", "malformed"),
        ('{"version": 1, "classes": ["a", "a"]}', "repeat a name"),
        ('{"version": 1, "table": {"features": [{"name": "a", "std": 0}]}}', "positive"),
    ],
    ids=range(5),
)
@pytest.mark.usefixtures("_identity")
def test_metadata_that_cannot_be_followed_is_refused(value, message):
    write("a\n1\n")
    model = onnx.load("model.onnx")
    model.metadata_props.add(key="abele.data", value=value)
    onnx.save(model, "model.onnx")
    assert message in refusal(*RUN)
