"""abele.Dataset and abele.new_model."""

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import abele


def test_a_split_keeps_rows_together_and_classes_in_proportion():
    labels = np.repeat([0, 1, 2], [60, 30, 10])
    data = abele.Dataset({"x": np.arange(100), "tokens": np.arange(300), "scale": 2.0}, labels)
    kept, held_out = (part.arrays() for part in data.split(0.2, seed=1))
    assert_array_equal(np.bincount(held_out["labels"]), [12, 6, 2])
    assert_array_equal(np.sort(np.r_[kept["x"], held_out["x"]]), np.arange(100))
    assert_array_equal(kept["labels"], labels[kept["x"]])
    assert_array_equal(kept["tokens"] // 3, np.repeat(kept["x"], 3))
    assert kept["scale"] == 2
    assert list(data.split(0.2, seed=2)[1].arrays()["x"]) != list(held_out["x"])
    with pytest.raises(abele.Error, match="too few"):
        data.split(0.001)


def test_a_subset_of_a_subset_counts_within_it():
    part = abele.Dataset(np.arange(10, 20)).subset([9, 4, 2]).subset([2, 0])
    assert len(part) == 2
    assert_array_equal(part.arrays()[""], [12, 19])
    with pytest.raises(abele.Error, match="none numbered 2"):
        part.subset([2])


def test_labels_may_be_names():
    x, labels = np.eye(3), ["oak", "ash", "elm"]
    trainer = abele.Trainer(abele.new_model("mlp", (x, labels)), lr=0.01)
    trainer.train(x, labels, epochs=20)
    trained = abele.Trainer(trainer.model())
    assert trained.class_names == ["ash", "elm", "oak"]
    assert trained.evaluate(x[:1], np.array(["oak"], object)).accuracy == 1
    assert trained.evaluate(abele.Dataset(x, [0, 1, 2], class_names=labels)).accuracy == 1


def test_a_table_becomes_inputs_for_another_runtime(tmp_path):
    (tmp_path / "a.csv").write_text("size;colour;kind\n1,5;red;a\n3,5;blue;b\n")
    data = abele.Dataset.load(tmp_path / "a.csv", target="kind")
    assert data.class_names == ["a", "b"]
    trainer = abele.Trainer(abele.new_model("mlp", data, hidden=()))
    trainer.train(data)
    inputs = trainer.inputs_for(data)
    assert_array_equal(inputs["features"], [[-1, 0, 1], [1, 1, 0]])
    (expected,) = onnxruntime.InferenceSession(trainer.model()).run(None, inputs)
    assert_allclose(trainer.predict(tmp_path / "a.csv")["output"], expected, atol=1e-6)
    trainer.save_predictions(data.subset([1]), tmp_path / "out.csv")
    header, row = (tmp_path / "out.csv").read_text().splitlines()
    assert header == "row,predicted,probability of a,probability of b"
    assert row.startswith("3,")


def test_parquet_and_a_frame_in_memory_are_tables(tmp_path):
    frame = pa.table({"size": [9, 1.0, None, 3], "kind": ["c", "a", "b", None]}).slice(1)
    pq.write_table(frame, tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        data = abele.Dataset.load(source, target="kind", raw_numbers=True)
        assert (len(data), data.class_names) == (3, ["a", "b"])
        trainer = abele.Trainer(abele.new_model("mlp", data))
        trainer.train(data)
        assert_array_equal(trainer.inputs_for(data)["features"], [[1, 0], [1, 1], [3, 0]])
    with pytest.raises(abele.Error, match=r"a\.parquet"):
        trainer.train(data, log=tmp_path / "a.parquet")
    (tmp_path / "a.parquet").write_text("a,b")
    with pytest.raises(abele.Error, match=r"cannot read '.*a\.parquet'"):
        abele.Dataset.load(tmp_path / "a.parquet")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_large_archive_is_read_a_row_at_a_time(tmp_path, save):
    x = np.zeros((4200, 4096), ">i4")
    x[:, -1] = np.arange(4200)
    save(tmp_path / "a.npz", labels=np.arange(4200), x=x)
    arrays = abele.Dataset.load(tmp_path / "a.npz").subset([4199, 5, 6]).arrays()
    assert_array_equal(arrays["x"], x[[4199, 5, 6]])


@pytest.mark.parametrize("missing", [float("nan"), None, ""])
def test_a_missing_name_is_no_class(missing):
    with pytest.raises(abele.Error, match="label 1 is"):
        abele.Dataset(np.eye(3), ["oak", missing, "elm"])


def test_errors_count_samples_in_the_whole_data():
    x, labels = np.eye(4), np.array([0, 1, 7, 1])
    x[3, 0] = np.nan
    data = abele.Dataset(x, labels)
    trainer = abele.Trainer(abele.new_model("mlp", input=4, outputs=2))
    with pytest.raises(abele.Error, match="label 7 for sample 2"):
        trainer.train(data.subset([2, 0]))
    with pytest.raises(abele.Error, match="a NaN in sample 3"):
        trainer.train(data.subset([3, 0]))


def test_a_frame_is_a_table_to_a_model_that_was_trained_on_one():
    class Frame:
        """Like one of pandas, it is an array too."""

        def __array__(self, dtype=None, copy=None):
            return np.column_stack(table.columns[:2]).astype(np.float32)

        def __arrow_c_stream__(self):
            return table.__arrow_c_stream__()

    labels = np.arange(12) % 2
    table = pytest.importorskip("pyarrow").table(
        {"a": labels * 90.0, "b": np.arange(12) % 5, "y": labels}
    )
    data = abele.Dataset.load(table, target="y")
    trainer = abele.Trainer(abele.new_model("mlp", data))
    trainer.train(data)
    np.testing.assert_array_equal(
        trainer.predict(Frame())["output"], trainer.predict(data)["output"]
    )
    assert trainer.evaluate(Frame(), labels).loss == trainer.evaluate(data).loss
