import csv
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import abele, normal, onnx_runtime, save_data, save_linear, train

REPORT = ["--report", "run.html"]


@pytest.fixture(autouse=True)
def _good_files(_in_empty_folder):
    save_linear()
    save_data()


class Page(HTMLParser):
    """Each card is its heading, and its elements as [tag, attributes, text]."""

    def __init__(self):
        super().__init__()
        self.elements = []
        self.feed(Path("run.html").read_text())
        self.cards, card = {}, []
        for element in self.elements:
            if element[0] == "h2":
                card = self.cards[element[2]] = []
            card.append(element)

    def handle_starttag(self, tag, attributes):
        self.elements.append([tag, dict(attributes), ""])

    def handle_data(self, data):
        if self.elements:
            self.elements[-1][2] += data.strip()

    def texts(self, card, tag):
        return [text for name, _, text in self.cards[card] if name == tag]

    def points(self, card):
        return [each[1]["d"].count("L") + 1 for each in self.cards[card] if each[0] == "path"]


def test_it_shows_the_whole_run_also_after_resuming():
    x, labels = save_data(50)
    flags = ["--batch", 10, "--val", "data.npz", "--precision", "f16", "--checkpoint", "run.ckpt"]
    train(*flags, "--epochs", 2)
    train(*flags, "--epochs", 3, "--resume", *REPORT)
    page = Page()
    assert page.points("Loss") == page.points("Accuracy") == [15, 3, 3]
    assert page.points("Learning rate") == page.points("Loss scale") == [15]
    assert len(page.points("Memory across a step")) == 2
    shares = [float(text[:-1]) for text in page.texts("Slowest steps", "td")[3::4]]
    assert len(shares) == 10
    assert shares == sorted(shares, reverse=True)

    expected = np.zeros((3, 3), int)
    np.add.at(expected, (labels, onnx_runtime("trained.onnx", x=x)[0].argmax(axis=1)), 1)
    assert [int(text or 0) for text in page.texts("Confusion matrix", "td")] == [*expected.flat]


def test_a_long_regression_has_a_bounded_curve_and_no_classes():
    np.savez("data.npz", x=normal(1000, 4), labels=normal(1000, 3))
    train("--loss", "mse", "--batch", 1, "--epochs", 3, *REPORT)
    page = Page()
    assert page.points("Loss") == [750, 3]
    assert not {"Accuracy", "Confusion matrix"} & set(page.cards)


def test_names_stay_text_and_nothing_is_loaded():
    name = """"'><img src=x onerror=alert(1)>&amp;"""
    model = onnx.load("model.onnx")
    model.graph.node[1].name = name
    onnx.save(model, "model.onnx")
    with Path(f"{name}.csv").open("w", newline="") as file:
        rows = [[*row, [name, "<b>", "c"][i % 3]] for i, row in enumerate(normal(30, 4))]
        csv.writer(file).writerows([[*"abcd", "kind"], *rows])
    data = ["--data", f"{name}.csv", "--target", "kind"]
    abele("train", "model.onnx", *data, "--out", "trained.onnx", *REPORT)
    page = Page()
    assert name in page.texts("Most frequent mistakes", "p")[0]
    assert set(page.texts("Confusion matrix", "span")) == {name, "<b>", "c"}
    for tag, attributes, _ in page.elements:
        assert tag not in {"b", "img", "script", "link"}
        assert not {"src", "href", "onerror"} & set(attributes)
