"""A loss of your own, written as in NumPy.

    from abele import symbolic as sy

    def quantile(output, labels):
        error = labels - output
        return sy.maximum(0.9 * error, -0.1 * error).mean()

    trainer = abele.Trainer("model.onnx", loss=quantile)

The function gets Symbols, which have shapes but no values. What it does with them is compiled into
the step. Numbers and arrays are constants. NumPy's functions of the same names work on Symbols too.
"""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from abele._core import DataType, Error, _Symbol

__all__ = [
    "LossFunction",
    "Symbol",
    "abs",
    "argmax",
    "clip",
    "concatenate",
    "exp",
    "expand_dims",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "norm",
    "one_hot",
    "op",
    "ops",
    "power",
    "relu",
    "reshape",
    "sigmoid",
    "softmax",
    "softplus",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "sum",
    "take",
    "take_along_axis",
    "tanh",
    "transpose",
    "var",
    "where",
]

Operand: TypeAlias = "Symbol | ArrayLike"
Axes: TypeAlias = int | Sequence[int] | None
LossFunction: TypeAlias = Callable[["Symbol", "Symbol"], "Symbol"]
"""From the model's output and the labels of a batch to one number."""


def _raw(x: Operand | None) -> _Symbol:
    return x._value if isinstance(x, Symbol) else _Symbol(x)


def _binary(name: str) -> Callable[[Any, Any], Symbol]:
    return lambda a, b: Symbol(_raw(a).binary(name, _raw(b)))


def _reflected(name: str) -> Callable[[Any, Any], Symbol]:
    return lambda a, b: _binary(name)(b, a)


def _unary(name: str, x: Operand) -> Symbol:
    return Symbol(_raw(x).unary(name))


def _listed(sizes: int | Sequence[int]) -> list[int]:
    return [operator.index(size) for size in np.atleast_1d(sizes)]


def _reduced(name: str, x: Operand, axis: Axes, keepdims: bool) -> Symbol:
    if axis is not None and not _listed(axis):
        return Symbol(_raw(x))
    return Symbol(_raw(x).reduce(name, [] if axis is None else _listed(axis), keepdims))


def op(name: str, /, *inputs: Operand | None, **attributes: object) -> Symbol:
    """Any operator of ONNX, in its newest version, such as op("Elu", x, alpha=0.5).

    The inputs' types are left as they are, and None leaves an optional one out.
    """
    return ops(name, 1, *inputs, **attributes)[0]


def ops(name: str, outputs: int, /, *inputs: Operand | None, **attributes: object) -> list[Symbol]:
    """As `op`, for an operator with this many outputs."""
    return list(map(Symbol, _Symbol.op(name, list(map(_raw, inputs)), attributes, outputs)))


def abs(x: Operand) -> Symbol:
    return _unary("abs", x)


def exp(x: Operand) -> Symbol:
    return _unary("exp", x)


def log(x: Operand) -> Symbol:
    return _unary("log", x)


def log1p(x: Operand) -> Symbol:
    return _unary("log1p", x)


def sqrt(x: Operand) -> Symbol:
    return _unary("sqrt", x)


def square(x: Operand) -> Symbol:
    return power(x, 2)


def tanh(x: Operand) -> Symbol:
    return _unary("tanh", x)


def relu(x: Operand) -> Symbol:
    return _unary("relu", x)


def sigmoid(x: Operand) -> Symbol:
    return _unary("sigmoid", x)


def softplus(x: Operand) -> Symbol:
    """log(1 + exp(x)), without overflow. The logarithm of a sigmoid is -softplus(-x)."""
    return _unary("softplus", x)


def stop_gradient(x: Operand) -> Symbol:
    """The same value, through which no gradient flows."""
    return _unary("stop_gradient", x)


def power(a: Operand, b: Operand) -> Symbol:
    return _binary("**")(a, b)


def matmul(a: Operand, b: Operand) -> Symbol:
    return _binary("@")(a, b)


def maximum(a: Operand, b: Operand) -> Symbol:
    return _binary("maximum")(a, b)


def minimum(a: Operand, b: Operand) -> Symbol:
    return _binary("minimum")(a, b)


