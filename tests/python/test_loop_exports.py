"""Loops in the forms that PyTorch's exporters write, and loops whose shapes follow their data."""

import numpy as np
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose
from test_extents import CONSTANTS, assert_same, differentiated, numbers, peer

import abele
import abele.backend

SCALARS = numbers(endless=np.iinfo(np.int64).max, i5=5) | {"go": np.array(True)}


def model_of(body, inputs="float[5, 4] x", output="y", **more):
    """`body` makes `y`, and may read the weight `w`."""
    body += " wave = Sin(y)  loss = ReduceSum<keepdims = 0>(wave)"
    more = {"w": normal(4, 4) / 2, "level": np.float32(0.1)} | more
    model = parse(f"({inputs}) => (float {output}) {{ {body} }}", **CONSTANTS, **SCALARS, **more)
    model.graph.output[0].ClearField("type")
    return model


def assert_runs_and_trains(body, samples):
    """The gradient is checked against ONNX Runtime's differences, along one direction."""
    forward = abele.backend.prepare(model_of(body))
    backward = differentiated(model_of(body, output="loss"))
    direction = normal(4, 5)[:, 1:] * np.float32(5e-4)
    for x in samples:
        assert_same(forward.run({"x": x}), peer(model_of(body), x=x))
        up, down = (
            peer(model_of(body, output="loss", w=normal(4, 4) / 2 + step), x=x)[0]
            for step in (direction, -direction)
        )
        slope = (backward(x=x)[1] * direction).sum()
        assert slope == pytest.approx((up - down) / 2, rel=0.02, abs=2e-5)


def stopping_at(row):
    """The first entry of that row is the first to pass `level`."""
    x = normal(5, 4)
    x[:, 0] = np.where(np.arange(5) >= row, 1, -1)
    return x


STOPS = [stopping_at(row) for row in (0, 2, 9)]
# As for `for n in range(5): ...; if x[n, 0] > level: break`.
BREAK = """m = Add(n, i1)  more = Less(m, i5)  row = Gather(x, n)  first = Gather(row, i0)
    low = Less(first, level)  d = And(more, low)"""


@pytest.mark.parametrize("offset", [-1, 1])
def test_a_slice_beside_the_turn_is_empty_at_one_end(offset):
    body = f"""y = Loop(i5, go) <body = g (int64 i, bool c) => (bool d, float[1, 4] t) {{
        d = Identity(c)  k = Constant<value = int64[1] {{{offset}}}>()
        start = Add(i, k)  end = Add(start, l1)  one = Slice(x, start, end, l0)
        h = MatMul(one, w)  t = ReduceSum(h, l0) }}>"""
    assert_runs_and_trains(body, STOPS[:1])


def test_unbind_drops_its_axis():
    body = """rows = SplitToSequence<keepdims = 0>(x, i1)
        row = SequenceAt(rows, i2)  y = MatMul(row, w)"""
    assert_runs_and_trains(body, STOPS[:1])


def test_a_for_with_a_break_has_room_for_its_range():
    body = f"""y, turns = Loop(endless, go, x, i0) <body =
        g (int64 i, bool c, float[5, 4] h, int64 n) => (bool d, float[5, 4] t, int64 m) {{
            {BREAK}  p = MatMul(h, w)  t = Tanh(p) }}>"""
    assert_runs_and_trains(body, STOPS)
    trainer = abele.Trainer(model_of(body, output="loss"), loss="loss")
    assert trainer.profile({"x": STOPS[1]}).activation_bytes < 100_000


GROWING = f"""start = Slice(x, l0, l1)  empty = SequenceEmpty()
    tokens, turns, list, sums = Loop(endless, go, start, i0, empty) <body =
    g (int64 i, bool c, float[a, 4] h, int64 n, seq(float[1, 4]) s)
        => (bool d, float[b, 4] t, int64 m, seq(float[1, 4]) u, float[1, 4] total) {{
        {BREAK}  flipped = Transpose(h)  scores = MatMul(h, flipped)  mixed = MatMul(scores, h)
        total = ReduceMean<axes = [0]>(mixed)  p = MatMul(total, w)  next = Tanh(p)
        t = Concat<axis = 0>(h, next)  u = SequenceInsert(s, p) }}>"""


@pytest.mark.parametrize(
    "result", ["Identity(tokens)", "Identity(sums)", "ConcatFromSequence<axis = 0>(list)"]
)
def test_a_decoder_grows_its_input_until_data_ends_it(result):
    assert_runs_and_trains(f"{GROWING}  y = {result}", STOPS)


