"""What ONNX's node cases lack: other domains, opset 6, sequences and some options. The outputs
are ONNX Runtime's, or else those of ONNX's reference or of a formula."""

import numpy as np
import onnx
from cases import Case, arrays, by_onnx_runtime, model_of
from onnx import helper
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)
OWN_CASES = {}


def by_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def as_in_opset(version):
    """For a version that ONNX Runtime lacks, and that means the same as one that it has."""

    def oracle(model, feeds):
        outputs = [value.name for value in model.graph.output]
        return by_onnx_runtime(model_of(model.graph.node, feeds, outputs, version), feeds)

    return oracle


def by_formula(formula):
    return lambda _, feeds: [formula(*feeds.values())]


def add_graph(label, nodes, feeds, outputs, opset=20, oracle=by_onnx_runtime):
    model = model_of(nodes, feeds, outputs, opset)
    name = f"{label}_{sum(key.startswith(label + '_') for key in OWN_CASES)}"
    OWN_CASES[name] = Case(model, list(feeds.values()), arrays(oracle(model, feeds)))


def add(operator, *inputs, outputs=1, opset=20, oracle=by_onnx_runtime, **attributes):
    """An input that is None is left out."""
    domain, _, name = operator.rpartition(".")
    names = ["" if x is None else f"x{index}" for index, x in enumerate(inputs)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(name, names, results, domain=domain, **attributes)
    feeds = {key: x for key, x in zip(names, inputs, strict=True) if key}
    add_graph(operator, [node], feeds, results, opset, oracle)


def add_text(label, body, opset=20, **feeds):
    nodes = onnx.parser.parse_graph(f"g () => () {{ {body} }}").node
    add_graph(label, nodes, feeds, ["y"], opset)


def microsoft(name, *inputs, **settings):
    add("com.microsoft." + name, *inputs, **settings)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def codes(*shape, below=256):
    return RANDOM.integers(below, size=shape, dtype=np.uint8)


def exactly(values):
    return np.array(values, np.float32)


def ints(values):
    return np.array(values, np.int32)


def longs(values):
    return np.array(values, np.int64)


X = floats(2, 3, 8)
IMAGE = floats(2, 3, 7, 9)
MASK = ints([[1, 1, 0], [1, 1, 1]])

# Fused layers.
microsoft("Gelu", X)
microsoft("BiasGelu", X, floats(8))
microsoft("FastGelu", X, floats(8))
microsoft("QuickGelu", X)
microsoft("FusedMatMul", X, floats(2, 4, 8), transB=1, alpha=0.5)
microsoft("FusedMatMul", X, floats(2, 3, 4), transA=1, transBatchA=1, transBatchB=1)
microsoft("FusedGemm", X[0], floats(8, 2), floats(2), activation="LeakyRelu", activation_alpha=0.3)
microsoft(
    "FusedConv",
    IMAGE,
    floats(2, 3, 2, 2),
    floats(2),
    activation="Clip",
    activation_params=[0.0, 2.0],
)
microsoft("SkipLayerNormalization", X, floats(2, 3, 8), floats(8), floats(8), floats(8))
microsoft("SkipSimplifiedLayerNormalization", X, floats(2, 3, 8), floats(8), epsilon=0.1)
add("SimplifiedLayerNormalization", X, floats(8))
TABLES = [floats(5, 8), floats(4, 8), floats(2, 8), floats(8), floats(8)]
microsoft("EmbedLayerNormalization", MASK * 3, MASK, *TABLES, MASK, outputs=3)

# Attention.
PROJECTION = [X, floats(8, 24) / 2, floats(24)]
for mask in [MASK, ints([2, 3]), ints([3, 2, 1, 0]), np.tril(ints(np.ones((2, 3, 3))))]:
    microsoft("Attention", *PROJECTION, mask, num_heads=2)
microsoft("Attention", *PROJECTION, None, None, floats(1, 4, 3, 3), num_heads=4, unidirectional=1)
microsoft(
    "Attention", *PROJECTION, None, floats(2, 2, 2, 5, 4), num_heads=2, unidirectional=1, outputs=2
)
QKV = [X, floats(2, 3, 8), floats(2, 3, 8)]
PAST = [floats(2, 2, 2, 4), floats(2, 2, 2, 4)]
microsoft("MultiHeadAttention", *QKV[:2], floats(2, 3, 4), floats(20), MASK, num_heads=2)
microsoft("MultiHeadAttention", X, *PAST, floats(24), num_heads=2)
microsoft(
    "MultiHeadAttention", *QKV, None, None, None, *PAST, num_heads=2, unidirectional=1, outputs=3
)
microsoft("RotaryEmbedding", X, longs([2]), floats(6, 2), floats(6, 2))
microsoft(
    "RotaryEmbedding",
    IMAGE[..., :8],
    longs(codes(2, 7, below=9)),
    floats(9, 2),
    floats(9, 2),
    interleaved=1,
    rotary_embedding_dim=4,
    num_heads=3,
)
GROUPED = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
CACHES = [floats(8, 8) / 2, floats(8, 8) / 2]
PROMPT = [floats(2, 3, 64), floats(2, 3, 32), floats(2, 3, 32), None, None, ints([2, 2]), ints(3)]
NEXT = [
    floats(2, 1, 128),
    None,
    None,
    floats(2, 2, 4, 16),
    floats(2, 2, 4, 16),
    ints([4, 4]),
    ints(5),
]
microsoft("GroupQueryAttention", *PROMPT, **GROUPED, local_window_size=2, softcap=2.0)
microsoft("GroupQueryAttention", *PROMPT, *CACHES, **GROUPED, do_rotary=1, rotary_interleaved=1)
microsoft(
    "GroupQueryAttention", *PROMPT, None, None, None, floats(2, 1, 3, 3), floats(4), **GROUPED
)
microsoft("GroupQueryAttention", *NEXT, *CACHES, **GROUPED, do_rotary=1, smooth_softmax=1)

# Quantised weights.
SCALE = exactly(0.02)
ZERO = np.array(100, np.uint8)
for bits, zeros in [(4, None), (4, codes(3, 2)), (4, floats(3, 3)), (2, None), (8, codes(3, 3))]:
    microsoft(
        "MatMulNBits",
        floats(2, 40),
        codes(3, 3, 2 * bits),
        floats(3, 3) / 50,
        zeros,
        None,
        floats(3),
        K=40,
        N=3,
        bits=bits,
        block_size=16,
    )
microsoft("QuantizeLinear", X, SCALE, ZERO)
microsoft("DequantizeLinear", codes(2, 3), SCALE, ZERO)
microsoft("DynamicQuantizeMatMul", X, codes(8, 2), exactly([0.01, 0.02]), codes(2), floats(2))
microsoft("MatMulIntegerToFloat", codes(3, 8), codes(8, 2), SCALE, SCALE, ZERO, ZERO, floats(2))
microsoft(
    "QAttention",
    codes(2, 3, 8),
    codes(8, 24),
    floats(24),
    SCALE,
    exactly(0.005),
    ints([2, 3]),
    ZERO,
    ZERO,
    num_heads=2,
)
QUANTISED_TABLES = [codes(*table.shape) for table in TABLES]
microsoft(
    "QEmbedLayerNormalization",
    MASK * 3,
    MASK,
    *QUANTISED_TABLES,
    MASK,
    *[SCALE] * 5,
    *[ZERO] * 5,
    outputs=2,
)
# Clearing a bit of every possible exponent keeps the scales finite.
for elements, formats in {
    32: {"q4_1": 20, "q5_0": 22, "q8_0": 34, "q8_1": 36},
    64: {"q2_0": 18, "nvfp4": 36},
    128: {"q1_0": 18},
    256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292}
    | {"iq4_xs": 136, "tq1_0": 54, "tq2_0": 66},
}.items():
    for name, size in formats.items():
        packed = codes(3 * size)
        packed[1::2] &= 0b11110111
        packed[3::4] &= 0b10111111 if name == "q8_k" else 255
        add(
            "DequantizePacked",
            packed,
            format="gguf:" + name,
            shape=[3, elements],
            opset=29,
            oracle=by_reference,
        )