def where(condition: Operand, a: Operand, b: Operand) -> Symbol:
    return Symbol(_raw(condition).where(_raw(a), _raw(b)))


def clip(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Symbol:
    if min is not None and max is not None:
        return Symbol(_raw(x).clip(_raw(min), _raw(max)))
    x = Symbol(_raw(x))
    if min is not None:
        return where(x < min, min, x)
    return x if max is None else where(x > max, max, x)


def softmax(x: Operand, axis: int = -1) -> Symbol:
    return Symbol(_raw(x).softmax(axis))


def log_softmax(x: Operand, axis: int = -1) -> Symbol:
    return Symbol(_raw(x).logSoftmax(axis))


def sum(x: Operand, axis: Axes = None, keepdims: bool = False) -> Symbol:
    return _reduced("sum", x, axis, keepdims)


def mean(x: Operand, axis: Axes = None, keepdims: bool = False) -> Symbol:
    return _reduced("mean", x, axis, keepdims)


def max(x: Operand, axis: Axes = None, keepdims: bool = False) -> Symbol:
    return _reduced("max", x, axis, keepdims)


def min(x: Operand, axis: Axes = None, keepdims: bool = False) -> Symbol:
    return _reduced("min", x, axis, keepdims)


def logsumexp(x: Operand, axis: Axes = None, keepdims: bool = False) -> Symbol:
    return _reduced("logsumexp", x, axis, keepdims)


def var(x: Operand, axis: Axes = None, keepdims: bool = False, ddof: int = 0) -> Symbol:
    """PyTorch's has ddof=1."""
    centre = mean(x, axis, keepdims=True)
    squares = square(_binary("-")(x, centre))
    count = squares.size // centre.size
    return mean(squares, axis, keepdims) * (count / builtins.max(count - ddof, 1))


def std(x: Operand, axis: Axes = None, keepdims: bool = False, ddof: int = 0) -> Symbol:
    return _root(var(x, axis, keepdims, ddof))


def norm(x: Operand, *, axis: Axes = None, keepdims: bool = False) -> Symbol:
    """The Euclidean length."""
    return _root(sum(square(x), axis, keepdims))


def _root(x: Symbol) -> Symbol:
    """Its gradient at 0 is 0, and not NaN."""
    is_zero = x == 0
    return where(is_zero, 0, sqrt(where(is_zero, 1, x)))


def argmax(x: Operand, axis: int, keepdims: bool = False) -> Symbol:
    return Symbol(_raw(x).argMax(axis, keepdims))


def reshape(x: Operand, shape: int | Sequence[int]) -> Symbol:
    return Symbol(_raw(x).reshape(_listed(shape)))


def transpose(x: Operand, axes: Sequence[int] | None = None) -> Symbol:
    rank = len(_raw(x).shape())
    order = [axis + rank if axis < 0 else axis for axis in axes or ()]
    return Symbol(_raw(x).transpose(order))


def expand_dims(x: Operand, axis: int) -> Symbol:
    return Symbol(_raw(x).unsqueeze(axis))


def squeeze(x: Operand, axis: Axes = None) -> Symbol:
    return op("Squeeze", x) if axis is None else op("Squeeze", x, axes=_listed(axis))


def concatenate(parts: Sequence[Operand], axis: int = 0) -> Symbol:
    return Symbol(_Symbol.concat(list(map(_raw, parts)), axis))


def stack(parts: Sequence[Operand], axis: int = 0) -> Symbol:
    return concatenate([expand_dims(part, axis) for part in parts], axis)


def take(x: Operand, indices: Operand, axis: int | None = None) -> Symbol:
    """take(weights, labels) gives each label its class's weight."""
    table = reshape(x, -1) if axis is None else x
    return Symbol(_raw(table).take(_raw(indices), axis or 0))


def take_along_axis(x: Operand, indices: Operand, axis: int = -1) -> Symbol:
    """PyTorch calls it gather."""
    return Symbol(_raw(x).takeAlong(_raw(indices), axis))


def one_hot(labels: Operand, classes: int) -> Symbol:
    """Floats, with a new last axis. A negative label, such as -100, gives zeros."""
    return Symbol(_raw(labels).oneHot(classes))


class Symbol:
    """A tensor that has a shape, but no values until a step runs.

    It is valid only until the loss function that it was made in returns. That function's arguments
    also take a name as an index: `output["boxes"]` is another output of the model, and
    `labels["teacher"]` another array of the data.
    """

    def __init__(self, value: _Symbol) -> None:
        self._value = value

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._value.shape())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def dtype(self) -> np.dtype[Any]:
        name = self._value.type().name.lower()
        return np.dtype("float32" if name == "float" else name)

    @property
    def T(self) -> Symbol:
        return transpose(self)

    def astype(self, dtype: DTypeLike) -> Symbol:
        """Any float type stands for the one that the loss is computed in."""
        wanted = np.dtype(dtype)
        name = "FLOAT" if wanted.kind == "f" else wanted.name.upper()
        return Symbol(self._value.cast(DataType[name]))

    def reshape(self, *shape: int | Sequence[int]) -> Symbol:
        return reshape(self, [size for part in shape for size in _listed(part)])

    def transpose(self, *axes: int | Sequence[int]) -> Symbol:
        return transpose(self, [axis for part in axes for axis in _listed(part)])

    def flatten(self) -> Symbol:
        return reshape(self, -1)

    sum, mean, max, min, argmax, clip, squeeze = sum, mean, max, min, argmax, clip, squeeze
    var, std, ravel = var, std, flatten

    __add__, __radd__ = _binary("+"), _reflected("+")
    __sub__, __rsub__ = _binary("-"), _reflected("-")
    __mul__, __rmul__ = _binary("*"), _reflected("*")
    __truediv__, __rtruediv__ = _binary("/"), _reflected("/")
    __pow__, __rpow__ = _binary("**"), _reflected("**")
    __matmul__, __rmatmul__ = _binary("@"), _reflected("@")
    __and__, __rand__ = _binary("&"), _reflected("&")
    __or__, __ror__ = _binary("|"), _reflected("|")
    __lt__, __gt__ = _binary("<"), _reflected("<")
    __le__, __ge__ = _binary("<="), _reflected("<=")
    __eq__, __ne__ = _binary("=="), _binary("!=")  # type: ignore[assignment]

    def __neg__(self) -> Symbol:
        return _unary("-", self)

    def __invert__(self) -> Symbol:
        return _unary("~", self)

    def __abs__(self) -> Symbol:
        return abs(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a symbolic value with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Symbol]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: object) -> Symbol:
        if isinstance(key, str):
            return Symbol(self._value.named(key))
        return _indexed(self, key if isinstance(key, tuple) else (key,))

    def __repr__(self) -> str:
        try:
            return f"Symbol({self.dtype}, {list(self.shape)})"
        except Error:
            return "Symbol()"

    def __bool__(self) -> NoReturn:
        raise Error(
            "a symbolic value is neither true nor false, since it has no value until a step runs; "
            "use where, maximum or minimum in place of if, max or min, and & or | for and or or"
        )

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise Error(
            "a symbolic value is no number or array, since it has no value until a step runs; use "
            "the functions of abele.symbolic on it, and take(array, indices) to index an array"
        )

    __float__ = __int__ = __array__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Symbol:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _in_place_of_numpy(name)(*inputs, **options)

    def __array_function__(
        self, function: Callable[..., Any], types: object, inputs: Any, options: Any
    ) -> Symbol:
        return _in_place_of_numpy(function.__name__)(*inputs, **options)