def test_a_value_that_grows_without_any_limit_is_refused():
    model = model_of(GROWING.replace("And(more, low)", "Identity(low)") + " y = Identity(tokens)")
    with pytest.raises(abele.Error, match="needs a trip count of at most 10000"):
        abele.backend.prepare(model).run({"x": STOPS[0]})


def test_branches_may_differ_in_the_size_of_one_axis():
    body = """row = Gather(x, i0)  first = Gather(row, i0)  low = Less(first, level)
        y = If(low) <then_branch = a () => (float[5, 4] p) { p = MatMul(x, w) },
                     else_branch = b () => (float[4, 4] q) { q = MatMul(w, w) }>"""
    assert_runs_and_trains(body, STOPS[:2])


PICKED = """firsts = Gather<axis = 1>(x, i0)  flags = Less(firsts, level)
    p = Compress<axis = 0>(x, flags)  zeros = Sub(w, w)"""


@pytest.mark.parametrize(
    "loop",
    [
        # It carries the picked rows.
        """y = Loop(i5, go, p) <body =
        g (int64 i, bool c, float[n, 4] h) => (bool d, float[n, 4] t) {
            d = Identity(c)  a = MatMul(h, w)  t = Tanh(a) }>""",
        # It drops rows until none are left, as a suppression of boxes does.
        """rest, y = Loop(endless, go, x, zeros) <body =
        g (int64 i, bool c, float[n, 4] h, float[4, 4] s)
            => (bool d, float[m, 4] t, float[4, 4] u) {
            a = MatMul(h, w)  e = Tanh(a)  total = ReduceSum(e, l0)  u = Add(s, total)
            keys = Gather<axis = 1>(h, i1)  top = ReduceMax(keys)  kept = Less(keys, top)
            t = Compress<axis = 0>(h, kept)  size = Size(t)  d = Less(i0, size) }>""",
        # It takes a turn for each.
        """end, y = Scan(w, p) <num_scan_inputs = 1, scan_input_directions = [1], body =
        g (float[4, 4] s, float[4] row) => (float[4, 4] t, float[4] u) {
            u = MatMul(row, s)  t = Add(s, row) }>""",
        # Each turn lists some of them.
        """empty = SequenceEmpty()
        list = Loop(i2, go, empty) <body =
        g (int64 i, bool c, seq(float[n, 4]) s) => (bool d, seq(float[n, 4]) t) {
            d = Identity(c)  keys = Gather<axis = 1>(p, i)  kept = Less(keys, level)
            some = Compress<axis = 0>(p, kept)  h = MatMul(some, w)  t = SequenceInsert(s, h) }>
        y = ConcatFromSequence<axis = 0>(list)""",
    ],
    ids=["carries", "drops", "scans", "lists"],
)
def test_a_loop_on_picked_rows(loop):
    assert_runs_and_trains(f"{PICKED}  {loop}", STOPS[1:])


# Its products are all in a branch, on rows that the branch picks.
EXPERT = f"""total = ReduceSum<keepdims = 0>(x)  used = Less(total, large)
    y = If(used) <else_branch = b () => (float[1, 4] q) {{ q = ReduceSum(x, l0) }},
        then_branch = a () => (float[1, 4] r) {{
            {PICKED}  h = MatMul(p, w)  t = Tanh(h)  k = MatMul(t, w)
            r = ReduceMean<axes = [0]>(k) }}>"""


@pytest.mark.parametrize("options", [{"recompute": True}, {"precision": "f16"}], ids=str)
def test_a_branch_that_picks_rows_trains_with_options(options):
    def step(**chosen):
        model = model_of(EXPERT, output="loss", large=np.float32(100))
        trainer = abele.Trainer(model, loss="loss", optimizer="sgd", lr=0.1, **chosen)
        trainer.train_batch({"x": STOPS[1]})
        return trainer.weights()["w"] - normal(4, 4) / 2

    assert np.abs(step()).max() > 0.01
    assert_allclose(step(**options), step(), atol=1e-3)


def test_a_turn_that_sets_one_row_touches_no_others():
    """`out[i] = h` on a transposed `out`, with its gradient."""
    body = """steps = Transpose<perm = [1, 0, 2]>(x)
        all = Loop(length, go, steps) <body =
        g (int64 i, bool c, float[t, n, 4] out) => (bool d, float[t, n, 4] next) {
            d = Identity(c)  row = Gather(steps, i)  h = MatMul(row, w)
            at = Reshape(i, l1)  next = ScatterND(out, at, h) }>
        y = Transpose<perm = [1, 0, 2]>(all)"""

    def traffic(length):
        model = model_of(body, f"float[2, {length}, 4] x", "loss", length=np.array(length))
        steps = abele.Trainer(model, loss="loss").profile({"x": normal(2, length, 4)}).steps
        return sum(step.bytes for step in steps if step.kind in ("Copy", "Map"))

    assert traffic(8000) < 2.5 * traffic(4000)


