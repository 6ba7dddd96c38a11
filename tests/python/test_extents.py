"""Sizes that are known only at run time, against ONNX Runtime and against the fixed forms."""

import itertools
import re

import numpy as np
import onnxruntime
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose, assert_array_equal

import abele
import abele.backend
import popart

ROWS = 6
MASKS = [[1, 0, 1, 1, 0, 1], [1] * ROWS, [0, 0, 0, 0, 1, 0], [0] * ROWS]
FAR = np.iinfo(np.int64).max


def numbers(**values):
    return {name: np.array(value, np.int64) for name, value in values.items()}


CONSTANTS = numbers(
    i0=0, i1=1, i2=2, last=-1, l0=[0], l1=[1], l2=[2], l3=[3], l4=[4], back=[-1], back3=[-3],
    far=[FAR], before=[-FAR],
)  # fmt: skip


def picking(body, outputs="y", mask=None):
    """`p` is the rows of `x` that the mask picks, and `h` is those times the weight `w`."""
    graph = f"""(float[{ROWS}, 4] x {"" if mask is not None else f", bool[{ROWS}, 1] mask"})
        => (float {outputs}) {{
            flags = Squeeze(mask, l1)
            p = Compress<axis = 0>(x, flags)
            h = MatMul(p, w)
            {body} }}"""
    stored = {} if mask is None else {"mask": as_mask(mask)}
    weights = {"w": normal(4, 4) / 2, "v": normal(4, 5)[:, 1:] / 2, "b": normal(4)}
    model = parse(graph, **weights, level=np.float32(0.1), **CONSTANTS, **stored)
    for output in model.graph.output:
        output.ClearField("type")
    return model


def as_mask(mask):
    return np.array(mask, bool)[:, None]


def spoilt(mask):
    """The rows that are not picked hold NaN."""
    return np.where(as_mask(mask), normal(ROWS, 4), np.float32("nan"))


