import gc

import numpy as np
import onnx
import pytest
from models import device, doubling, inference, linear, run, weight

import popart

X = np.float32([3, -4])


@pytest.mark.parametrize(
    ("optimizer", "step"),
    [
        (popart.ConstSGD(learning_rate=0.5, weight_decay=0.1), 0.5 * X + [0.05, 0.1]),
        (popart.SGD(), 0.1 * X),
        (popart.SGD({"defaultMomentum": (0.5, True), "nesterov": (True, True)}), 0.15 * X),
        (popart.SGD({}, clip_norm_settings=[popart.ClipNormSettings.clipAllWeights(1)]), X / 50),
        (popart.Adam({}, mode=popart.AdamMode.AdaMax), [0.1, -0.1]),
        (popart.Adaptive({}, mode=popart.AdaptiveMode.AdaGrad), [0.01, -0.01]),
    ],
)
def test_the_first_step_of_each_optimizer(optimizer, step):
    session = linear(optimizer)
    run(session, x=X)
    np.testing.assert_allclose([1, 2] - weight(session), step, rtol=1e-4)


def test_hyper_parameters_change_between_runs():
    def sgd(rate):
        optimizer = popart.SGD()
        optimizer.insertSpecific("w", {"learningRate": (rate, False)})
        return optimizer

    session = linear(sgd(1))
    session.updateOptimizerFromHost(sgd(2))
    run(session, x=X)
    assert weight(session).tolist() == [-5, 10]
    with pytest.raises(popart.popart_exception):
        session.updateOptimizerFromHost(popart.Adam({}))


def test_anchors_have_a_dimension_for_batches_and_for_micro_batches():
    session = linear(batches=2, enableGradientAccumulation=True, accumulationFactor=3)
    [losses] = run(session, x=np.ones((2, 3, 2), np.float32)).values()
    assert losses.tolist() == [[3] * 3, [-3] * 3]


def test_reports_and_cycle_counts_tell_of_the_runs():
    session = linear(
        instrumentWithHardwareCycleCounter=True, engineOptions={"debug.instrument": "true"}
    )
    assert session.getReport().memory.weightBytes >= X.nbytes
    with pytest.raises(popart.popart_exception, match="call run before"):
        session.getCycleCount()
    run(session, x=X)
    report = session.getReport()
    assert session.getCycleCount() == pytest.approx(report.seconds * 1.33e9, abs=1)
    assert {step.runs for step in report.steps} == {1}
    assert session.getReport().seconds == report.seconds
    with pytest.raises(popart.popart_exception, match="instrumentWithHardwareCycleCounter"):
        linear().getCycleCount()


def test_weights_are_written_saved_and_reset(tmp_path):
    session, path = linear(), tmp_path / "model.onnx"
    session.writeWeights(popart.PyWeightsIO({"w": X}))
    session.weightsFromHost()
    session.modelToHost(path)
    assert (onnx.numpy_helper.to_array(onnx.load(path).graph.initializer[0]) == X).all()

    other = linear()
    other.resetHostWeights(str(path))
    other.weightsFromHost()
    assert (weight(other) == X).all()
    with pytest.raises(popart.popart_exception, match=r"'w'.*read-only"):
        other.readWeights(popart.PyWeightsIO({"w": np.frombuffer(bytes(8), np.float32)}))


def test_an_inference_session_follows_the_weights_that_it_shares():
    training, options = linear(), popart.SessionOptions()
    options.constantWeights = False
    session = popart.InferenceSession(
        training.getModel(), training.dataFlow, device(), userOptions=options
    )
    session.shareWeightsWith(training)
    session.prepareDevice()
    run(training, x=X)
    assert list(run(session, x=np.float32([1, 0])).values()) == [-2]


