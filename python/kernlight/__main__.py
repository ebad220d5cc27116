"""`python -m kernlight`. The command itself is a native program."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "kernlight")
    # Python ignores these two, and the profiled command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
