"""Making Ctrl-C end a command promptly, whatever it is doing.

Python raises KeyboardInterrupt only between its own steps, and one compilation or one call of compiled code can take
minutes. So a thread hears of the signal too, and ends the process if the command has not stopped by itself. That is
safe, since results and finished tasks are written so as to survive a kill.
"""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from threading import Lock, Thread
from typing import NoReturn

STATUS = 130
MESSAGE = "interrupted; earlier results are as they were"
GRACE = 1.0  # seconds in which the command may tidy up

_leaving = Lock()


def watch() -> None:
    """From now on, the process ends soon after Ctrl-C. Call this on the main thread, of a process that is ours."""
    hear, tell = socket.socketpair()
    tell.setblocking(False)
    signal.set_wakeup_fd(tell.detach())

    def listen() -> None:
        while hear.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(GRACE)
        leave()

    Thread(target=listen, daemon=True).start()


def leave() -> NoReturn:
    """End the process now. An ordinary exit would wait for compiled code, and abort at a second Ctrl-C."""
    try:
        _leaving.acquire()
        with suppress(OSError):
            print(MESSAGE, file=sys.stderr, flush=True)
            sys.stdout.flush()
    finally:
        os._exit(STATUS)
