"""Imports Abele, PyTorch and onnx in the given order, and then has each of them do real work."""

import argparse
import importlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

DIGITS = Path(__file__).parents[2] / "examples" / "digits" / "train.npz"


def work(scratch: Path) -> None:
    import numpy as np
    import onnx
    import torch
    from onnx.reference import ReferenceEvaluator

    import abele

    trainer = abele.Trainer(abele.new_model("mlp", data=DIGITS), optimizer="adam", lr=0.01)
    images, labels = (torch.from_numpy(np.load(DIGITS)[name]) for name in ("image", "labels"))
    trainer.train(images, labels, epochs=5)
    trainer.save(scratch / "model.onnx")
    trainer.save_report(scratch / "report.html", images, labels)
    [scores] = trainer.predict(images).values()
    assert (scores.argmax(1) == labels.numpy()).mean() > 0.9

    model = onnx.shape_inference.infer_shapes(onnx.load(scratch / "model.onnx"))
    onnx.checker.check_model(model, full_check=True)
    assert "Gemm" in onnx.printer.to_text(model)
    feeds = {model.graph.input[0].name: images.numpy()}
    [expected] = ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_allclose(scores, np.asarray(expected), atol=1e-3)

    logits = torch.tensor(scores, requires_grad=True)
    loss = torch.nn.functional.cross_entropy(logits, labels.long())
    loss.backward()
    np.testing.assert_allclose(trainer.evaluate(images, labels).loss, loss.item(), rtol=1e-3)

    # Each throws in C++, and formats its message there.
    mistakes: list[tuple[type[Exception], Callable[[], object]]] = [
        (abele.Error, lambda: abele.Trainer(model).predict(images[..., :3])),
        (RuntimeError, lambda: logits @ logits),
        (onnx.checker.ValidationError, lambda: onnx.checker.check_model(onnx.ModelProto())),
    ]
    for error, mistake in mistakes:
        try:
            mistake()
        except error:
            continue
        raise AssertionError(f"no {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="+")
    parser.add_argument(
        "--global",
        dest="share",
        action="store_true",
        help="load the first module's symbols for all to see, as some packages do",
    )
    given = parser.parse_args()

    usual = sys.getdlopenflags()
    sys.setdlopenflags(usual | (os.RTLD_GLOBAL if given.share else 0))
    for module in given.modules:
        importlib.import_module(module)
        sys.setdlopenflags(usual)
    with tempfile.TemporaryDirectory() as scratch:
        work(Path(scratch))
    print("ok:", *sys.argv[1:])


if __name__ == "__main__":
    main()