def recurrent(gates, *more):
    weights = [floats(2, gates * 4, 8), floats(2, gates * 4, 4), floats(2, gates * 8)]
    return [X, *weights, ints([2, 1, 2]), floats(2, 3, 4), *more]


BOTH_WAYS = {"direction": "bidirectional", "hidden_size": 4, "outputs": 2}
add("RNN", *recurrent(1), **BOTH_WAYS, activations=["Relu", "Elu"], activation_alpha=[0.5])
add("GRU", *recurrent(3), **BOTH_WAYS, linear_before_reset=1)
add("GRU", *recurrent(3), **BOTH_WAYS)
add("LSTM", *recurrent(4, floats(2, 3, 4), floats(2, 12)), **BOTH_WAYS)
add("LSTM", *recurrent(4), **BOTH_WAYS, input_forget=1)

BOXES = exactly(
    [[0.3, 1.2, 7.9, 6.1], [-3.3, -2.2, 14.1, 3.4], [2.1, 2.2, 2.8, 2.9], [1.3, 0.1, 3.5, 2.3]]
)
for opset in (10, 16):
    add("RoiAlign", IMAGE, BOXES, longs([1, 0, 1, 0]), output_height=2, output_width=3, opset=opset)
add(
    "MaxRoiPool",
    IMAGE,
    np.c_[exactly([1, 0, 1, 0]), BOXES],
    pooled_shape=[2, 3],
    spatial_scale=0.9,
    opset=22,
    oracle=as_in_opset(21),
)
add("Einsum", X, floats(2, 8, 8), floats(1, 5), equation="bik,bkk,bj->ji")
add("Cast", X, to=onnx.TensorProto.DOUBLE)
add("CastLike", X, np.zeros(1))
add("Not", X > 0)
add("Trilu", X, longs(1))
add("DepthToSpace", floats(1, 8, 2, 3), blocksize=2)
add(
    "Resize",
    IMAGE,
    exactly([]),
    exactly([]),
    longs([2, 3, 4, 5]),
    opset=11,
    coordinate_transformation_mode="tf_half_pixel_for_nn",
)
add("Det", floats(2, 5, 5))
add("Det", exactly([[0, 1, 2], [0, 3, 4], [0, 5, 7]]))
add("DFT", X[..., None], longs(11), onesided=1, oracle=by_reference)
add("DFT", floats(2, 5, 2), longs(7), inverse=1, onesided=1, oracle=by_reference)
add("MaxPool", floats(2, 2, 4, 5, 3), kernel_shape=[2, 3, 2], storage_order=1, outputs=2)
add("MaxUnpool", floats(1, 1, 3), longs([[[1, 1, 3]]]), kernel_shape=[2])
add("Resize", codes(1, 1, 3, 4), None, exactly([1, 1, 1.7, 0.6]), mode="cubic", oracle=by_reference)
add("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode="linear", opset=7)
add("Resize", IMAGE, exactly([1, 1, 0.6, 2.5]), opset=10)
add("Resize", IMAGE, exactly([1, 1, 0.6, 2.5]), mode="linear", opset=10)
add(
    "TfIdfVectorizer",
    longs(codes(2, 9, below=3)),
    mode="TFIDF",
    min_gram_length=1,
    max_gram_length=3,
    max_skip_count=1,
    pool_int64s=[0, 2, 1, 2, 0, 1, 2],
    ngram_counts=[0, 2, 4],
    ngram_indexes=[3, 0, 1, 2],
    weights=[1.0, 2.0, 3.0, 4.0],
)
add("ai.onnx.ml.Scaler", X[0], offset=floats(8).tolist(), scale=floats(8).tolist())
BY_ELEMENT = [floats(3, 8), floats(3, 8), floats(3, 8), floats(3, 8) ** 2]
add("BatchNormalization", X, *BY_ELEMENT, spatial=0, opset=7)
add(
    "GroupNormalization",
    floats(2, 4, 3),
    floats(2),
    floats(2),
    num_groups=2,
    opset=18,
    oracle=by_formula(
        lambda x, scale, bias: (
            ((rows := x.reshape(2, 2, 6)) - rows.mean(2, keepdims=True))
            / np.sqrt(rows.var(2, keepdims=True) + 1e-5)
            * scale[:, None]
            + bias[:, None]
        ).reshape(x.shape)
    ),
)

add_text(
    "sequence",
    """
    two = Constant<value_int = 2>()
    last = Constant<value_int = -1>()
    parts = SplitToSequence<axis = 1>(x, two)
    first = SequenceAt(parts, last)
    longer = SequenceInsert(parts, first, last)
    shorter = SequenceErase(longer)
    y = ConcatFromSequence<axis = 1>(shorter)""",
    x=X,
)
add_text(
    "sequence",
    """
    pair = SequenceConstruct(x, z)
    products = SequenceMap(pair, x) <body =
        times (float[2] a, float[2] b) => (float[2] c) { c = Mul(a, b) }>
    y = ConcatFromSequence<axis = -1, new_axis = 1>(products)""",
    x=floats(2),
    z=floats(2),
)
add_text(
    "sequence",
    """
    rows = SplitToSequence<keepdims = 0>(x)
    count = SequenceLength(rows)
    none = SequenceEmpty()
    squares = Loop(count, "", none) <body =
    grow (int64 i, bool go, seq(float) done) => (bool again, seq(float) more) {
        row = SequenceAt(rows, i)
        square = Mul(row, row)
        more = SequenceInsert(done, square)
        again = Identity(go)
    }>
    y = ConcatFromSequence<axis = 0>(squares)""",
    x=X,
)
add_text(
    "optional",
    """
    maybe = Optional(x)
    there = OptionalHasElement(maybe)
    element = OptionalGetElement(maybe)
    y = If(there) <
        then_branch = yes () => (float[2] a) { a = Identity(element) },
        else_branch = no () => (float[2] b) { b = Neg(x) }>""",
    opset=15,
    x=floats(2),
)
add_text(
    "Loop",
    """
    y = Loop(count, "", x) <body =
    power (int64 i, bool go, float[2] v) => (bool again, float[2] w) {
        w = Mul(v, x)
        again = Identity(go)
    }>""",
    count=longs(3),
    x=floats(2),
)
add_text(
    "known_mask",
    """
    mask = Constant<value = int64[2, 3] {0, 1, 0, 5, 0, 1}>()
    places = NonZero(mask)
    pairs = Transpose(places)
    y = GatherND(x, pairs)""",
    x=X,
)
add_text("unique_without_ties", "y = Unique(x)", x=X)


def add_opset6(name, formula, *inputs, **attributes):
    """ONNX Runtime starts at opset 7."""
    add(name, *inputs, opset=6, oracle=by_formula(formula), **attributes)


ALIGNED = {"broadcast": 1, "axis": 1}
for name, function in {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Less": np.less,
    "Greater": np.greater,
}.items():
    add_opset6(name, lambda a, b, f=function: f(a, b[:, None]), abs(X) + 1, floats(3), **ALIGNED)
for name, function in {
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Equal": np.equal,
}.items():
    add_opset6(name, lambda a, b, f=function: f(a, b[:, None]), X > 0, floats(3) > 0, **ALIGNED)
add_opset6("Gemm", lambda a, b, c: a @ b + c, X[0], floats(8, 2), floats(2), broadcast=1)
add_opset6("PRelu", lambda x, slope: np.where(x > 0, x, x * slope[:, None]), X, floats(3))
add_opset6("Dropout", lambda x: x, X, is_test=1)
add_opset6(
    "Upsample", lambda x: x.repeat(2, 2).repeat(3, 3), IMAGE, height_scale=2.0, width_scale=3.0
)
add_opset6("AveragePool", lambda x: (x[..., 1:] + x[..., :-1]) / 2, X, kernel_shape=[2])
add_opset6(
    "BatchNormalization",
    lambda x, scale, bias, mean, variance: (x - mean) / np.sqrt(variance + 1e-5) * scale + bias,
    X,
    *BY_ELEMENT,
    spatial=0,
    is_test=1,
)
for name, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
    add(name, *recurrent(gates), **BOTH_WAYS, opset=6, oracle=as_in_opset(7))

# What scikit-learn's converter writes.
LINEAR = {"coefficients": floats(24).tolist(), "intercepts": floats(3).tolist()}
for transform in ["NONE", "LOGISTIC", "SOFTMAX"]:
    add(
        "ai.onnx.ml.LinearClassifier",
        X[0],
        classlabels_ints=[4, 2, 9],
        post_transform=transform,
        outputs=2,
        **LINEAR,
    )
add("ai.onnx.ml.LinearRegressor", X[0], targets=3, **LINEAR)
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [1, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}
LEAVES = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [0.25, 0.75]}
for kind, prefix, settings in [
    ("Classifier", "class", {"classlabels_int64s": [3, 5], "outputs": 2}),
    ("Regressor", "target", {"n_targets": 1}),
]:
    leaves = {f"{prefix}_{name}": values for name, values in LEAVES.items()}
    add(f"ai.onnx.ml.TreeEnsemble{kind}", X[0], **STUMP, **leaves, **settings)