def _of_floats(name: str) -> Callable[[Symbol], Symbol]:
    return lambda x: op(name, x.astype(float))


def _logical(name: str) -> Callable[[Any, Any], Symbol]:
    return lambda a, b: _binary(name)(_binary("!=")(a, 0), _binary("!=")(b, 0))


_NUMPY_ONLY: dict[str, Callable[..., Symbol]] = {
    "add": Symbol.__add__,
    "subtract": Symbol.__sub__,
    "multiply": Symbol.__mul__,
    "divide": Symbol.__truediv__,
    "negative": Symbol.__neg__,
    "absolute": abs,
    "equal": _binary("=="),
    "not_equal": _binary("!="),
    "less": Symbol.__lt__,
    "less_equal": Symbol.__le__,
    "greater": Symbol.__gt__,
    "greater_equal": Symbol.__ge__,
    "bitwise_and": _binary("&"),
    "bitwise_or": _binary("|"),
    "invert": Symbol.__invert__,
    "logical_and": _logical("&"),
    "logical_or": _logical("|"),
    "logical_not": lambda x: x == 0,
    "sign": lambda x: op("Sign", x),
    "expm1": _of_floats("ai.graphcore.Expm1"),
    **{name: _of_floats(name.title()) for name in ("sin", "cos", "tan", "sinh", "cosh")},
    **{f"arc{name}": _of_floats(f"A{name}") for name in ("sin", "cos", "tan")},
    "einsum": lambda equation, *xs: op("Einsum", *(x * 1.0 for x in xs), equation=equation),
    "zeros_like": lambda x: Symbol(_raw(np.zeros(x.shape, x.dtype))),
    "ones_like": lambda x: Symbol(_raw(np.ones(x.shape, x.dtype))),
}


