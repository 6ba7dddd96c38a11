import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models import doubling, linear, run, slow_training, weight

import popart


@pytest.mark.parametrize("shared_io", [False, True])
def test_threads_take_turns_on_a_session(shared_io):
    session, x = linear(batches=50), np.ones((50, 2), np.float32)
    stepio = popart.PyStepIO({"x": x}, session.initAnchorArrays())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: session.run(stepio) if shared_io else run(session, x=x), range(40)))
    assert weight(session).tolist() == [1 - 2000, 2 - 2000]


def test_sessions_take_turns_on_a_step_io():
    x, y = np.arange(600, dtype=np.float32), np.zeros(600, np.float32)
    stepio = popart.PyStepIO({"x": x}, {"Add:0": y})
    sessions = [doubling(batches=100), doubling(batches=100)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda session: session.run(stepio), sessions * 50))
    assert (y == 2 * x).all()


def test_another_thread_can_send_ctrl_c_to_a_run():
    """The run would take days, and the timer cannot fire unless the GIL is free."""
    session, stepio = slow_training(batches=10**8)
    for _ in range(2):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            session.run(stepio)
