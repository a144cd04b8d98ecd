"""The process that draws the explorer's references. It reads pickled settings, and writes progress and results."""

import pickle
import signal
import sys
import traceback
from contextlib import suppress

from cuewise.cache import use_compilation_cache
from cuewise.comparisons.progress import watching
from cuewise.explorer.answers import compute
from cuewise.generative.errors import InputError


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    if "cached" in sys.argv:
        use_compilation_cache()
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr

    def send(reply: object) -> None:
        replies.write(pickle.dumps(reply))
        replies.flush()

    with suppress(EOFError, BrokenPipeError), watching(send):  # either means that the server has gone
        while settings := pickle.load(sys.stdin.buffer):
            try:
                send(compute(settings))
            except (InputError, BrokenPipeError) as error:
                send(error)
            except Exception as error:
                traceback.print_exc()
                send(RuntimeError(repr(error)))


if __name__ == "__main__":
    main()