class Callbacks:
    """Feeds 0, 1, 2 and so on, in arrays that nothing else keeps alive."""

    def __init__(self, shape, **replaced):
        self.shape, self.fed, self.outputs, self.events = shape, 0, [], []
        names = "input", "input_complete", "output", "output_complete"
        self.stepio = popart.PyStepIOCallback(*(replaced.get(n, getattr(self, n)) for n in names))

    def input(self, tensor, prefetch):
        self.fed += 1
        return np.full(self.shape, self.fed - 1, np.float32)

    def input_complete(self, tensor):
        self.events.append(tensor)

    def output(self, tensor):
        self.outputs.append(np.empty(self.shape, np.float32))
        return self.outputs[-1]

    output_complete = input_complete


def test_callbacks_move_one_micro_batch_at_a_time():
    callbacks = Callbacks([2])
    doubling(shape=[2], batches=3).run(callbacks.stepio)
    assert np.array(callbacks.outputs).tolist() == [[0, 0], [2, 2], [4, 4]]
    assert callbacks.events == ["x", "Add:0"] * 3


@pytest.mark.parametrize("which", ["input", "input_complete", "output", "output_complete"])
def test_a_callbacks_exception_reaches_the_caller(which):
    def fail(*_):
        raise LookupError("mine")

    session = doubling(shape=[2])
    with pytest.raises(LookupError, match="mine"):
        session.run(Callbacks([2], **{which: fail}).stepio)
    assert (run(session, x=X)["Add:0"] == 2 * X).all()


def test_callbacks_serve_replicas_and_pipeline_stages():
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2], "x")
    for stage in range(2):
        with builder.virtualGraph(stage):
            x = builder.aiOnnx.add([x, x])
    session = inference(
        builder,
        [x],
        batches=3,
        ipus=4,
        enablePipelining=True,
        virtualGraphMode=popart.VirtualGraphMode.Manual,
        enableReplicatedGraphs=True,
        replicatedGraphCount=2,
    )
    with pytest.raises(ZeroDivisionError):
        session.run(Callbacks([2], output=lambda _: 1 / 0).stepio)
    callbacks = Callbacks([2])
    session.run(callbacks.stepio)
    assert [output[0] for output in callbacks.outputs] == [0, 4, 8, 12, 16, 20]


def test_a_run_that_fails_leaves_no_half_accumulated_gradient():
    session = linear(enableGradientAccumulation=True, accumulationFactor=2)
    once = iter([X])
    with pytest.raises(StopIteration):
        session.run(Callbacks([], input=lambda *_: next(once)).stepio)
    run(session, x=np.ones((2, 2), np.float32))
    assert weight(session).tolist() == [-1, 0]


@pytest.mark.parametrize("returned", [None, np.zeros(3, np.float32), np.float32(0)])
def test_a_callback_must_return_a_micro_batch(returned):
    with pytest.raises(popart.popart_exception, match="'x'"):
        doubling(shape=[2]).run(Callbacks([2], input=lambda *_: returned).stepio)


def test_a_callback_cannot_use_its_own_session():
    session = doubling(shape=[2])
    with pytest.raises(popart.popart_exception, match="a callback cannot use a session"):
        session.run(Callbacks([2], input=lambda *_: run(session, x=X)).stepio)


def test_the_ir_can_be_read_after_its_session_is_dropped():
    product = linear().getIr().getTensor("Mul:0")
    gc.collect()
    assert product.info == popart.TensorInfo("FLOAT", [2])
    assert product.getProducer().opid.type == "Mul"
    assert [tensor.id for tensor in product.getProducer().getInputTensors()] == ["w", "x"]


def test_errors_have_poparts_types():
    session = popart.InferenceSession(linear().getModel(), popart.DataFlow(1, ["x"]), device())
    with pytest.raises(popart.popart_runtime_error, match="prepareDevice"):
        run(session, x=X)
    derived = "popart_runtime_error", "popart_internal_exception", "OutOfMemoryException"
    assert all(issubclass(getattr(popart, name), popart.popart_exception) for name in derived)
    assert not issubclass(popart.poplar_exception, popart.popart_exception)