def peer(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def assert_same(got, expected):
    for one, other in zip(got, expected, strict=True):
        assert one.shape == other.shape
        assert_allclose(one, other, rtol=2e-3, atol=2e-4)


def differentiated(model):
    """A function from the inputs to `loss` and the gradients of the weights that it reads."""
    read = set(re.findall(r'input: "(\w+)"', str(model.graph)))
    anchors = ["loss", *(f"Gradient___{name}" for name in "wvb" if name in read)]
    session = popart.TrainingSession(
        model.SerializeToString(),
        popart.DataFlow(1, anchors),
        "loss",
        popart.SGD({"defaultLearningRate": (0, False)}),
        popart.DeviceManager().createCpuDevice(),
    )
    session.prepareDevice()
    session.weightsFromHost()

    def run(**inputs):
        arrays = session.initAnchorArrays()
        session.run(popart.PyStepIO(inputs, arrays))
        return [arrays[name] for name in anchors]

    return run


def assert_like_the_fixed_form(body, masks):
    body += " wave = Sin(y)  loss = ReduceSum<keepdims = 0>(wave)"
    forward, backward = abele.backend.prepare(picking(body)), differentiated(picking(body, "loss"))
    for mask in masks:
        x = spoilt(mask)
        got = forward.run({"x": x, "mask": as_mask(mask)})
        assert_same(got, abele.backend.prepare(picking(body, mask=mask)).run({"x": x}))
        if any(mask):
            assert_same(got, peer(picking(body), x=x, mask=as_mask(mask)))
        fixed = differentiated(picking(body, "loss", mask))
        assert_same(backward(x=x, mask=as_mask(mask)), fixed(x=x))


COUNT = "$s = Shape($x)  $n = Gather($s, l0)"
# Each takes [n, 4] to [m, 4], and takes no rows too.
LAYERS = [
    "$y = Tanh($x)",
    "$y = Gemm<transB = 1>($x, v, b)",
    "$y = Softmax<axis = 1>($x)",
    "$y = Softmax<axis = 0>($x)",
    "$a = LogSoftmax<axis = 0>($x)  $y = Tanh($a)",
    "$a = Add($x, b)  $y = LayerNormalization<epsilon = 0.1>($a, b)",
    "$a = ReduceMean<axes = [0]>($x)  $y = Sub($x, $a)",
    "$a = ReduceMax<axes = [0]>($x)  $y = Sub($x, $a)",
    "$a = ReduceLogSumExp<axes = [1]>($x)  $y = Sub($x, $a)",
    "$y = CumSum<reverse = 1>($x, i0)",
    "$y = CumSum($x, i1)",
    "$y = Concat<axis = 0>($x, v, $x)",
    "$a = Concat<axis = 1>($x, $x)  $t = Concat<axis = 0>(back, l4)  $y = Reshape($a, $t)",
    "$a = Transpose($x)  $t = Concat<axis = 0>(back, l4)  $y = Reshape($a, $t)",
    "$y = Slice($x, l1, far, l0)",
    "$a = Slice($x, l0, l1, l0)  $y = Sub($x, $a)",
    "$a = Slice($x, back, far, l0)  $y = Mul($a, $x)",
    "$y = Slice($x, back3, far, l0)",
    "$y = Slice($x, l0, back, l0, l2)",
    "$y = Slice($x, back, before, l0, back)",
    "$y = Slice($x, back, before, l1, back)",
    "$a = Transpose($x)  $g = MatMul($a, $x)  $k = Tanh($g)  $y = MatMul($x, $k)",
    "$a = Transpose($x)  $g = MatMul(v, $a)  $y = Transpose($g)",
    "$a = Gather<axis = 1>($x, i0)  $m = Less($a, level)  $y = Compress<axis = 0>($x, $m)",
    "$m = Less($x, level)  $i = NonZero($m)  $t = Transpose($i)  $g = GatherND($x, $t)"
    "  $u = Cos($g)  $y = ScatterND($x, $t, $u)",
    COUNT + "  $a = Expand(b, $s)  $y = Mul($x, $a)",
    COUNT + "  $z = ConstantOfShape($s)  $a = Cos($z)  $y = Add($a, $x)",
    COUNT + "  $q = Squeeze($n)  $r = Range(i0, $q, i1)  $f = Cast<to = 1>($r)"
    "  $u = Unsqueeze($f, l1)  $y = Add($x, $u)",
    COUNT + "  $t = Concat<axis = 0>($n, l2, l2)  $a = Reshape<allowzero = 1>($x, $t)"
    "  $c = Transpose<perm = [0, 2, 1]>($a)  $y = Flatten($c)",
    "$t = Concat<axis = 0>(l1, l0, l2, l0)  $y = Pad($x, $t)",
    "$t = Concat<axis = 0>(l3, l1)  $y = Tile($x, $t)",
    "$s = Constant<value = float[2] {1, 0.5}>()  $a = Concat<axis = 1>($x, $x)"
    '  $y = Resize<mode = "linear">($a, , $s)',
    "$t = Concat<axis = 0>(back, l1, l2, l2)  $a = Reshape($x, $t)"
    "  $c = SpaceToDepth<blocksize = 2>($a)"
    "  $d = LpPool<kernel_shape = [1, 1]>($c)  $y = Flatten($d)",
    '$y = Einsum<equation = "ij,kj->ik">($x, v)',
]


def chain(layers):
    names = ["h", *(f"t{i}" for i in range(len(layers) - 1)), "y"]
    return " ".join(
        layer.replace("$x", x).replace("$y", y).replace("$", f"{y}_")
        for layer, (x, y) in zip(layers, itertools.pairwise(names), strict=True)
    )


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_gives_what_its_fixed_form_gives(layer):
    assert_like_the_fixed_form(chain([layer]), MASKS)


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_give_what_their_fixed_forms_give(seed):
    rng = np.random.default_rng(seed)
    layers = [LAYERS[i] for i in rng.integers(len(LAYERS), size=4)]
    assert_like_the_fixed_form(chain(layers), [MASKS[0], rng.random(ROWS) < 0.7])


@pytest.mark.parametrize(
    "body",
    [
        "y = Gather(h, last)",
        "y, i = TopK<axis = 0>(h, l2)",
        "y, i = TopK<axis = 0, largest = 0>(h, l2)",
        "s = Shape<end = 1>(h)  k = Min(s, l3)  y, i = TopK<axis = 0>(h, k)",
        "i = ArgMin<axis = 0, select_last_index = 1>(h)  y = GatherElements(h, i)",
        "i = ArgMax<axis = 1, keepdims = 0>(p)  y = SoftmaxCrossEntropyLoss(h, i)",
        "s = Shape<end = 1>(h)  t = Concat<axis = 0>(s, back)  y = Reshape(h, t)",
        "t = Concat<axis = 0>(l2, back)  y = Reshape(h, t)",
        "s = Size(h)  f = Cast<to = 1>(s)  y = Div(h, f)",
        "a = Unsqueeze(h, l0)  c = Concat<axis = 0>(a, a)  y = MatMul(c, v)",
        "a = Unsqueeze(h, l1)  c = Unsqueeze(v, l0)  y = MatMul(a, c)",
        "a = Unsqueeze(h, l1)  k = Unsqueeze(v, l1)  c = Conv<pads = [2, 2]>(a, k)"
        "  y = MaxPool<kernel_shape = [2]>(c)",
        "e = Exp(b)  d = Cos(p)  z = ReduceMean<axes = [0], keepdims = 0>(d)"
        "  y = BatchNormalization(h, b, b, z, e)",
        "r = Round(p)  u, i, k, n = Unique<axis = 0, sorted = 0>(r)  y = Gather(h, i)",
        "r = Round(p)  u, i, k, n = Unique(r)  c = Gather(n, k)  f = Cast<to = 1>(c)"
        "  a = Reshape(h, back)  y = Mul(a, f)",
        "i = ArgMax<axis = 1>(p)  s = Shape(h)  e = Expand(i, s)"
        '  y = ScatterElements<reduction = "add">(v, e, h)',
        "a = Slice(v, l0, l2, l0)  i = ArgMax<axis = 1>(a)  u = ReduceSum(a, l1)"
        "  y = ScatterElements<axis = 1>(h, i, u)",
        "t = Concat<axis = 0>(l1, l1, l4, l4)  image = Reshape(w, t)  boxes = Abs(p)"
        "  z = Gather<axis = 1>(p, i0)  e = Sub(z, z)  i = Cast<to = 7>(e)"
        "  y = RoiAlign<output_height = 2, sampling_ratio = 2>(image, boxes, i)",
        "s = Constant<value = float {0.05}>()  q = QuantizeLinear(p, s)"
        "  d = DequantizeLinear(q, s)  y = MatMul(d, w)",
        "s = Shape<end = 1>(h)  a = Slice(v, l1, s, l1)  c = Cos(a)  t = ReduceSum(h)"
        "  y = Mul(c, t)",
    ],
)
def test_what_needs_some_rows(body):
    assert_like_the_fixed_form(body, MASKS[:2])


@pytest.mark.parametrize(
    "body",
    [
        # A body reads the picked rows, and sums over them in each turn.
        """y = Loop(i2, , v) <body = g (int64 i, bool c, float[4, 4] s) => (bool d, float[4, 4] t) {
            d = Identity(c)  a = MatMul(h, s)  e = Add(a, b)  k = Tanh(e)  f = Transpose(k)
            m = MatMul(f, h)  t = MatMul(m, w) }>""",
        # Each turn takes more of them.
        """y = Loop(i2, "") <body = g (int64 i, bool c) => (bool d, float[1, 4] t) {
            d = Identity(c)  n = Add(i, l2)  a = Slice(h, l0, n)  m = MatMul(a, v)
            t = ReduceSum(m, l0) }>""",
        # A branch gives them.
        """n = Size(h)  q = Cast<to = 7>(n)  few = Less(q, l4)  r = Squeeze(few)
        y = If(r) <then_branch = g () => (float[4, 4] a) { a = Add(v, w) },
                   else_branch = k () => (float[n, 4] c) { c = MatMul(h, v) }>""",
    ],
    ids=["sums", "slices", "branch"],
)
def test_loops_and_branches_take_picked_rows(body):
    assert_like_the_fixed_form(body, MASKS)


@pytest.mark.parametrize("reduction", ["Sum", "Mean", "Max"])
def test_bags_of_embeddings_between_offsets(reduction):
    """As PyTorch writes EmbeddingBag. The offsets are a matrix here, so that they are data."""
    model = parse(
        f"""(int64[9] ids, int64[5, 1] offsets) => (float loss) {{
            y = Loop(four, "") <body = g (int64 i, bool c) => (bool d, float[4] bag) {{
                d = Identity(c)  j = Add(i, i1)
                start = Gather(offsets, i)  end = Gather(offsets, j)
                some = Slice(ids, start, end)  rows = Gather(w, some)
                bag = Reduce{reduction}<keepdims = 0>(rows, l0) }}>
            scaled = Mul(y, scale)  loss = ReduceSum<keepdims = 0>(scaled) }}""",
        opset=18,
        w=normal(10, 4),
        scale=normal(4, 4),
        **numbers(four=4, i1=1, l0=[0]),
    )
    run, ids = differentiated(model), np.array([3, 1, 4, 1, 5, 9, 2, 6, 5])
    for offsets in [[0, 2, 3, 7, 9], [0, 1, 2, 3, 4]] + [[0, 0, 9, 9, 9]] * (reduction != "Max"):
        loss, gradient = 0, np.zeros((10, 4))
        for scale, (start, end) in zip(normal(4, 4), itertools.pairwise(offsets), strict=True):
            rows = normal(10, 4)[ids[start:end]]
            shares = np.ones_like(rows) if reduction != "Max" else rows == rows.max(0)
            shares = shares if reduction == "Sum" else shares / shares.sum(0)
            loss += (rows * shares * scale).sum()
            np.add.at(gradient, ids[start:end], shares * scale)
        assert_same(run(ids=ids, offsets=np.array(offsets)[:, None]), [np.array(loss), gradient])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("t = Transpose(h)  y = MatMul(h, t)", "two different axes"),
        ("y, z = Split(h)", "Split cannot take 'h'"),
        ("y = Trilu(h)", "Trilu cannot take 'h'"),
        ("t = Concat<axis = 0>(l2, l4)  y = Resize(h, , , t)", "needs 'scales'"),
        ('t = Concat<axis = 0>(l1, l0, l1, l0)  y = Pad<mode = "edge">(h, t)', "with a constant"),
        ("a = ReduceMax<keepdims = 0>(h)  n = Cast<to = 7>(a)  y = Range(i0, n, i1)", "bounded"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(body, message):
    with pytest.raises(abele.Error, match=f"'Y'.*{message}"):
        abele.backend.prepare(picking(body)).run({"x": normal(ROWS, 4), "mask": as_mask(MASKS[1])})


@pytest.mark.parametrize(
    ("body", "fits", "message"),
    [
        ("y = Add(h, v)", 4, "must have the size 4, but has 2"),
        ("y = Squeeze(h, l0)", 1, "must have the size 1, but has 2"),
        ("t = Concat<axis = 0>(l4, l3)  y = Reshape(h, t)", 3, "must have the size 3, but has 2"),
        ("t = Concat<axis = 0>(back, l3)  y = Reshape(h, t)", 3, "8 elements to a multiple of 3"),
        ("a = Slice(h, l1, far)  y = Add(h, a)", 0, "have the sizes 2 and 1"),
        ("y = Gather(h, l2)", 3, "index 2 is out of range for an axis of 2"),
        ("y, i = TopK<axis = 0>(h, l3)", 3, "3 elements from an axis of 2"),
    ],
)
def test_a_run_checks_the_sizes_that_it_needs(body, fits, message):
    prepared = abele.backend.prepare(picking(body))
    inputs = {"x": normal(ROWS, 4), "mask": as_mask(np.arange(ROWS) < 2)}
    with pytest.raises(abele.Error, match=f"'Y'.*{message}"):
        prepared.run(inputs)
    inputs["mask"] = as_mask(np.arange(ROWS) < fits)
    assert_same(prepared.run(inputs), peer(picking(body), **inputs))


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_a_slice_between_limits_that_are_data(step):
    model = parse(
        """(float[5, 2] x, int64[2, 1] limits) => (float[n, 2] y) {
            start = Gather(limits, i0)  end = Gather(limits, i1)
            y = Slice(x, start, end, l0, step) }""",
        **CONSTANTS,
        **numbers(step=[step]),
    )
    prepared, x = abele.backend.prepare(model), normal(5, 2)
    for start, end in itertools.product([-5, -2, 0, 1, 4, 9], [-9, -5, -1, 0, 3, 5, FAR]):
        (y,) = prepared.run({"x": x, "limits": np.array([[start], [end]])})
        assert_array_equal(y, x[start:end:step])


def test_a_slice_of_one_entry_has_a_fixed_shape():
    model = parse(
        """(float[2, 5] x, int64[1, 1] at) => (float[2, 1] y) {
            start = Gather(at, i0)  end = Add(start, l1)
            one = Slice(x, start, end, l1)  y = Trilu(one) }""",
        **CONSTANTS,
    )
    prepared, x = abele.backend.prepare(model), normal(2, 5)
    for at in [0, 4, -2]:
        assert_array_equal(prepared.run([x, np.array([[at]])])[0], np.triu(x[:, at : at + 1]))
    with pytest.raises(abele.Error, match=r"'ONE'.*starts at 5"):
        prepared.run([x, np.array([[5]])])


def test_a_loop_over_chunks_stays_a_loop():
    """Unrolled, it would pass the limit on turns."""
    model = parse(
        """(float[40000] x) => (float[20000, 2] y) {
            y = Loop(turns, "") <body = g (int64 i, bool c) => (bool d, float[2] chunk) {
                d = Identity(c)  start = Mul(i, l2)  next = Add(i, i1)  end = Mul(next, l2)
                chunk = Slice(x, start, end) }> }""",
        **numbers(turns=20000, i1=1, l2=[2]),
    )
    x = normal(40000)
    assert_array_equal(abele.backend.run_model(model, x)[0], x.reshape(-1, 2))


def test_picking_from_many_rows_takes_memory_in_proportion():
    """As PyTorch writes x[mask]. A table for each index would take 720 GB."""
    model = parse(
        """(float[300000] x) => (float[n] y) {
            flags = Less(x, level)  i = NonZero(flags)  t = Transpose(i)  a = GatherND(x, t)
            all = Range(i0, size, i1)  places = Squeeze(i, l0)  k = Gather(all, places)
            f = Cast<to = 1>(k)  y = Mul(a, f) }""",
        level=np.float32(0),
        **CONSTANTS,
        **numbers(size=300000),
    )
    x = normal(300000)
    assert_same(abele.backend.run_model(model, x), [x[x < 0] * np.flatnonzero(x < 0)])


@pytest.mark.parametrize("seed", range(4))
def test_suppression_of_boxes_that_a_score_has_picked(seed):
    model = parse(
        f"""(float[2, 40, 4] boxes, float[2, 3, 40] scores) => (int64[n, 3] y) {{
            best = ReduceMax<axes = [0, 1], keepdims = 0>(scores)  likely = Greater(best, high)
            b = Compress<axis = 1>(boxes, likely)  s = Compress<axis = 2>(scores, likely)
            y = NonMaxSuppression<center_point_box = {seed % 2}>(b, s, most, overlap, low) }}""",
        most=np.array([7]),
        **{name: np.float32([v]) for name, v in {"high": 0.8, "overlap": 0.2, "low": 0.3}.items()},
    )
    rng = np.random.default_rng(seed)
    inputs = {"boxes": rng.random((2, 40, 4), "f"), "scores": rng.random((2, 3, 40), "f")}
    assert_same(abele.backend.prepare(model).run(inputs), peer(model, **inputs))


POSITIVE = """(float[batch, 4] x) => (float[n, 4] y) {
    h = MatMul(x, w)  first = Gather<axis = 1>(h, i0)  picked = Greater(first, zero)
    y = Compress<axis = 0>(h, picked) }"""


def positive_rows(graph=POSITIVE):
    return parse(graph, w=normal(4, 4), zero=np.float32(0), **numbers(i0=0)).SerializeToString()


def test_predict_gives_an_output_at_its_true_size():
    x = normal(100, 4)
    h = x @ normal(4, 4)
    assert_same([abele.Trainer(positive_rows()).predict(x)["y"]], [h[h[:, 0] > 0]])
    with pytest.raises(abele.Error, match=r"'y' depends on data.*the 8 samples"):
        abele.Trainer(positive_rows(POSITIVE.replace("batch", "8"))).predict(x)


def test_an_export_of_a_fixed_size_that_routes_its_rows():
    """Its zeros have eight rows, whatever it is given."""
    graph = (
        POSITIVE.replace("batch", "8")
        .replace("float[n, 4] y", "float[8, 4] z")
        .replace("}", "i = NonZero(picked)  rows = Transpose(i)  z = ScatterND(zeros, rows, y) }")
    )
    model = parse(
        graph, w=normal(4, 4), zero=np.float32(0), zeros=np.zeros((8, 4), "f"), **numbers(i0=0)
    )
    x = normal(16, 4)
    h = x @ normal(4, 4)
    assert_same([abele.Trainer(model).predict(x)["z"]], [h * (h[:, :1] > 0)])


def test_such_an_output_takes_no_labels_and_fits_no_buffer():
    with pytest.raises(abele.Error, match="size of 'y' depends on data"):
        abele.Trainer(positive_rows(), loss="mse").train(normal(8, 4), normal(8, 4))
    model = positive_rows(POSITIVE.replace("batch", "8"))
    device = popart.DeviceManager().createCpuDevice()
    with pytest.raises(abele.Error, match="anchor 'y' depends on data"):
        popart.InferenceSession(model, popart.DataFlow(1, ["y"]), device).prepareDevice()


@pytest.mark.parametrize(
    "options",
    [{}, {"accumulate": 2}, {"recompute": True}, {"precision": "bf16"}, {"precision": "f16"}],
    ids=str,
)
def test_a_mean_over_picked_rows_trains_as_one_batch(options):
    graph = POSITIVE.replace("float[n, 4] y", "float loss").replace(
        "}", "squares = Mul(y, y)  loss = ReduceMean<keepdims = 0>(squares) }"
    )
    x, w = normal(12, 4), normal(4, 4)
    trainer = abele.Trainer(
        positive_rows(graph), loss="loss", optimizer="sgd", momentum=0, lr=0.1, **options
    )
    trainer.train({"x": x})
    picked = x[(x @ w)[:, 0] > 0]
    expected = w - 0.1 * 2 * picked.T @ (picked @ w) / picked.size
    assert_allclose(trainer.weights()["w"], expected, atol=1e-2 if "precision" in options else 1e-5)
