"""Shows the table's keywords to help() and inspect.signature, in place of **options."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from abele import _core, _keywords

_Function = TypeVar("_Function", bound=Callable[..., Any])


def takes(name: str) -> Callable[[_Function], _Function]:
    """For a function that hands its **options to `_core._Options(name, options)`."""
    types = getattr(_keywords, f"{name}Keywords").__annotations__

    def describe(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        doc = inspect.cleandoc(function.__doc__ or "") + "\n\nKeywords, each with its flag's help:"
        for each in _core._Options(name, {}).keywords(name):
            kind, annotation = inspect.Parameter.KEYWORD_ONLY, types[each.name]
            parameters += [
                inspect.Parameter(each.name, kind, default=each.value, annotation=annotation)
            ]
            doc += f"\n    {each.name}: {each.help}"
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = doc.lstrip()
        return function

    return describe