@pytest.mark.parametrize(
    "lookup",
    [
        "all = Range(i0, length, i1)  y = Gather(table, all)",
        """y = Loop(length, go) <body = g (int64 i, bool c) => (bool d, float[12] t) {
            d = Identity(c)  t = Gather(table, i) }>""",
    ],
    ids=["at once", "in turns"],
)
def test_a_table_that_has_no_strides_is_copied_once(lookup):
    """As the output of a bidirectional layer is, when it is sorted back."""
    body = f"""h = MatMul(x, w)  moved = Transpose<perm = [1, 0, 2]>(h)  table = Flatten(moved)
        {lookup}"""

    def traffic(length):
        model = model_of(body, f"float[3, {length}, 4] x", "loss", length=np.array(length))
        steps = abele.Trainer(model, loss="loss").profile({"x": normal(3, length, 4)}).steps
        return sum(step.bytes for step in steps if step.kind == "Copy")

    assert traffic(2000) <= 2.5 * traffic(1000)


def bags(reduction):
    """As `dynamo=True` writes an EmbeddingBag. `x` holds the offsets."""
    kinds = {
        "sum": "rows = Slice(table, start, end)  r = ReduceSum(rows, l0)",
        "mean": """rows = Slice(table, start, end)
            r = If(final) <
            else_branch = e () => (float[1, 4] u) { u = ReduceMean<axes = [0]>(rows) },
            then_branch = f () => (float[1, 4] v) { total = ReduceSum(rows, l0)
                size = Sub(far_end, start)  share = CastLike(size, total)  any = Greater(size, l0)
                v = If(any) <then_branch = j () => (float[1, 4] p) { p = Div(total, share) },
                             else_branch = k () => (float[1, 4] q) { q = Identity(total) }> }>""",
        "max": """rows = If(final) <
            then_branch = e () => (float[a, 4] u) { u = Slice(table, start, far_end) },
            else_branch = f () => (float[b, 4] v) { v = Slice(table, start, end) }>
            r = ReduceMax<axes = [0]>(rows)""",
    }
    return f"""table = MatMul(items, w)  far_end = Shape<end = 1>(table)  firsts = Reshape(x, back)
        offsets = Concat<axis = 0>(firsts, far_end)  count = Size(x)  top = Sub(count, i1)
        y = Loop(count, go) <body = g (int64 i, bool c) => (bool d, float[1, 4] bag) {{
            d = Identity(c)  at = Reshape(i, l1)  next = Add(at, l1)  final = Equal(i, top)
            start = Gather(offsets, at)  end = Gather(offsets, next)  empty = Equal(start, end)
            bag = If(empty) <then_branch = z () => (float[1, 4] o) {{ o = Identity(none) }},
                else_branch = s () => (float[1, 4] r) {{ {kinds[reduction]} }}> }}>"""


@pytest.mark.parametrize("reduction", ["sum", "mean", "max"])
def test_bags_behind_branches_take_time_for_their_own_rows(reduction):
    def model(count, output="loss", **more):
        more |= {"items": normal(3 * count, 4), "none": np.zeros((1, 4), "f")}
        return model_of(bags(reduction), f"int64[{count}, 1] x", output, **more)

    x = np.array([[0], [2], [2], [7]])
    assert_same(abele.backend.run_model(model(4, "y"), x), peer(model(4, "y"), x=x))
    step = normal(4, 5)[:, 1:] * np.float32(5e-4)
    up, down = (peer(model(4, w=normal(4, 4) / 2 + each), x=x)[0] for each in (step, -step))
    slope = (differentiated(model(4))(x=x)[1] * step).sum()
    assert slope == pytest.approx((up - down) / 2, rel=0.02, abs=2e-5)

    def costs(count):
        trainer = abele.Trainer(model(count), loss="loss")
        profile = trainer.profile({"x": 3 * np.arange(count)[:, None]})
        sums = [s.bytes for s in profile.steps if s.kind in ("Copy", "Map") and "(Loop)" in s.nodes]
        return np.array([profile.activation_bytes, sum(sums)])

    assert (costs(1000) < 2.5 * costs(500)).all()
