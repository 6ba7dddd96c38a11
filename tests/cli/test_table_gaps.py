"""Missing values in a table."""

import numpy as np
import pytest
from command import attempt
from numpy.testing import assert_allclose
from tables import outputs, read, record, save_identity, train_new, warnings_of, write

TARGET = ("--target", "kind")
GAPPY = "size,soil,kind\n1,Clay,u\n{0},Sand,v\n3,{0},u\n8,Sand,v\n70,Peat,{0}\n"


def test_a_number_takes_the_mean_and_a_mark_and_a_text_is_a_category():
    _, said = train_new(write(GAPPY.format("")), *TARGET)
    assert "left out 1 row with no target" in said
    assert "filled in 2 missing values: 1 in 'size', 1 in 'soil'" in said
    assert (record()["version"], record()["classes"]) == (2, ["u", "v"])
    features = record()["table"]["features"]
    std = np.std([1, 3, 8])
    assert features == [
        {"name": "size", "mean": 4, "std": pytest.approx(std), "marks_missing": True},
        {"name": "soil", "categories": ["", "Clay", "Sand"]},
    ]
    save_identity(features=features)
    found, _ = outputs(write("size,soil\n5,NULL\nNone,Sand\n"))
    assert_allclose(found, [[1 / std, 0, 1, 0, 0], [0, 1, 0, 0, 1]], rtol=1e-6)


@pytest.mark.parametrize("word", ["NA", "N/A", "NaN", "nan", "null", "?", "#N/A", "<NA>", "NaT"])
def test_each_spelling_is_as_an_empty_cell(word):
    empty, _ = train_new(write(GAPPY.format("")), *TARGET)
    assert train_new(write(GAPPY.format(word)), *TARGET)[0] == empty


def test_none_and_namibia_are_names():
    write("land,pool,kind\nNA,None,EU\nZA,Deep,NA\n,,NA\nZA,Deep,\n")
    _, said = train_new("data.csv", *TARGET)
    assert "has 'NA', which counts as a class" in said
    assert record()["classes"] == ["EU", "NA"]
    categories = [each["categories"] for each in record()["table"]["features"]]
    assert categories == [["", "NA", "ZA"], ["", "Deep", "None"]]
    write("land,pool,kind\nZA,Deep,NA\nZA,Deep,?\n")
    assert " 1 sample" in attempt("eval", "trained.onnx", "--data", "data.csv").stdout


def test_among_texts_that_are_called_categorical_every_word_is_a_name():
    train_new(write(GAPPY.format("NA")), *TARGET, "--categorical", "soil", "--categorical", "kind")
    assert record()["classes"] == ["NA", "u", "v"]
    assert record()["table"]["features"][1]["categories"] == ["Clay", "NA", "Peat", "Sand"]


@pytest.mark.parametrize("loss", ["cross-entropy", "mse"])
def test_rows_with_no_target_change_nothing_even_in_a_split(loss):
    rows = [f"{i * 7 % 11},{'uv'[i % 2]},{i % 3}\n" for i in range(20)]
    how = {"training": ("--val-split", 0.25)}
    flags = (*TARGET, "--loss", loss)
    clean, _ = train_new(write("a,b,kind\n" + "".join(rows)), *flags, **how)
    rows[3:3] = ["1000,w,NA\n", ",u,\n"]
    found, said = train_new(write("a,b,kind\n" + "".join(rows)), *flags, **how)
    assert found == clean
    assert said == "abele: warning: 'data.csv': left out 2 rows with no target\n"
    warnings_of("run", "trained.onnx", "--data", "data.csv", *TARGET, "--out", "out.csv")
    assert len(read("out.csv")) == 22


def test_the_width_is_the_same_wherever_a_split_puts_the_gap():
    write("a,kind\n,u\n1,u\n2,v\n4,v\n")
    means = set()
    for seed in range(6):
        train_new("data.csv", *TARGET, training=("--val-split", 0.5, "--seed", seed))
        (feature,) = record()["table"]["features"]
        assert feature["marks_missing"]
        means.add(feature["mean"])
    assert means & {2, 4}
    assert means & {1.5, 2.5}


@pytest.mark.parametrize("flags", [(), ("--raw-numbers",)])
def test_a_gap_that_training_did_not_see_takes_the_training_mean(flags):
    train_new(write("a,b,kind\n1,x,u\n5,y,v\n"), *TARGET, *flags)
    assert record()["version"] == 1
    found, said = outputs(write("a,b\n3,x\nNA,x\n100,\n"), model="trained.onnx")
    assert_allclose(found[1], found[0])
    assert np.isfinite(found[2]).all()
    assert "filled in 2 missing values" in said


def test_a_model_with_no_room_goes_without_the_marks():
    save_identity(2)
    found, said = outputs(write("a,b\n1,2\n,4\n3,9\n"))
    assert found.tolist() == [[1, 2], [2, 4], [3, 9]]
    assert "nothing marks a missing number" in said


def test_a_column_with_no_values_is_left_out():
    save_identity()
    found, said = outputs(write("a,b\n1,\n2,NA\n"))
    assert found.tolist() == [[1], [2]]
    assert "left out 'b', which has no values" in said


def test_a_row_with_no_values_gets_a_prediction_unless_it_pads_a_sheet():
    save_identity()
    assert outputs(write('a\n1\n""\n3\n'))[0].tolist() == [[1, 0], [2, 1], [3, 0]]
    assert outputs(write("a,b\n1,5\n,\n3,7\n"))[0][1].tolist() == [2, 1, 6, 1]
    found, said = outputs(write("a,b\n1,5\n,\n3,7\n,\n"))
    assert found.tolist() == [[1, 5], [3, 7]]
    assert "passed over 2 rows in which every cell is empty" in said


def test_a_category_that_a_model_knows_is_no_gap():
    save_identity(features=[{"name": "a", "categories": ["?", "NA", "x"]}], version=1)
    found, said = outputs(write("a\nNA\n?\nx\n"))
    assert (found.tolist(), said) == ([[0, 1, 0], [1, 0, 0], [0, 0, 1]], "")
