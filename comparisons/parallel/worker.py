"""A second Python process, which makes one call at a time and can be ended at any moment.

It is not multiprocessing's, which would run the caller's script a second time. It reads pickled calls, and writes their
progress and results. When its input closes it ends at once, so it does not outlive a caller that is killed.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import Any

from cuewise.comparisons.progress import Status, watching
from cuewise.generative.errors import InputError


class Worker:
    """The process starts at once, and imports these modules while it waits for its first call."""

    def __init__(self, *modules: str) -> None:
        command = [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()", *modules]
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call[T](self, job: Callable[[], T], watcher: Callable[[Status], None] = lambda status: None) -> T:
        """What `job` returns or raises there. It is a ChildProcessError if the process stops first."""
        request = pickle.dumps(pickle.dumps(job))  # twice, so that a job which cannot be opened is still read in full
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            while isinstance(reply := pickle.load(self._process.stdout), Status):
                watcher(reply)
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            self.end()
            raise ChildProcessError("the process that did the work has stopped") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def end(self) -> None:
        """Stop it, whatever it is doing. Any thread may call this."""
        with suppress(OSError), self._process:  # which closes its pipes, and waits for it
            self._process.kill()


def serve() -> None:
    """What the process runs."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, which then ends this process
    gc.set_threshold(100_000)  # as the command line does
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):  # the caller has gone
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    def send(reply: object) -> None:
        replies.write(pickle.dumps(reply))
        replies.flush()

    Thread(target=listen, daemon=True).start()
    for module in sys.argv[1:]:
        import_module(module)
    with suppress(BrokenPipeError), watching(send):
        while request := requests.get():
            try:
                send(pickle.loads(request)())
            except (InputError, BrokenPipeError) as error:
                send(error)
            except Exception as error:  # which might not pickle
                fault = RuntimeError(repr(error))
                fault.add_note(traceback.format_exc())
                send(fault)
    os._exit(0)  # an ordinary exit would abort, since `listen` holds the input
