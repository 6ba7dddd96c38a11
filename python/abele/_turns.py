"""Lets one thread at a time use an object that works without the GIL."""

import os
import threading
import weakref

from abele._core import Error


class Turns:
    """A re-entrant lock. A forked child gets an error where it would wait for good."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._lock = threading.RLock()
        self._abandoned = False
        _all.add(self)

    def acquire(self) -> None:
        if self._abandoned:
            raise Error(
                f"another thread was using {self._owner} when this process was forked; make a new "
                "one here, or fork between calls"
            )
        self._lock.acquire()

    def release(self) -> None:
        self._lock.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()


_all: weakref.WeakSet[Turns] = weakref.WeakSet()


def _find_abandoned() -> None:
    for turns in _all:
        if turns._lock.acquire(blocking=False):
            turns._lock.release()
        else:
            turns._abandoned = True


os.register_at_fork(after_in_child=_find_abandoned)