def _in_place_of_numpy(name: str) -> Callable[..., Symbol]:
    function: Callable[..., Symbol] | None = (
        globals()[name] if name in __all__ else _NUMPY_ONLY.get(name)
    )
    if function is None:
        raise Error(f"numpy.{name} does not take symbolic values; op applies any operator of ONNX")
    return function


def _indexed(x: Symbol, key: tuple[Any, ...]) -> Symbol:
    """Whole numbers and slices act first, and then arrays of indices."""
    spare = x.ndim - builtins.sum(each is not None and each is not ... for each in key)
    if spare < 0 or builtins.sum(each is ... for each in key) > 1:
        raise IndexError(f"there are too many indices for the shape {list(x.shape)}")
    arrays: dict[int, Symbol] = {}
    axis = 0
    for each in key:
        if each is ...:
            axis += spare
        elif isinstance(each, int | np.integer):
            if not -x.shape[axis] <= each < x.shape[axis]:
                raise IndexError(f"the index {each} is out of range for a size of {x.shape[axis]}")
            place = int(each) % x.shape[axis]
            x = squeeze(_sliced(x, axis, slice(place, place + 1)), axis)
        else:
            if each is None:
                x = expand_dims(x, axis)
            elif isinstance(each, slice):
                x = _sliced(x, axis, each)
            else:
                arrays[axis] = _indices(each, x.shape[axis])
            axis += 1
    return _looked_up(x, arrays) if arrays else x


def _indices(given: Operand, size: int) -> Symbol:
    indices = Symbol(_raw(given))
    if indices.dtype != bool:
        return indices
    if isinstance(given, Symbol) or indices.shape != (size,):
        raise Error(
            "a mask cannot be an index, unless it is a constant for one axis, since shapes cannot "
            "depend on values; for the mean of x[mask], take where(mask, x, 0).sum() / mask.sum()"
        )
    return Symbol(_raw(np.flatnonzero(given)))


def _sliced(x: Symbol, axis: int, part: slice) -> Symbol:
    size = x.shape[axis]
    places = range(size)[part]
    if places == range(size):
        return x
    if not places:
        return Symbol(x._value.slice(axis, 0, 0, 1))
    # To ONNX, an end of -1 is the last place.
    end = places.stop if places.stop >= 0 else -size - 1
    return Symbol(x._value.slice(axis, places.start, end, places.step))


def _looked_up(x: Symbol, arrays: dict[int, Symbol]) -> Symbol:
    if len(arrays) == 1:
        [(axis, indices)] = arrays.items()
        return take(x, indices, axis)
    if list(arrays) != list(range(len(arrays))):
        raise Error("several arrays of indices must come first; transpose, or use take_along_axis")
    shape = list(np.broadcast_shapes(*(indices.shape for indices in arrays.values())))
    places = [op("Expand", indices.astype(np.int64), shape=shape) for indices in arrays.values()]
    return op("GatherND", x, stack(places, -1))