for norm in ["MAX", "L1", "L2"]:
    add("ai.onnx.ml.Normalizer", X[0] + 2, norm=norm)
add("ai.onnx.ml.Normalizer", ints([[0, 0], [3, -4]]), norm="L2")
for x in [X[0], np.where(X[0] > 0, X[0], np.nan)]:
    add(
        "ai.onnx.ml.Imputer",
        x,
        imputed_value_floats=floats(8).tolist(),
        replaced_value_float=np.nan,
    )
add("ai.onnx.ml.Imputer", longs([[1, -1]]), imputed_value_int64s=[5], replaced_value_int64=-1)
add("ai.onnx.ml.OneHotEncoder", longs([[3], [5], [1]]), cats_int64s=[1, 3])
add("ai.onnx.ml.OneHotEncoder", longs([[3], [1]]), cats_int64s=[1, 3], zeros=0)
add("ai.onnx.ml.FeatureVectorizer", X[0], floats(3, 2), inputdimensions=[5, 3])
add("ai.onnx.ml.ZipMap", X[0], classlabels_int64s=range(8), oracle=by_formula(lambda x: x))


# ONNX Runtime's QOperator format.
def coded(*shape):
    return [codes(*shape), exactly(RANDOM.uniform(0.01, 0.03)), codes()]


