"""Each format that a table may come in gives the same cells."""

import datetime
import decimal
import gzip
import io
import json
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import attempt, refusal
from numpy.testing import assert_allclose, assert_array_equal
from tables import outputs, record, running, save_identity, train_new, warnings_of, write

PLAIN = "size,soil,n\n1.5,dry sand,7\n-2.25,clay,4\n3.125,clay,9\n"
INPUTS = [[1.5, 0, 1, 7], [-2.25, 1, 0, 4], [3.125, 1, 0, 9]]
RECORDS = [
    {"size": 1.5, "soil": "dry sand", "n": 7},
    {"size": -2.25, "soil": "clay", "n": 4},
    {"size": 3.125, "soil": "clay", "n": 9},
]
FEATURES = [{"name": "size"}, {"name": "soil", "categories": ["clay", "dry sand"]}, {"name": "n"}]


def json_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def parquet(table, **options):
    pq.write_table(pa.table(table), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", text)
    return buffer.getvalue()


FILES = {
    "a.data": PLAIN,
    "no extension": PLAIN.encode("utf-16"),
    "a.csv.gz": gzip.compress(PLAIN.encode()),
    "members.gz": gzip.compress(PLAIN[:20].encode()) + gzip.compress(PLAIN[20:].encode()),
    "headless.csv": PLAIN.split("\n", 1)[1],
    "aligned.dat": ' size  soil  n \n 1.5   "dry sand" 7\n-2.25  clay\t\t4\n 3.125  clay 9\n',
    "r.txt": '"size" "soil" "n"\n"1" 1.5 "dry sand" 7\n"2" -2.25 "clay" 4\n"3" 3.125 "clay" 9\n',
    "commas.txt": 'size soil n\n1,5 "dry sand" 7\n-2,25 clay 4\n3,125 clay 9\n',
    "write.tsv": "size\tsoil\tn\nu\t1.5\tdry sand\t7\nv\t-2.25\tclay\t4\nw\t3.125\tclay\t9\n",
    "comments.csv": f'# Exported: today\n# A "quote\n{PLAIN}# The end\n',
    "a.jsonl": json_lines(RECORDS),
    "a.jsonl.gz": gzip.compress(json_lines(RECORDS).encode()),
    "a.json": json.dumps(RECORDS, indent=2),
    "a.parquet": parquet(pa.Table.from_pylist(RECORDS), row_group_size=2),
    "a.pq": parquet(pa.Table.from_pylist(RECORDS), compression="zstd"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_inputs(name):
    write(FILES[name], name)
    for features in (None, FEATURES):
        save_identity(features=features)
        assert_array_equal(outputs(name)[0], INPUTS)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["", "a b c", "a,b,c", "Made today\na b c"])
def test_what_savetxt_writes(delimiter, header):
    table = np.column_stack([np.random.default_rng(0).normal(size=(6, 2)), np.arange(6) % 2])
    np.savetxt("a.txt", table, delimiter=delimiter, header=header, footer="the very end")
    train_new("a.txt", "--target", "c" if header else 3)
    assert record()["classes"] == ["0", "1"]
    features = record()["table"]["features"]
    assert [each["name"] for each in features] == (
        ["a", "b"] if header else ["column 1", "column 2"]
    )
    assert_allclose([each["mean"] for each in features], table[:, :2].mean(axis=0))


def test_r_escapes_quotes_and_leaves_times_bare():
    names = ['5" disk', 'say "hi"']
    save_identity(features=[{"name": "at", "type": "date"}, {"name": "t", "categories": names}])
    write('"at" "t"\n1970-01-01 00:01:00 "5\\" disk"\n1970-01-01 01:00:00 "say \\"hi\\""\n')
    assert outputs("data.csv")[0].tolist() == [[60, 1, 0], [3600, 0, 1]]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,1,2\n0.5,3,1\n1.5,2,0\n", 2),
        ("land,2019,2020\nu,1,5\nv,3,4\n", 2),
        ("u,v\nw,x\ny,z\n", 2),
        ("city\nNew York\nLos Angeles\n", 2),
        ("u,v\nw,v\nu,z\n", 3),
        ("2,3\n1,4\n5,2\n", 3),
        ("5.1,u\n4.9,v\n", 2),
        ("?,3,\n1,4,u\n5,2,v\n", 3),
        ("5.1,3.5\n", 1),
        ("a b\n1 \n 2\n3 4\n", 3),
    ],
)
def test_the_cells_tell_a_header_from_a_row(text, rows):
    save_identity()
    assert len(outputs(write(text))[0]) == rows


