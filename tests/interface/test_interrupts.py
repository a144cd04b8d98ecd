"""Ctrl-C stops the work. The times are generous: without the means that are tested, each would take minutes."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import cuewise
from cuewise.comparisons.progress import watching

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="the tests send POSIX signals")]

STUCK = """
import hashlib, signal, sys, cuewise, cuewise.cli
def stuck(*_, **__):
    print("working", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # like compiled code, it never returns to Python
cuewise.simulate = stuck
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.argv[1:] = ["simulate", "value"]
sys.exit(cuewise.cli.main())
"""


def test_a_command_ends_even_inside_compiled_code(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    every_core = {name: value for name, value in os.environ.items() if name != "PJRT_NPROC"}  # so it has a worker too
    with subprocess.Popen([sys.executable, "-c", STUCK], cwd=tmp_path, env=every_core, **pipes) as command:
        try:
            assert command.stdout.readline() == "working\n"
            with pytest.raises(subprocess.TimeoutExpired):
                command.wait(0.3)
            command.send_signal(signal.SIGINT)
            command.send_signal(signal.SIGINT)
            assert command.wait(30) == 130
            assert command.stderr.read() == "interrupted; earlier results are as they were\n"
        finally:
            command.kill()


def test_in_python_the_samplers_threads_stop_too():
    before = set(threading.enumerate())
    sampling = []

    def interrupt(status):
        if status.label == "reference":
            sampling.extend(each for each in set(threading.enumerate()) - before if "ThreadPool" in each.name)
            raise KeyboardInterrupt

    with watching(interrupt), pytest.raises(KeyboardInterrupt) as raised:
        cuewise.compare(Path(__file__).parents[1] / "inputs" / "ring-64.toml", at=[1, 120, 125], draws=10_000)
    for thread in sampling:
        thread.join(60)
    assert raised and sampling and not any(each.is_alive() for each in sampling)
