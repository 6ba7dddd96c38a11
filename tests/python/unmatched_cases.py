"""ONNX's node cases whose stored outputs a right result need not match, and a check for each."""

from dataclasses import replace

import numpy as np
from cases import REFUSED, by_name, by_onnx_runtime

RUNS = 2000


def draws(case, backend):
    """Each output over many runs."""
    prepared = backend.prepare(case.model)
    outputs = [
        np.stack(y) for y in zip(*(prepared.run(case.inputs) for _ in range(RUNS)), strict=True)
    ]
    for actual, wanted in zip(outputs, case.outputs, strict=True):
        assert (actual.dtype, actual.shape[1:]) == (wanted.dtype, wanted.shape)
    return outputs


def assert_chances(coins, chances):
    """To within five standard deviations of a fair coin."""
    assert np.isin(coins, (0, 1)).all()
    np.testing.assert_allclose(coins.mean(0), chances, atol=2.5 / np.sqrt(RUNS))


def bernoulli(case, backend):
    (chances,) = case.inputs
    # ONNX's expansion is `uniform > chances`, which is the operator's opposite.
    is_expanded = ("", "Greater") in case.operators()
    assert_chances(draws(case, backend)[0], 1 - chances if is_expanded else chances)


def dropout(case, backend):
    x, ratio, _ = case.inputs
    y, *mask = draws(case, backend)
    kept = mask[0] if mask else y != 0
    assert_chances(kept, 1 - ratio)
    np.testing.assert_allclose(y, kept * x / (1 - ratio), rtol=1e-6)


def within(**tolerance):
    return lambda case, backend: replace(case, **tolerance).check(backend)


def as_onnx_runtime(case, backend):
    names = (value.name for value in case.model.graph.input)
    feeds = dict(zip(names, case.inputs, strict=True))
    replace(case, outputs=by_onnx_runtime(case.model, feeds)).check(backend)


CHECKS = {
    # They expect NumPy's random numbers.
    "bernoulli*": bernoulli,
    "training_dropout": dropout,
    "training_dropout_default": dropout,
    "training_dropout_default_mask": dropout,
    "training_dropout_mask": dropout,
    # They allow 1e-3, but are themselves 9e-4 from the exact result. Abele is 7e-4 from it.
    "attention_4d_causal_fp16": within(rtol=2e-3),
    "attention_4d_causal_fp16_expanded": within(rtol=2e-3),
    # The exact result has zeros. They expect NumPy's rounding error of 1.9e-7 there, to 1e-7.
    "dft_inverse": within(atol=1e-6),
    "dft_inverse_opset19": within(atol=1e-6),
    # It counts the overhang of ceil_mode as padding. PyTorch and ONNX Runtime do not.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": as_onnx_runtime,
}
UNMATCHED = by_name(CHECKS)
FAILING = REFUSED.keys() | UNMATCHED.keys()
