"""Lets Ctrl-C, or any signal handler that raises, end a long sum."""

import ctypes
import threading
from collections.abc import Iterator

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int)  # a farsum_progress that looks at none of its arguments


def _verdicts(caught: list[BaseException]) -> Iterator[int]:
    """Python runs a pending handler before any code, so only a generator is already in its `try` by then."""
    while True:
        try:
            while True:
                yield len(caught)
        except GeneratorExit:
            return
        except BaseException as error:
            # Without this frame: `traceback.clear_frames`, which unittest calls, would close the generator.
            caught.append(error.with_traceback(error.__traceback__ and error.__traceback__.tb_next))


class Interrupts:
    def __init__(self) -> None:
        self._caught: list[BaseException] = []
        verdicts = _verdicts(self._caught)
        next(verdicts)
        self._callback = _CALLBACK(verdicts.__next__)
        self.raise_caught()

    def callback(self) -> object:
        """For `farsum_set_progress`. Handlers run only in the main thread."""
        return self._callback if threading.current_thread() is threading.main_thread() else None

    def raise_caught(self) -> None:
        if self._caught:
            error = self._caught[0]
            self._caught.clear()
            raise error
