"""Decision trees, against ONNX Runtime."""

import numpy as np
import pytest
from cases import Case, by_onnx_runtime, model_of
from onnx import helper

import abele.backend

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TREES = 4


def forest(leaves, targets, least=-1.0):
    """Trees of seven nodes, of which the last four are leaves with a weight for each target."""
    random = np.random.default_rng(0)
    ids = list(range(7)) * TREES
    weights = [(t, leaf, c) for t in range(TREES) for leaf in range(3, 7) for c in range(targets)]
    trees, nodes, columns = zip(*weights, strict=True)
    return {
        "nodes_treeids": np.repeat(range(TREES), 7).tolist(),
        "nodes_nodeids": ids,
        "nodes_modes": [random.choice(MODES) if i < 3 else "LEAF" for i in ids],
        "nodes_featureids": random.integers(0, 3, len(ids)).tolist(),
        "nodes_values": random.integers(0, 3, len(ids)).astype(float).tolist(),
        "nodes_truenodeids": [2 * i + 1 if i < 3 else 0 for i in ids],
        "nodes_falsenodeids": [2 * i + 2 if i < 3 else 0 for i in ids],
        "nodes_missing_value_tracks_true": random.integers(0, 2, len(ids)).tolist(),
        f"{leaves}_treeids": trees,
        f"{leaves}_nodeids": nodes,
        f"{leaves}_ids": columns,
        f"{leaves}_weights": (random.uniform(least, 1, len(weights)) / TREES).tolist(),
    }


def case_of(operator, outputs, oracle=by_onnx_runtime, **attributes):
    feeds = {"x": np.random.default_rng(1).choice(np.float32([0, 1, 2, np.nan]), (60, 3))}
    node = helper.make_node(operator, ["x"], outputs, domain="ai.onnx.ml", **attributes)
    model = model_of([node], feeds, outputs, 17)
    return Case(model, list(feeds.values()), oracle(model, feeds))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_a_regressor(aggregate):
    settings = {"n_targets": 2, "aggregate_function": aggregate, "base_values": [1.0, -2.0]}
    case_of("TreeEnsembleRegressor", ["y"], **settings, **forest("target", 2)).check(abele.backend)


@pytest.mark.parametrize(
    ("labels", "scores", "least", "transform"),
    [
        ([4, 2, 9], 3, 0, "NONE"),
        ([4, 2, 9], 3, -1, "SOFTMAX"),
        ([3, 5], 1, 0, "NONE"),
        ([3, 5], 1, -1, "LOGISTIC"),
    ],
)
def test_a_classifier(labels, scores, least, transform):
    settings = {"classlabels_int64s": labels, "post_transform": transform}
    trees = forest("class", scores, least)
    case_of("TreeEnsembleClassifier", ["label", "y"], **settings, **trees).check(abele.backend)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"nodes_truenodeids": [1, 0, 5, 0, 0, 0, 0] * TREES}, "has a cycle"),
        ({"nodes_truenodeids": [9] * 7 * TREES}, "tree 0 has no node 9"),
        ({"nodes_featureids": [3] * 7 * TREES}, "and there are 3"),
        ({"nodes_values": [1.0]}, "'nodes_values' has 1 entries, and needs 28"),
        ({"n_targets": 1}, "a leaf has the target 1"),
        ({"post_transform": "PROBIT"}, "post_transform"),
    ],
)
def test_a_faulty_forest_is_refused(fault, message):
    settings = {"n_targets": 2} | forest("target", 2) | fault
    with pytest.raises(abele.Error, match=message):
        case_of("TreeEnsembleRegressor", ["y"], lambda *_: [], **settings).check(abele.backend)
