"""Random graphs with loops and branches give the values and gradients of their unrolled forms.

One seeded program is written down twice: with Loop, Scan and If, and as the plain nodes that NumPy
runs for the same data.
"""

import itertools
import random
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import popart

STEPS, ROWS, WIDTH = 4, 3, 2
NUMPY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "MatMul": np.matmul,
    "Tanh": np.tanh,
    "Sin": np.sin,
    "Neg": np.negative,
    "Less": np.less,
    "Identity": lambda x: x,
    "Transpose": np.transpose,
    "Gather": lambda x, index, axis=0: np.take(x, index, axis),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "ReduceSum": lambda x, axes=None, keepdims=0: np.sum(x, None if axes is None else tuple(axes)),
}


class Tensor(NamedTuple):
    name: str
    value: np.ndarray | None = None


class Writer:
    def __init__(self, seed):
        self.nodes, self.names = [], (f"t{number}" for number in itertools.count())
        numbers = np.random.default_rng(seed)
        shapes = {"x": (ROWS, WIDTH), "w": (WIDTH, WIDTH), "u": (WIDTH, WIDTH), "b": (WIDTH,)}
        shapes |= {"steps": (STEPS, ROWS, WIDTH), "columns": (ROWS, STEPS, WIDTH)}
        shapes |= {"table": (5, WIDTH)}
        self.weights = {name: Tensor(name, numbers.normal(size=s)) for name, s in shapes.items()}
        self.ids = numbers.integers(5, size=(STEPS, ROWS))

    def constant(self, value):
        value = np.asarray(value)
        return Tensor(
            self.node("Constant", [], value=onnx.numpy_helper.from_array(value))[0], value
        )

    def node(self, kind, inputs, outputs=1, **attributes):
        names = list(itertools.islice(self.names, outputs))
        self.nodes.append(helper.make_node(kind, [x.name for x in inputs], names, **attributes))
        return names

    def __call__(self, kind, *inputs, **attributes):
        known = all(x.value is not None for x in inputs)
        value = NUMPY[kind](*(x.value for x in inputs), **attributes) if known else None
        return Tensor(self.node(kind, inputs, **attributes)[0], value)


class Unrolled(Writer):
    def loop(self, most, goes_on, state, body):
        collected = []
        for turn in itertools.count() if most is None else range(most):
            if not goes_on.value:
                break
            goes_on, state, output = body(self.constant(turn), state)
            collected.append(self("Unsqueeze", output, self.constant([0])))
        nothing = self.constant(np.zeros((0, ROWS, WIDTH)))
        return state, self("Concat", nothing, *collected, axis=0)

    def scan(self, sequence, backwards, state, body):
        outputs = {}
        for turn in range(STEPS)[:: -1 if backwards else 1]:
            state, outputs[turn] = body(self("Gather", sequence, self.constant(turn)), state)
        entries = [self("Unsqueeze", outputs[turn], self.constant([0])) for turn in range(STEPS)]
        return state, self("Concat", *entries, axis=0)

    def branch(self, condition, first, second):
        return first() if condition.value else second()


class Nested(Writer):
    def graph(self, count, body):
        outer, self.nodes = self.nodes, []
        inputs = [Tensor(name) for name in itertools.islice(self.names, count)]
        outputs = [self("Identity", each) for each in body(*inputs)]
        nodes, self.nodes = self.nodes, outer
        listed = [[onnx.ValueInfoProto(name=x.name) for x in side] for side in (inputs, outputs)]
        return helper.make_graph(nodes, "body", *listed)

    def loop(self, most, goes_on, state, body):
        def turn(number, _, *carried):
            goes_on, carried, output = body(number, list(carried))
            return [goes_on, *carried, output]

        inputs = [Tensor("") if most is None else self.constant(most), goes_on, *state]
        names = self.node("Loop", inputs, len(state) + 1, body=self.graph(2 + len(state), turn))
        return [Tensor(name) for name in names[:-1]], Tensor(names[-1])

    def scan(self, sequence, backwards, state, body):
        def turn(*inputs):
            carried, output = body(inputs[-1], list(inputs[:-1]))
            return [*carried, output]

        names = self.node(
            "Scan",
            [*state, sequence],
            len(state) + 1,
            body=self.graph(len(state) + 1, turn),
            num_scan_inputs=1,
            scan_input_directions=[int(backwards)],
            scan_output_directions=[int(backwards)],
        )
        return [Tensor(name) for name in names[:-1]], Tensor(names[-1])

    def branch(self, condition, first, second):
        branches = {
            "then_branch": self.graph(0, lambda: [first()]),
            "else_branch": self.graph(0, lambda: [second()]),
        }
        return Tensor(self.node("If", [condition], **branches)[0])


