"""If, Loop and Scan, against values worked out by hand, by NumPy and by ONNX Runtime."""

import numpy as np
import onnx
import pytest
from graphs import normal, onnx_runtime, parse

import abele
import abele.backend
import popart


def loss_and_gradient(body, x):
    """`body` computes `loss` from the scalar input `x` and the weight `w`, which is 3."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "model (float x) => (float loss) <float w = {3}, float zero = {0}, int64 ten = {10}>"
        f"{{ {body} }}"
    )
    session = popart.TrainingSession(
        model.SerializeToString(),
        popart.DataFlow(1, ["loss", "Gradient___w"]),
        "loss",
        popart.ConstSGD(1),
        popart.DeviceManager().createCpuDevice(),
    )
    session.prepareDevice()
    session.weightsFromHost()
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO({"x": np.array(x, np.float32)}, anchors))
    return anchors["loss"].item(), anchors["Gradient___w"].item()


def test_the_branch_that_is_not_taken_passes_no_nan():
    body = """
        positive = Greater(x, zero)
        loss = If(positive) <
            then_branch = root () => (float a) { product = Mul(w, x)  a = Sqrt(product) },
            else_branch = linear () => (float b) { b = Mul(w, x) }>"""
    assert loss_and_gradient(body, 12) == pytest.approx((6, 1))
    assert loss_and_gradient(body, -2) == pytest.approx((-6, -2))


LOOP = """
    go = Greater(x, zero)
    loss = Loop({count}, go, x) <body =
    grow (int64 i, bool c, float v) => (bool again, float next) {{
        next = Mul(v, w)
        limit = Constant<value = float {{20}}>()
        again = Less(next, limit)
    }}>"""


def test_a_loop_stops_where_its_data_says():
    assert loss_and_gradient(LOOP.format(count="ten"), 1) == pytest.approx((27, 27))
    assert loss_and_gradient(LOOP.format(count="ten"), 4) == pytest.approx((36, 24))


def test_a_loop_needs_no_trip_count():
    assert loss_and_gradient(LOOP.format(count='""'), 1) == pytest.approx((27, 27))


def test_a_scan_passes_gradients_along_its_state():
    body = """
        digits = Constant<value = float[2] {1, 2}>()
        loss = Scan(x, digits) <num_scan_inputs = 1, body =
        horner (float v, float d) => (float next) {
            scaled = Mul(v, w)
            next = Add(scaled, d)
        }>"""
    assert loss_and_gradient(body, 5) == pytest.approx((5 * 9 + 3 + 2, 5 * 6 + 1))


def run(model, **inputs):
    return abele.backend.prepare(model).run(inputs)[0]


def assert_runs_as_onnx_runtime(model, **inputs):
    expected = onnx_runtime(model.SerializeToString(), **inputs)
    np.testing.assert_allclose(run(model, **inputs), expected, rtol=1e-4, atol=1e-5)


COUNTING = """(float[1] x) => (float[1] y) <bool go = {{1}}, float one = {{1}}, {count}> {{
    y = Loop(count, go, x) <body = b (int64 i, bool c, float[1] v) => (bool again, float[1] next) {{
        next = Add(v, one)
        small = Less(next, zero)
        again = Squeeze(small)
    }}>
}}"""


def test_a_loop_ends_long_before_its_trip_count():
    model = parse(COUNTING.format(count=f"int64 count = {{{2**63 - 1}}}"), zero=np.float32(0))
    assert run(model, x=np.float32([-50_000.5])) == 0.5


def test_a_trip_count_may_be_data():
    model = parse(
        """(int64[n] lengths, float[n] x) => (float[n] y) {
            count = ReduceMax<keepdims = 0>(lengths)
            y = Loop(count, , x) <body =
            b (int64 i, bool c, float[n] v) => (bool d, float[n] next) {
                d = Identity(c)
                next = Add(v, v)
            }>
        }"""
    )
    prepared = abele.backend.prepare(model)
    for lengths in ([3, 1], [0, 0], [-1, -2], [2, 5]):
        (y,) = prepared.run({"lengths": np.array(lengths), "x": np.float32([1, 3])})
        assert y.tolist() == [2 ** max(*lengths, 0), 3 * 2 ** max(*lengths, 0)]


def test_a_branch_that_is_not_taken_checks_no_index():
    model = parse(
        """(int64[n] ids) => (float[n, 3] y) <int64 rows = {4}> {
            largest = ReduceMax<keepdims = 0>(ids)
            fits = Less(largest, rows)
            y = If(fits) <
                then_branch = a () => (float[n, 3] p) { p = Gather(small, ids) },
                else_branch = b () => (float[n, 3] q) { q = Gather(large, ids) }>
        }""",
        small=normal(4, 3),
        large=normal(10, 3),
    )
    assert_runs_as_onnx_runtime(model, ids=np.array([1, 9, 5]))
    assert_runs_as_onnx_runtime(model, ids=np.array([1, 3, 0]))
    with pytest.raises(abele.Error, match="index 10 is out of range"):
        run(model, ids=np.array([1, 10, 5]))


def recurrent(kind, gates, settings=""):
    directions = 2 if "bidirectional" in settings else 1
    return parse(
        f"""(float[n, t, 2] x) => (float[n, 3] y) <int64[2] axes = {{0, 1}}> {{
            steps = Transpose<perm = [1, 0, 2]>(x)
            all = {kind}<hidden_size = 3{settings}>(steps, w, r, b)
            y = ReduceMean<axes = [0, 1], keepdims = 0>(all)
        }}""",
        w=normal(directions, 3 * gates, 2),
        r=normal(directions, 3 * gates, 3) / 4,
        b=normal(directions, 6 * gates),
    )


def over_steps(result, body, before=""):
    """`body` makes `next` from the state `h` and x[:, i]. `all` collects its `out`."""
    return parse(
        f"""(float[n, t, 2] x) => (float[n, 3] y) <int64 one = {{1}}, int64 zero = {{0}}> {{
            sizes = Shape(x)
            count = Gather(sizes, one)
            first = Gather<axis = 1>(x, zero)
            start = MatMul(first, w)
            {before}
            last, all = Loop(count, , start) <body =
            b (int64 i, bool c, float[n, 3] h) => (bool d, float[n, 3] next, float[n, 3] out) {{
                d = Identity(c)
                {body}
                given = MatMul(step, w)
                kept = MatMul(h, r)
                sum = Add(given, kept)
                next = Tanh(sum)
                out = Identity(next)
            }}>
            {result}
        }}""",
        w=normal(2, 3),
        r=normal(3, 3) / 4,
    )


MEAN = "y = ReduceMean<axes = [0], keepdims = 0>(all)"
LISTS = parse(
    """(float[n, t, 2] x) => (float[n, 3] y) {
        steps = SplitToSequence<axis = 1, keepdims = 0>(x)
        count = SequenceLength(steps)
        none = SequenceEmpty()
        list = Loop(count, , none) <body =
        b (int64 i, bool c, seq(float) before) => (bool d, seq(float) after) {
            d = Identity(c)
            step = SequenceAt(steps, i)
            out = MatMul(step, w)
            after = SequenceInsert(before, out)
        }>
        all = ConcatFromSequence<axis = 1, new_axis = 1>(list)
        y = ReduceMean<axes = [1], keepdims = 0>(all)
    }""",
    w=normal(2, 3),
)
LONG = {
    "RNN": recurrent("RNN", 1),
    "LSTM": recurrent("LSTM", 4, ', direction = "reverse"'),
    "GRU": recurrent("GRU", 3, ', direction = "bidirectional", linear_before_reset = 1'),
    "Loop": over_steps(MEAN, "step = Gather<axis = 1>(x, i)"),
    "lists": LISTS,
}


@pytest.mark.parametrize("name", LONG)
def test_a_length_has_no_limit_and_costs_no_steps(name):
    assert_runs_as_onnx_runtime(LONG[name], x=normal(2, 10_100, 2))
    counts = []
    for length in (20_000, 90_000):
        session = popart.TrainingSession(
            with_loss(LONG[name]),
            popart.DataFlow(1, ["loss"]),
            "loss",
            popart.ConstSGD(1),
            popart.DeviceManager().createCpuDevice(),
            inputShapeInfo=shape_of_x(2, length, 2),
        )
        counts.append(session._serializeIr(popart.IrSerializationFormat.JSON).count('"type"'))
    assert counts[0] == counts[1]


def with_loss(model):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.graph.node.append(onnx.helper.make_node("ReduceSum", ["y"], ["loss"]))
    return copy.SerializeToString()


def shape_of_x(*shape):
    shapes = popart.InputShapeInfo()
    shapes.add("x", popart.TensorInfo("FLOAT", shape))
    return shapes


def weights_after_a_step(model, **options):
    trainer = abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.5, **options)
    trainer.train_batch(normal(4, 6, 2), normal(4, 3))
    return np.concatenate([each.ravel() for each in trainer.weights().values()])


@pytest.mark.parametrize("name", LONG)
@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"accumulate": 2}, 1e-6),
        ({"replicas": 2}, 1e-6),
        ({"recompute": True}, 0),
        ({"pipeline": 2, "accumulate": 4}, 1e-6),
        ({"precision": "bf16"}, 2e-2),
    ],
    ids=str,
)
def test_a_loop_trains_alike_however_the_work_is_divided(name, options, tolerance):
    np.testing.assert_allclose(
        weights_after_a_step(LONG[name], **options),
        weights_after_a_step(LONG[name]),
        rtol=0,
        atol=tolerance,
    )


@pytest.mark.parametrize("name", LONG)
@pytest.mark.parametrize("threads", [2, 3])
def test_threads_that_each_take_all_turns_of_their_rows_change_no_bit(name, threads):
    def trained(threads):
        trainer = abele.Trainer(LONG[name], loss="mse", optimizer="sgd", threads=threads)
        for _ in range(2):
            trainer.train_batch(normal(48, 300, 2), normal(48, 3))
        return trainer.weights()

    np.testing.assert_equal(trained(threads), trained(1))


def test_samples_that_meet_in_a_later_turn_are_not_divided(capfd):
    model = over_steps(
        "y = Identity(last)",
        """own = Gather<axis = 1>(x, i)
        shared = ReduceMean(h)
        step = Add(own, shared)""",
    )
    divided = weights_after_a_step(model, accumulate=2)
    assert "depend on each other, at the ReduceMean" in capfd.readouterr().err
    np.testing.assert_array_equal(divided, weights_after_a_step(model))


def test_dropout_draws_anew_in_each_turn_and_its_gradient_agrees():
    model = parse(
        """(float[n, 50] x) => (float[n, 50] y)
        <int64 count = {8}, float half = {0.5}, bool on = {1}> {
            all = Loop(count, ) <body = b (int64 i, bool c) => (bool d, float[n, 50] out) {
                d = Identity(c)
                scaled = Mul(x, w)
                out = Dropout(scaled, half, on)
            }>
            y = ReduceMean<axes = [0], keepdims = 0>(all)
        }""",
        w=np.ones(50, np.float32),
    )
    session = popart.TrainingSession(
        with_loss(model),
        popart.DataFlow(1, ["all", "Gradient___w"]),
        "loss",
        popart.ConstSGD(1e-20),
        popart.DeviceManager().createCpuDevice(),
        inputShapeInfo=shape_of_x(1, 50),
    )
    session.prepareDevice()
    session.weightsFromHost()
    masks = []
    for _ in range(2):
        anchors = session.initAnchorArrays()
        session.run(popart.PyStepIO({"x": np.ones((1, 50), np.float32)}, anchors))
        masks += list(anchors["all"].reshape(8, 50))
        np.testing.assert_allclose(anchors["Gradient___w"], np.mean(masks[-8:], 0))
    assert len(np.unique(masks, axis=0)) == 16


def test_a_batch_norm_moves_its_statistics_in_each_turn():
    model = parse(
        """(float[n, 3, 2] x) => (float[n, 3, 2] y) {
            y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1], body =
            b (float[n, 2] step) => (float[n, 2] out) {
                out, m, v = BatchNormalization<training_mode = 1, momentum = 0.5>(
                    step, scale, bias, mean, variance)
            }>
        }""",
        scale=np.float32([1, 2]),
        bias=np.float32([0, 1]),
        mean=np.float32([0, 0]),
        variance=np.float32([1, 1]),
    )
    x = normal(8, 3, 2)
    trainer = abele.Trainer(model, loss="mse")
    trainer.train_batch(x, x)
    expected = np.float32([1 / 8, 1 / 4, 1 / 2]) @ x.mean(0)
    saved = {each.name: each for each in onnx.load_from_string(trainer.model()).graph.initializer}
    np.testing.assert_allclose(onnx.numpy_helper.to_array(saved["mean"]), expected, rtol=1e-5)


def test_what_constants_decide_may_be_a_shape():
    """The loop doubles a size until it passes 5, and scales x as often."""
    model = parse(
        """(float[2] x) => (float[a, b] y) <bool go = {1}, int64[1] one = {1}, int64 five = {5}> {
            size, scaled, all = Loop(, go, one, x) <body =
            b (int64 i, bool c, int64[1] n, float[2] v)
            => (bool d, int64[1] m, float[2] u, float[2] o) {
                m = Add(n, n)
                small = Less(m, five)
                d = Squeeze(small)
                u = Mul(v, v)
                o = Identity(u)
            }>
            repeats = Concat<axis = 0>(size, one)
            y = Tile(all, repeats)
        }"""
    )
    assert_runs_as_onnx_runtime(model, x=np.float32([1.1, 0.9]))


def test_a_value_that_grows_in_each_turn_is_unrolled():
    model = parse(
        """(float[1] x) => (float[n] y) <int64 count = {3}> {
            y = Loop(count, , x) <body = b (int64 i, bool c, float[a] v) => (bool d, float[b] u) {
                d = Identity(c)
                twice = Add(v, v)
                u = Concat<axis = 0>(v, twice)
            }>
        }"""
    )
    assert run(model, x=np.float32([1])).tolist() == [1, 2, 2, 4, 2, 4, 4, 8]


def test_a_value_that_only_ends_the_loop_gives_no_nan():
    """The root of the last change is 0, and has no derivative there."""
    body = """
        go = Greater(x, zero)
        loss, error = Loop(ten, go, x, x) <body =
        settle (int64 i, bool c, float v, float e) => (bool again, float next, float root) {
            next = Mul(w, x)
            change = Sub(next, v)
            square = Mul(change, change)
            root = Sqrt(square)
            again = Greater(root, zero)
        }>"""
    assert loss_and_gradient(body, 2) == pytest.approx((6, 2))


def test_a_loop_with_no_trip_count_says_when_its_room_is_full():
    body = """
        go = Greater(x, zero)
        loss = Loop(, go, x) <body = b (int64 i, bool c, float v) => (bool again, float next) {
            one = Constant<value = float {1}>()
            unit = Div(w, w)
            same = Mul(v, unit)
            next = Sub(same, one)
            again = Greater(next, zero)
        }>"""
    assert loss_and_gradient(body, 100_000)[0] == 0
    with pytest.raises(abele.Error, match="room to keep 1048576 turns"):
        loss_and_gradient(body, 1_100_000)


def test_a_remote_buffer_has_a_row_for_each_turn():
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17, "ai.graphcore": 1]>
        g (float[1] x) => (float[1] y) <int64 count = {4}, int64 two = {2}> {
            last = Loop(count, , x) <body =
            b (int64 i, bool c, float[1] v) => (bool d, float[1] u) {
                d = Identity(c)
                none = ai.graphcore.RemoteStore<bufferid = 0>(v, i)
                u = Add(v, v)
            }>
            y = ai.graphcore.RemoteLoad<bufferid = 0>(last, two)
        }"""
    )
    del model.graph.node[0].attribute[0].g.node[1].output[:]
    assert run(model, x=np.float32([3])) == 12