def test_a_flag_says_whether_there_is_a_header():
    save_identity()
    write("1,2,3\n4,5,6\n")
    assert outputs("data.csv", "--header", "yes")[0].tolist() == [[4, 5, 6]]
    assert outputs("data.csv", "--header", "no")[0].tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_table_with_no_header_may_lack_its_target_later():
    write("u,1.5,8\nv,2.5,3\nu,0.5,7\n")
    assert (
        "the columns 1 to 3"
        in attempt("new", "mlp", "--data", "data.csv", "--target", 0, "--out", "m").stderr
    )
    train_new("data.csv", "--target", 1)
    expected = outputs("data.csv", model="trained.onnx")[0]
    write("1.5,8\n2.5,3\n0.5,7\n", "new.csv")
    assert_array_equal(outputs("new.csv", model="trained.onnx")[0], expected)
    said = attempt("eval", "trained.onnx", "--data", "new.csv").stderr
    assert "no column 'column 1', which is the target" in said


def test_json_keys_may_be_in_any_order_null_or_absent():
    save_identity(features=[{"name": "a", "fill": 9}, {"name": "b", "fill": 8}])
    records = [{"a": 1, "b": 2}, {"b": 4, "a": 3}, {"a": None}, {}, {"a": float("nan"), "b": "5"}]
    found, _ = outputs(write(json_lines(records), "a.jsonl"))
    assert found.tolist() == [[1, 2], [3, 4], [9, 8], [9, 8], [9, 5]]
    assert outputs(write('{"b": 1, "more": [1]}', "a.jsonl"))[0].tolist() == [[9, 1]]


def test_true_is_the_same_in_every_format():
    save_identity(features=[{"name": "a", "categories": ["FALSE", "TRUE"]}])
    for text in (
        '{"a": true}\n{"a": false}',
        "a\ntrue\nFalse",
        "a\n1\n0",
        parquet({"a": [True, False]}),
    ):
        assert outputs(write(text, "a"))[0].tolist() == [[0, 1], [1, 0]]


def test_each_type_of_parquet():
    moment = datetime.datetime(1969, 12, 31, 23, 58, 20, 500000)
    columns = {
        str(kind): (pa.array([7, None], kind), {}, 7)
        for kind in (pa.int8(), pa.uint16(), pa.int32(), pa.uint64(), pa.float32())
    } | {
        "half": (pa.array(np.float16([1.5, np.nan])), {}, 1.5),
        "decimal": (pa.array([decimal.Decimal("-12.25"), None]), {}, -12.25),
        "lasting": (pa.array([datetime.timedelta(minutes=2), None]), {}, 120),
        "day": (pa.array([datetime.date(1970, 1, 3), None]), {"type": "date"}, 2 * 86400),
        "local": (pa.array([moment, None], pa.timestamp("ns")), {"type": "date"}, -99.5),
        "zoned": (pa.array([60000, None], pa.timestamp("ms", "+05:30")), {"type": "date"}, 60),
        "clock": (pa.array([61, None], pa.time32("s")), {"type": "time"}, 61),
        "fine": (pa.array([1500000, None], pa.time64("us")), {"type": "time"}, 1.5),
        "coded": (pa.array(["5", None]).dictionary_encode(), {}, 5),
        "large": (pa.array(["6", None], pa.large_string()), {}, 6),
        "view": (pa.array(["8.000000000000000", None], pa.string_view()), {}, 8),
        "nothing": (pa.nulls(2), {}, -1),
    }
    save_identity(features=[{"name": name, "fill": -1} | each[1] for name, each in columns.items()])
    write(parquet({name: each[0] for name, each in columns.items()}), "a.parquet")
    expected = [[each[2] for each in columns.values()], len(columns) * [-1]]
    assert outputs("a.parquet")[0].tolist() == expected


