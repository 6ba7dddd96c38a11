"""Dates and times are quantities."""

from datetime import datetime

import numpy as np
import pytest
from command import refusal
from numpy.testing import assert_allclose
from tables import outputs, record, running, save_identity, train_new, write


def seconds(text):
    return datetime.fromisoformat(text + "Z").timestamp()


def column(*cells):
    return write("at\n" + "".join(f'"{cell}"\n' for cell in cells))


MIDNIGHT = seconds("2024-01-31T00:00")
DATE = {"name": "at", "type": "date", "mean": MIDNIGHT}


def test_each_spelling_of_a_date():
    hours = {
        "2024-01-31": 0,
        "2024/1/31": 0,
        "2024.02.01": 24,
        "2024-02": 24,
        "2024-03-01": 30 * 24,
        "31/01/2024": 0,
        "1/2/24": 24,
        "31.1.2024": 0,
        "31-01-2024 06:00": 6,
        "31 Jan 2024": 0,
        "31-JAN-24": 0,
        "January 31, 2024 12:30 AM": 0.5,
        "Wed, 31 Jan 2024 10:00:00 GMT": 10,
        "2024-01-31T10:30": 10.5,
        "2024-01-31 10:00:04.500000000": 10 + 4.5 / 3600,
        "2024-01-31 1:00:00 pm": 13,
        "2024-01-31T10:00:00Z": 10,
        "2024-01-31T10:00:00+05:30": 4.5,
        "2024-01-31 10:00:00 -0400": 14,
        "2024-01-31 10:00:00+01": 9,
        "Feb 2024": 24,
        "February 1st, 2024": 24,
        "2nd February 2024": 48,
        "1. Feb 2024": 24,
        "2024-Feb-02": 48,
        "02/2024": 24,
        "2024/02": 24,
        "2024Q1": -30 * 24,
        "Q2 2024": 61 * 24,
        "2024-01-31 07": 7,
        "20240131T103000Z": 10.5,
        "Thu Feb  1 10:30:00 2024": 34.5,
        "Wed Jan 31 10:00:00 +0100 2024": 9,
        int(1000 * (MIDNIGHT + 7200)): 2,
    }
    save_identity(features=[DATE | {"std": 3600}])
    assert_allclose(outputs(column(*hours))[0].ravel(), list(hours.values()), rtol=1e-6)


def test_training_standardises_dates_and_times():
    write("at,clock,kind\n2024-01-30,9:30,u\n2024-02-01,10:30:00,v\nNaT,10:00 AM,u\n")
    train_new("data.csv", "--target", "kind", "--raw-numbers")
    assert record()["version"] == 2
    assert record()["table"]["features"] == [
        DATE | {"std": 86400, "marks_missing": True},
        {
            "name": "clock",
            "type": "time",
            "mean": 36000,
            "std": pytest.approx(np.std([1800, 0, -1800])),
        },
    ]


@pytest.mark.parametrize(
    ("last", "flags", "order", "month"),
    [
        ("25/03/2024", (), "dmy", "02-01"),
        ("03/25/2024", (), "mdy", "01-02"),
        ("03/04/2024", ("--date-order", "dmy"), "dmy", "02-01"),
    ],
)
def test_the_order_that_training_settles_holds_later(last, flags, order, month):
    train_new(write(f"at,kind\n01/02/2024,u\n{last},v\n"), "--target", "kind", *flags)
    assert record()["table"]["features"][0]["order"] == order
    found, said = outputs(column("01/02/2024", f"2024-{month}"), model="trained.onnx")
    assert (found[0].tolist(), said) == (found[1].tolist(), "")


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        (["1/1/2024", "01/02/2024"], (), "row 3, column 'at' is '01/02/2024', and no date there"),
        (["1.2.2024"], (), "give --date-order dmy or --date-order mdy"),
        (["13/1/2024", "1/13/2024"], (), "with the day first, but 'data.csv', row 3"),
        (["13/1/2024"], ("--date-order", "mdy"), "not a date with the month first"),
        (["2023-02-27", "2023-02-28", "2023-02-29"], (), "'2023-02-29', which is not a date"),
        (["2023-02-27", "2023-02-28", "10:00"], (), "'10:00', which is not a date"),
        (["10:00", "11:00", "11:60"], (), "'11:60', which is not a time"),
    ],
)
def test_what_is_open_or_wrong_is_named(cells, flags, message):
    save_identity()
    assert message in refusal(*running(column(*cells), *flags))


def test_durations_as_pandas_and_python_write_them():
    save_identity(features=[{"name": "at", "type": "time", "std": 3600}])
    hours = {"2 days": 48, "0 days 01:30:00": 1.5, "-1 days +23:00:00": -1, "1 day, 2:00:00": 26}
    assert outputs(column(*hours))[0].ravel().tolist() == list(hours.values())
    save_identity()
    assert outputs(column("2 days", "3 days"))[0].tolist() == [[-1], [1]]
    assert outputs(column("2 days", "3 days", "Same day"))[0].tolist() == np.eye(3).tolist()


def test_a_number_behind_a_date_and_a_space_is_no_hour():
    save_identity()
    assert outputs(write('"at" "n"\n"1" 2024-01-30 7\n"2" 2024-01-31 9\n'))[0].tolist() == [
        [-1, 7],
        [1, 9],
    ]


def test_a_target_that_is_a_date_is_its_seconds():
    write("x,at\n1,30/01/2024\n2,01/02/2024\n")
    assert "like a quantity" in refusal(
        "new", "mlp", "--data", "data.csv", "--target", "at", "--out", "m.onnx"
    )
    train_new("data.csv", "--target", "at", "--loss", "mse")
    assert_allclose(outputs("data.csv", model="trained.onnx")[0], MIDNIGHT, atol=10 * 86400)