def test_a_loop_that_data_ends_appends_to_a_sequence():
    model = parse(
        """(float[2] x) => (float[n] y) <bool go = {1}, float limit = {20}, int64 end = {-1}> {
            first = SequenceConstruct(x)
            v, list = Loop(, go, x, first) <body =
            b (int64 i, bool c, float[2] u, seq(float) s) => (bool d, float[2] next, seq(float) t) {
                next = Add(u, u)
                half = Neg(next)
                longer = SequenceInsert(s, half)
                t = SequenceInsert(longer, next)
                top = ReduceMax<keepdims = 0>(next)
                d = Less(top, limit)
            }>
            all = ConcatFromSequence<axis = 0>(list)
            last = SequenceAt(list, end)
            length = SequenceLength(list)
            factor = Cast<to = 1>(length)
            scaled = Mul(last, factor)
            y = Concat<axis = 0>(all, scaled)
        }"""
    )
    for top in (1, 7, 30):
        assert_runs_as_onnx_runtime(model, x=np.float32([0.5, top]))


def test_a_slice_at_the_turn_stays_a_loop():
    model = over_steps(
        MEAN,
        """axes = Constant<value_ints = [1]>()
        from = Reshape(i, axes)
        to = Add(from, axes)
        column = Slice(x, from, to, axes)
        step = Squeeze(column, axes)""",
    )
    assert_runs_as_onnx_runtime(model, x=normal(2, 10_100, 2))
    np.testing.assert_allclose(
        weights_after_a_step(model), weights_after_a_step(LONG["Loop"]), atol=1e-6
    )