RESULT = [exactly(0.0271), np.array(99, np.uint8)]
microsoft("QLinearAdd", *coded(2, 5), *coded(5), *RESULT)
microsoft("QLinearMul", *coded(2, 5), *coded(5), RESULT[0])
microsoft("QLinearLeakyRelu", *coded(2, 5), *RESULT, alpha=0.3)
microsoft("QLinearSigmoid", *coded(2, 5), *RESULT)
microsoft("QLinearWhere", floats(2, 5) > 0, *coded(2, 5), *coded(5), *RESULT)
microsoft("QLinearConcat", *RESULT, *coded(2, 5), *coded(2, 3), axis=1)
for last in [0, 1]:
    microsoft("QLinearGlobalAveragePool", *coded(2, 3, 4, 5), *RESULT, channels_last=last)
    microsoft(
        "QLinearAveragePool",
        *coded(2, 3, 4, 5),
        *RESULT,
        kernel_shape=[2, 3],
        pads=[1, 0, 0, 1],
        channels_last=last,
    )
for version in [11, 13]:
    feeds = dict(
        zip("abcde", [*coded(2, 3, 4), exactly(1 / 256), np.array(0, np.uint8)], strict=True)
    )
    body = f"y = com.microsoft.QLinearSoftmax<axis = 1, opset = {version}>(a, b, c, d, e)"
    add_text("QLinearSoftmax", body, **feeds)
BY_COLUMN = [codes(3, 5, below=128), exactly([0.01, 0.02, 0.03]), codes(3, below=128)]
microsoft("QGemm", *coded(2, 5), *BY_COLUMN, ints([500, -900, 70]), transB=1, alpha=0.5)
microsoft("QGemm", *coded(5, 2), *coded(5, 3), None, *RESULT, transA=1)
LSTM_SCALES = [exactly([0.01]), codes(1, below=128), exactly([0.02]), codes(1, below=128)]
microsoft(
    "DynamicQuantizeLSTM",
    X,
    codes(1, 8, 8, below=128),
    codes(1, 2, 8, below=128),
    floats(1, 16),
    *[None] * 4,
    *LSTM_SCALES,
    hidden_size=2,
    outputs=3,
)
