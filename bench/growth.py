"""How the time to compile grows with a model, and memory with the number of steps.

Times are CPU seconds on one thread. They run from loading the model to the end of its first step of
Adam, on tensors so small that the step itself is little of that. With --text, it gives instead
what each further length costs a model that takes input_ids and attention_mask.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

import abele

WIDTH, BATCH = 32, 16


class Draft:
    """A model in the making. Tensors are their names."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs: list[str] = []
        self.random = np.random.default_rng(0)

    def input(self) -> str:
        self.inputs.append(f"x{len(self.inputs)}")
        return self.inputs[-1]

    def weight(self, *shape: int) -> str:
        values = self.random.normal(0, 0.01, shape).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def __call__(self, operator: str, *inputs: str) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"t{len(self.nodes)}"]))
        return str(self.nodes[-1].output[0])

    def ending_in(self, features: str) -> bytes:
        scores = self("MatMul", features, self.weight(WIDTH, WIDTH))
        rows = partial(
            helper.make_tensor_value_info, elem_type=TensorProto.FLOAT, shape=["N", WIDTH]
        )
        inputs = [rows(name) for name in self.inputs]
        graph = helper.make_graph(self.nodes, "growth", inputs, [rows(scores)], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
        return bytes(model.SerializeToString())


def residual_blocks(node: Draft, operators: int) -> str:
    x = node.input()
    for _ in range(operators // 4):
        product = node("MatMul", x, node.weight(WIDTH, WIDTH))
        x = node("Add", x, node("Tanh", node("Add", product, node.weight(WIDTH))))
    return x


def wide_fan(node: Draft, operators: int) -> str:
    x = node("Add", node.input(), node.weight(WIDTH))
    return node("Mean", *(node("Tanh", x) for _ in range(operators)))


def one_weight(node: Draft, operators: int) -> str:
    x, weight = node.input(), node.weight(WIDTH, WIDTH)
    for _ in range(operators // 2):
        x = node("Tanh", node("MatMul", x, weight))
    return x


def a_weight_each(node: Draft, operators: int) -> str:
    x = node.input()
    for _ in range(operators):
        x = node("Add", x, node.weight(WIDTH))
    return x


def an_input_each(node: Draft, operators: int) -> str:
    x = node.input()
    for _ in range(operators):
        x = node("Max", x, node.input())
    return x


Form = Callable[[Draft, int], str]
CASES: dict[str, tuple[Form, dict[str, Any]]] = {
    "Residual blocks": (residual_blocks, {}),
    "with `--recompute`": (residual_blocks, {"recompute": True}),
    "with `--accumulate 2`": (residual_blocks, {"accumulate": 2}),
    "with `--precision bf16`": (residual_blocks, {"precision": "bf16"}),
    "with `--clip-norm 1`": (residual_blocks, {"clip_norm": 1}),
    "One tensor that all read": (wide_fan, {}),
    "One weight that all read": (one_weight, {}),
    "A weight for each": (a_weight_each, {}),
    "An input for each": (an_input_each, {}),
}


def seconds_of(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def first_step(form: Form, operators: int, **options: Any) -> tuple[Callable[[], object], float]:
    """A step of training, and the seconds from loading the model to the end of the first one."""
    draft = Draft()
    model = draft.ending_in(form(draft, operators))
    batch = dict.fromkeys(draft.inputs, draft.random.random((BATCH, WIDTH), np.float32))
    start = time.process_time()
    trainer = abele.Trainer(model, optimizer="adam", lr=1e-5, threads=1, **options)
    step = partial(trainer.train_batch, batch, np.arange(BATCH))
    step()
    return step, time.process_time() - start


def resident_kilobytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])


def print_memory() -> None:
    step, _ = first_step(residual_blocks, 20)
    for count in range(1, 100_001):
        step()
        if count in (1_000, 100_000):
            print(f"after {count} steps: {resident_kilobytes()} kB resident")


def print_times(sizes: list[int]) -> None:
    print("| Operators |", " | ".join(f"{size:,}" for size in sizes), "|")
    print("|---" * (len(sizes) + 1) + "|")
    for name, (form, options) in CASES.items():
        times = (first_step(form, size, **options)[1] for size in sizes)
        print(f"| {name} |", " | ".join(f"{each:.2f}" for each in times), "|", flush=True)


def print_further_lengths(model: str, lora: int | None) -> None:
    """The first step of each length, less a second one, which compiles nothing."""
    trainer = abele.Trainer(model, optimizer="adam", lr=1e-5, threads=1, lora=lora)
    times: list[float] = []
    for length in range(8, 14):
        ids = np.ones((2, length), np.int64)
        batch = {"input_ids": ids, "attention_mask": ids}
        if not times:
            has_token_labels = next(iter(trainer.predict(batch).values())).ndim > 2
        step = partial(trainer.train_batch, batch, ids if has_token_labels else ids[:, 0])
        times.append(seconds_of(step) - seconds_of(step))
    print(f"a further length: {statistics.median(times[1:]):.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 3_000, 10_000])
    parser.add_argument("--text", metavar="MODEL")
    parser.add_argument("--lora", type=int, metavar="RANK")
    args = parser.parse_args()
    if args.text:
        print_further_lengths(args.text, args.lora)
    else:
        print_memory()
        print_times(args.sizes)


if __name__ == "__main__":
    main()