BAD_FILES = {
    "'a', column 'b' has a nested value in row 2": '{"a": 1, "b": 2}\n{"a": 1, "b": [2]}',
    "column 'b' has nested values": parquet({"a": [1], "b": [[1, 2]]}),
    "row 2: this is not valid JSON": '{"a": 1}\n{"a": 1,}',
    "row 1: it has the key 'a' twice": '{"a": 1, "a": 2}',
    "row 2: the array is cut short": '[{"a": 1},',
    "orient='records'": '{"a": {"0": 1}, "b": {"0": 2}}',
    "nested more than 64 deep": '{"a":' + 100000 * "[",
    "do not form a table": json_lines({f"k{i}": 1} for i in range(20000)),
    "cannot read 'a': it is cut short": gzip.compress(PLAIN.encode())[:-6],
    "cannot read 'a': it is damaged": gzip.compress(PLAIN.encode())[:-8] + bytes(8),
    "cannot read 'a': ": b"PAR1" + bytes(range(99)) + b"PAR1",
    "unpack it first": zipped(PLAIN),
    "cannot tell what 'a' holds": bytes(range(9, -1, -1)),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file(message):
    save_identity()
    assert message in refusal(*running(write(BAD_FILES[message], "a")))


def test_a_nested_column_may_be_ignored():
    save_identity()
    write('{"a": 1, "b": {"c": 2}}\n{"a": 3, "b": null}', "a.jsonl")
    assert outputs("a.jsonl", "--ignore", "b")[0].tolist() == [[1], [3]]


def save_long_table(name, pack=bytes):
    """Too long to hold, with rows that cross the blocks in which it is read."""
    note = '"' + 3000 * "é,\r\n" + '"'
    rows = "".join(f"c{i % 1000:03},{note if i % 4 == 0 else ''},{i % 7}\r\n" for i in range(5000))
    return write(pack(f"\ufeffcode,note,n\r\n{rows}".encode()), name)


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 1)])
def test_a_long_table_is_read_from_its_file(pack):
    save_identity()
    found, _ = outputs(save_long_table("a", pack), "--ignore", "note")
    assert_array_equal(found[:, :-1].argmax(axis=1), np.arange(5000) % 1000)
    assert_array_equal(found[:, -1], np.arange(5000) % 7)


def test_a_long_parquet_file_goes_through_a_temporary_one():
    save_identity()
    write(parquet({"note": 5000 * [4000 * "x"], "n": np.arange(5000) % 7}), "a.parquet")
    assert_array_equal(outputs("a.parquet", "--ignore", "note")[0].ravel(), np.arange(5000) % 7)


def test_a_long_table_that_is_cut_short_during_a_run_is_named():
    columns = ["--data", save_long_table("a.csv"), "--target", "n", "--ignore", "note"]
    warnings_of("new", "mlp", *columns, "--out", "new.onnx")
    words = ["abele", "train", "new.onnx", *columns, "--epochs", "9999", "--out", "trained.onnx"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("epoch"))
        os.truncate("a.csv", 100)
        _, said = run.communicate(timeout=120)
    assert run.returncode == 1
    assert "'a.csv'" in said
    assert not Path("trained.onnx").exists()


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
@pytest.mark.parametrize("first", [",,u", ",,", "7,,"])
def test_a_first_row_with_many_gaps_is_no_title(delimiter, first):
    save_identity()
    rows = [first] + [f"{i}.5,{i % 3},{'uv'[i % 2]}" for i in range(6)]
    expected = outputs(write("a,b,c\n" + "\n".join(rows)))[0]
    if (delimiter, first) != (" ", ",,"):  # That is a blank line.
        assert_array_equal(outputs(write("\n".join(rows).replace(",", delimiter)))[0], expected)
    with_names = "a,b,c\n" + "\n".join(f"{i},{row}" for i, row in enumerate(rows))
    assert_array_equal(outputs(write(with_names.replace(",", delimiter)))[0], expected)


@pytest.mark.parametrize("header", ["400,402.5,405,kind", "1,2,3,kind"])
def test_numbers_may_name_columns(header):
    rows = "".join(f"{i % 3},{i % 4},{i % 5},{'uv'[i % 2]}\n" for i in range(12))
    train_new(write(f"{header}\n{rows}"), "--target", "kind")
    assert record()["classes"] == ["u", "v"]


def test_numbers_that_may_be_names_are_not_taken_in_silence():
    save_identity()
    assert "--header" in refusal(*running(write("10,20,30\n" + 6 * "0,1,0\n1,0,1\n")))
    assert "give --header no" in outputs(write("0\n0.5\n1.5\n"))[1]


def test_one_column_of_phrases_is_not_cut_at_its_spaces():
    save_identity(features=[{"name": "soil type", "categories": ["dry sand", "wet clay"]}])
    assert outputs(write("soil type\ndry sand\nwet clay\n"))[0].tolist() == [[1, 0], [0, 1]]


def test_a_row_that_starts_as_a_comment_may_have_quotes():
    save_identity()
    assert len(outputs(write('tag,note,x\n# one,"a, b",1\ntwo,c,2\n'))[0]) == 2


def test_classes_that_savetxt_gives_three_decimals():
    np.savetxt("a.txt", [[0.25, 1], [0.5, 2], [1.5, 0]], fmt="%.3f", delimiter="\t")
    train_new("a.txt", "--target", 2)
    assert record()["classes"] == ["0", "1", "2"]
