"""Saving a session's model leaves the host's copy of the weights up to date."""

import numpy as np
import pytest
from models import linear, run, weight

import popart

X = np.float32([3, 4])


@pytest.fixture(params=["modelToHost", "getModel"])
def save(request, tmp_path):
    if request.param == "getModel":
        return lambda session: session.getModel()
    return lambda session: session.modelToHost(tmp_path / "saved.onnx")


def on_host(session):
    w = np.empty(2, np.float32)
    session.readWeights(popart.PyWeightsIO({"w": w}))
    return w.tolist()


def test_the_host_has_what_was_saved(save):
    session = linear()
    run(session, x=X)
    assert on_host(session) == [1, 2]
    save(session)
    run(session, x=X)
    assert on_host(session) == [1 - 3, 2 - 4]


@pytest.mark.parametrize("streams_off", [False, True])
def test_weights_from_host_then_undoes_nothing(save, streams_off):
    rule = popart.SGD({"defaultLearningRate": (1, True), "defaultMomentum": (0.5, True)})
    session = linear(rule, disableOptimizerStateTensorStreams=streams_off)
    for _ in range(3):
        run(session, x=X)
        save(session)
        session.weightsFromHost()
    np.testing.assert_array_equal(weight(session), [1, 2] - (1 + 1.5 + 1.75) * X)


@pytest.mark.parametrize("reset", [False, True])
def test_what_waits_on_the_host_is_kept(save, reset):
    session = linear()
    run(session, x=X)
    if reset:
        session.resetHostWeights(linear().getModel())
    else:
        session.writeWeights(popart.PyWeightsIO({"w": np.float32([1, 2])}))
    save(session)
    session.weightsFromHost()
    run(session, x=2 * X)
    save(session)
    assert on_host(session) == [1 - 6, 2 - 8]
