"""Programs that exit or fork while Abele works. The arguments name a function and its own."""

import contextlib
import ctypes
import itertools
import multiprocessing
import os
import queue
import sys
import threading
import time

import numpy as np

# C runs its exit handlers backwards, so this one comes after Abele's. It gives threads the time to
# go wrong once the interpreter and the static objects have gone.
LIBC = ctypes.CDLL(None)
LIBC["__cxa_atexit"](LIBC.usleep, ctypes.c_void_p(200_000), None)

from models import linear, run, slow_training  # noqa: E402

import abele  # noqa: E402
import popart  # noqa: E402

X, LABELS = np.ones((256, 256), np.float32), np.zeros(256, np.int64)
MODEL = abele.new_model("mlp", input=(256,), outputs=2)
FOREVER = 10**6


def new_trainer():
    return abele.Trainer(MODEL, batch=128, threads=2)


def batches(wait):
    for step in itertools.count():
        wait(step)
        yield X[:, ::-1], LABELS


def repeat(make, use):
    def work():
        made = make()
        while True:
            use(made)

    return work


def fail_in_callback(trainer):
    with contextlib.suppress(ZeroDivisionError):
        trainer.train(X, LABELS, callback=lambda _: 1 / 0)


def run_with_callbacks():
    x, loss = np.ones(2, np.float32), np.zeros((), np.float32)
    stepio = popart.PyStepIOCallback(lambda *_: x, str, lambda _: loss, lambda _: time.sleep(0))
    linear(batches=10**8, enableReplicatedGraphs=True, replicatedGraphCount=2).run(stepio)


WORK = {
    "train": lambda: new_trainer().train(X, LABELS, epochs=FOREVER),
    "callback": lambda: new_trainer().train(
        X, LABELS, epochs=FOREVER, callback=lambda _: time.sleep(0.001)
    ),
    "generator": lambda: new_trainer().train(batches(lambda _: sum(range(10**5)))),
    "blocked": lambda: new_trainer().train(batches(lambda step: step and queue.Queue().get())),
    "failing": repeat(new_trainer, fail_in_callback),
    "evaluate": repeat(new_trainer, lambda trainer: trainer.evaluate(X, LABELS)),
    "predict": repeat(new_trainer, lambda trainer: trainer.predict(X)),
    "compile": repeat(int, lambda _: new_trainer().train_batch(X, LABELS)),
    "session": repeat(lambda: slow_training(batches=2), lambda made: made[0].run(made[1])),
    "streams": run_with_callbacks,
}


def start(work):
    threading.Thread(target=work, daemon=True).start()


def exit_during(*names):
    for name in names:
        start(WORK[name])
    time.sleep(0.5)
    sys.exit(7)


def train_anew():
    popart.getLogger().warn("starting")
    assert new_trainer().train(X, LABELS)[0].training.samples == len(X)


def begin(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    return child


def finish(child):
    child.join(timeout=120)
    assert child.exitcode == 0


def fork(work):
    finish(begin(work))


def fork_around_a_run():
    trainer = new_trainer()
    fork(train_anew)
    trainer.train(X, LABELS, callback=lambda _: fork(lambda: trainer.evaluate(X, LABELS)))
    trainer.train(itertools.islice(batches(lambda _: fork(train_anew)), 2))
    fork(lambda: trainer.train(X, LABELS))
    if os.fork() == 0:
        sys.exit()
    assert os.wait()[1] == 0


def fork_beside_other_threads():
    popart.getLogger().setLevel("TRACE")
    for name in ["train", "compile", "streams"]:
        start(WORK[name])
    for _ in range(5):
        fork(train_anew)


def fork_during_first_use():
    """Tables and such are built on first use, and a child must not wait for one."""
    first = threading.Thread(target=train_anew)
    first.start()
    children = []
    while first.is_alive() and len(children) < 20:
        children.append(begin(train_anew))
        time.sleep(1e-4)
    for child in children:
        finish(child)


def fork_what_another_thread_uses():
    trainer, session, both_in = new_trainer(), linear(), threading.Barrier(3)

    def stay(*_):
        both_in.wait()
        threading.Event().wait()

    def refused():
        errors = []
        for use in [lambda: trainer.predict(X), lambda: run(session, x=X[0, :2])]:
            try:
                use()
            except abele.Error as error:
                errors.append(error)
        assert str(errors).count("when this process was forked") == 2

    start(lambda: trainer.train(X, LABELS, callback=stay))
    start(lambda: session.run(popart.PyStepIOCallback(stay, str, str, str)))
    both_in.wait()
    fork(refused)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
