"""Hands a loss function to the C++ library."""

import weakref
from collections.abc import Mapping

from abele import _core
from abele.symbolic import LossFunction, Symbol


class TrainerSettings:
    """A Trainer's options. It must live as long as the Trainer.

    The library refers to it weakly, so that a function that refers to its Trainer can be collected.
    """

    def __init__(self, keywords: Mapping[str, object], figures_of: str) -> None:
        loss = keywords.get("loss")
        if not callable(loss):
            if figures_of:
                raise _core.Error("figures_of applies only to a loss that is a function")
            self.options = _core._Options("Trainer", keywords)
            return
        self._function: LossFunction = loss
        self.options = _core._Options("Trainer", {**keywords, "loss": figures_of})
        settings = weakref.proxy(self)
        _core._setLossFunction(self.options, lambda *arguments: settings.call(*arguments))

    def call(self, output: _core._Symbol, labels: _core._Symbol) -> _core._Symbol:
        result: object = self._function(Symbol(output), Symbol(labels))
        if not isinstance(result, Symbol):
            raise _core.Error(
                "a loss function must return a symbolic value that it computes from the model's "
                f"output, and not a {type(result).__name__}"
            )
        return result._value