class Program:
    """Each statement adds [ROWS, WIDTH] values to those in scope. A body draws from its own seed,
    so it is the same in each turn."""

    def __init__(self, write, seed, values, turns=(), depth=0):
        self.write, self.dice = write, random.Random(seed)
        self.values, self.turns, self.depth = list(values), turns, depth

    def run(self, results):
        kinds = [self.unary, self.binary, self.dense, self.dense] + [self.entry] * 2 * bool(
            self.turns
        )
        if self.depth < 2:
            kinds += [self.counted, self.ended, self.scanned, self.chosen] * (2 - self.depth)
        for _ in range(self.dice.randint(2, 4)):
            self.values += self.dice.choice(kinds)()
        return [self.values[-1], *(self.pick() for _ in range(results - 1))]

    def pick(self):
        return self.dice.choice(self.values[-4:] if self.dice.random() < 0.8 else self.values)

    def body(self):
        seed = self.dice.random()

        def run(results, more=(), turns=()):
            values = self.values + list(more)
            return Program(self.write, seed, values, self.turns + turns, self.depth + 1).run(
                results
            )

        return run

    def unary(self):
        return [self.write(self.dice.choice(["Tanh", "Sin", "Neg"]), self.pick())]

    def binary(self):
        both = self.write(self.dice.choice(["Add", "Sub", "Mul"]), self.pick(), self.pick())
        return [self.write("Sin", both)]

    def dense(self):
        matrix = self.write.weights[self.dice.choice("wu")]
        if self.dice.random() < 0.5:
            matrix = self.write("Transpose", matrix)
        product = self.write("MatMul", self.pick(), matrix)
        return [self.write("Tanh", self.write("Add", product, self.write.weights["b"]))]

    def entry(self):
        write, turn = self.write, self.dice.choice(self.turns)
        match self.dice.randrange(3):
            case 0:
                entry = write("Gather", write.weights["steps"], turn)
            case 1:
                entry = write("Gather", write.weights["columns"], turn, axis=1)
            case _:
                ids = write("Gather", write.constant(write.ids), turn)
                entry = write("Gather", write.weights["table"], ids)
        return [write("Mul", entry, self.pick())]

    def is_negative(self, value):
        return self.write(
            "Less", self.write("ReduceSum", value, keepdims=0), self.write.constant(0.0)
        )

    def summed(self, collected):
        return self.write(
            "ReduceSum", self.write("Sin", collected), self.write.constant([0]), keepdims=0
        )

    def counted(self):
        body, always = self.body(), self.write.constant(True)

        def turn(number, state):
            *state, output = body(3, state, (number,))
            return always, state, output

        most = self.dice.choice([0, 1, 3, STEPS, STEPS])
        state, collected = self.write.loop(most, always, [self.pick(), self.pick()], turn)
        return [*state, self.summed(collected)]

    def ended(self):
        """It adds up squares until they pass a limit, which they do within STEPS turns."""
        write, body = self.write, self.body()

        def turn(number, state):
            value, output = body(2, state[:1], (number,))
            small = write("Tanh", write("ReduceSum", write("Mul", value, value), keepdims=0))
            total = write("Add", write("Add", state[1], small), write.constant(0.6))
            return write("Less", total, write.constant(2.3)), [value, total], output

        most = self.dice.choice([None, 2, 100])
        starts = self.is_negative(self.pick()) if self.dice.random() < 0.3 else write.constant(True)
        state, collected = write.loop(most, starts, [self.pick(), write.constant(0.0)], turn)
        return [state[0], self.summed(collected)]

    def scanned(self):
        body = self.body()

        def turn(entry, state):
            *state, output = body(2, [*state, entry])
            return state, output

        steps, backwards = self.write.weights["steps"], self.dice.random() < 0.5
        state, collected = self.write.scan(steps, backwards, [self.pick()], turn)
        return [*state, self.summed(self.write("Mul", collected, steps))]

    def chosen(self):
        first, second = self.body(), self.body()
        condition = self.is_negative(self.pick())
        return [self.write.branch(condition, lambda: first(1)[0], lambda: second(1)[0])]


def loss_and_gradients(writer, seed, recomputes=False):
    write = writer(seed)
    x = write.weights["x"]
    first, second = Program(write, seed, [x, write("Sin", x)]).run(2)
    loss = write("ReduceSum", write("Sin", write("Add", first, second)), keepdims=0)
    for weight in write.weights.values():  # So that each has a gradient.
        loss = write("Add", loss, write("ReduceSum", weight, keepdims=0))
    stored = [onnx.numpy_helper.from_array(value, name) for name, value in write.weights.values()]
    output = helper.make_tensor_value_info(loss.name, TensorProto.DOUBLE, [])
    graph = helper.make_graph(write.nodes, "random", [], [output], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    options = popart.SessionOptions()
    if recomputes:
        options.autoRecomputation = popart.RecomputationType.RecomputeAll
    names = [loss.name] + [f"Gradient___{name}" for name in write.weights]
    session = popart.TrainingSession(
        model.SerializeToString(),
        popart.DataFlow(1, names),
        loss.name,
        popart.ConstSGD(1),
        popart.DeviceManager().createCpuDevice(),
        userOptions=options,
    )
    session.prepareDevice()
    session.weightsFromHost()
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO({}, anchors))
    return loss.value, np.concatenate([anchors[name].ravel() for name in names])


@pytest.mark.parametrize("seed", range(150))
def test_loops_give_what_their_unrolled_forms_give(seed):
    loss, expected = loss_and_gradients(Unrolled, seed)
    _, got = loss_and_gradients(Nested, seed, recomputes=seed % 3 == 0)
    assert got[0] == pytest.approx(loss, rel=1e-9)
    np.testing.assert_allclose(got, expected, rtol=1e-8, atol=1e-9)
