"""The whole `cuewise benchmark` process for one learner, without references and with nothing cached."""

import sys

from timing import process, processor_seconds

TARGET = 300  # seconds


def main() -> None:
    for learner in sys.argv[1:] or ("rescorla-wagner", "exit", "bayesian-derived-attention"):
        before = processor_seconds()
        elapsed, memory = process("benchmark", "--learner", learner, "--no-references")
        used = processor_seconds() - before
        verdict = "met" if used <= TARGET else "MISSED"
        print(f"{learner}: {used:.0f} processor s, {elapsed:.0f} s in all, {memory:.2f} GB (under {TARGET}: {verdict})")


if __name__ == "__main__":
    main()
