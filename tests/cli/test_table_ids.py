"""Columns that only tell the rows apart are no input."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from tables import outputs, read, record, save_identity, train_new, warnings_of, write

SIZES = [i * 5 % 7 for i in range(12)]
COUNTING = list(range(12))
SHUFFLED = [i * 5 % 12 * 3 for i in range(12)]
PERMUTED = [i * 5 % 12 for i in range(12)]
TEXTS = [f"car {i}" for i in range(12)]


def table(name, values):
    rows = (
        f"{value},{size},{i // 6}\n"
        for i, (value, size) in enumerate(zip(values, SIZES, strict=True))
    )
    return write(f"{name},size,kind\n" + "".join(rows))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("", COUNTING),
        ('""', TEXTS),
        ("", 2 * list(range(6))),
        ("Unnamed: 0", SHUFFLED),
        ("__index_level_0__", TEXTS),
        ("...1", COUNTING),
        ("X", SHUFFLED),
        ("index", SHUFFLED),
        ("index", [*range(10), 0, 1]),
        ("level_0,level_1", [f"{i},{11 - i}" for i in range(12)]),
        ("PlantId", [i * 4 // 3 for i in range(12)]),
        ("plant_id", TEXTS),
        ("ID", [float(i) for i in SHUFFLED]),
        (",Unnamed: 0", [f"{i},{i}" for i in range(12)]),
        (",", [f"{i // 3},{i % 3}" for i in range(12)]),
    ],
)
def test_an_index_or_an_id_is_left_out(name, values):
    _, said = train_new(table(name, values), "--target", "kind")
    assert "left out" in said
    assert record()["version"] == 1
    assert [each["name"] for each in record()["table"]["features"]] == ["size"]
    with_it, _ = outputs("data.csv", model="trained.onnx")
    write("size\n" + "".join(f"{size}\n" for size in SIZES))
    assert_array_equal(outputs("data.csv", model="trained.onnx")[0], with_it)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("X", SIZES),
        ("X", [i / 2 for i in SHUFFLED]),
        ("shop_id", SIZES),
        ("ACID", SHUFFLED),
        ("index", SIZES),
    ],
)
def test_data_by_a_like_name_is_kept(name, values):
    save_identity()
    found, said = outputs(table(name, values))
    assert (found[:, 0].tolist(), said) == (values, "")


def test_a_flag_keeps_it():
    save_identity()
    found, said = outputs(table("id", COUNTING), "--keep", "id")
    assert (found[:, 0].tolist(), said) == (COUNTING, "")


def test_a_first_column_that_rises_gets_a_warning():
    save_identity()
    found, said = outputs(table("plant", [i * 4 // 3 for i in range(12)]))
    assert found.shape == (12, 3)
    assert "column 'plant' rises in every row; if it is an id, give --ignore 'plant'" in said


def test_predictions_show_the_index_and_the_id():
    train_new(table("id", SHUFFLED), "--target", "kind")
    write(",id,size\nfirst,77,3\n")
    warnings_of("run", "trained.onnx", "--data", "data.csv", "--out", "out.csv")
    (row,) = read("out.csv")
    assert list(row.items())[:3] == [("row", "2"), ("column 1", "first"), ("id", "77")]


@pytest.mark.parametrize("name", ["", "id"])
def test_a_model_that_has_an_input_for_it_keeps_it(name):
    expected = np.column_stack([COUNTING, SIZES, np.arange(12) // 6])
    save_identity(3)
    found, said = outputs(table(name, COUNTING))
    assert_array_equal(found, expected)
    assert "may give the target away" in said
    save_identity(features=[{"name": each} for each in (name or "column 1", "size")], version=1)
    assert_array_equal(outputs("data.csv")[0], expected[:, :2])


def test_shuffled_numbers_of_rows_by_another_name_get_a_warning():
    save_identity()
    assert "if it is an id, give --ignore 'plant'" in outputs(table("plant", PERMUTED))[1]


def test_parquet_tells_which_column_was_the_index():
    about = {"pandas": json.dumps({"index_columns": ["plant"]})}
    pq.write_table(pa.table({"size": SIZES, "plant": SHUFFLED}, metadata=about), "a.parquet")
    save_identity()
    assert outputs("a.parquet")[0].ravel().tolist() == SIZES


def headless(name, *columns):
    rows = zip(*columns, strict=True)
    return write("".join(",".join(map(str, row)) + "\n" for row in rows), name)


@pytest.mark.parametrize("index", [PERMUTED, [2 * i + i % 2 for i in range(12)]])
def test_with_no_header_an_index_may_come_and_go(index):
    sizes, kinds = [size + 0.5 for size in SIZES], 6 * "u" + 6 * "v"
    files = [headless("with.csv", index, sizes, kinds), headless("without.csv", sizes, kinds)]
    found = []
    for data, val, target in (*files, 3), (*files[::-1], 2):
        train_new(data, "--target", target, training=("--val", val))
        found.append(outputs("with.csv", model="trained.onnx")[0])
    assert_array_equal(*found)
    assert (
        "--ignore 'column 1'"
        in outputs(headless("new.csv", COUNTING, sizes), model="trained.onnx")[1]
    )
    assert_array_equal(outputs("new.csv", "--ignore", 1, model="trained.onnx")[0], found[0])
