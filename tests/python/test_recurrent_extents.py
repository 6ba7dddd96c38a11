"""Recurrent layers whose batch or length is known only at run time."""

import pytest
from test_extents import MASKS, assert_like_the_fixed_form


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("axis", ["l0", "l1"], ids=["batch", "length"])
@pytest.mark.parametrize("result", ["all", "end"])
def test_a_layer_gives_what_its_fixed_form_gives(kind, gates, axis, result):
    body = f"""one = Unsqueeze(h, {axis})  other = Cos(one)
        steps = Concat<axis = {axis[1]}>(one, other)
        rows = Concat<axis = 0>({", ".join(["v"] * gates)})  ahead = Unsqueeze(rows, l0)
        behind = Sin(ahead)  both = Concat<axis = 0>(ahead, behind)
        all, end = {kind}<hidden_size = 4, direction = "bidirectional">(steps, both, both)
        y = Identity({result})"""
    assert_like_the_fixed_form(body, MASKS[:3])
