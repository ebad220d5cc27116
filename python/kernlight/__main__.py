"""`python -m kernlight`. The command itself is a native program."""

import importlib.util
import os
import signal
import sys

PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "kernlight")


def main() -> None:
    # Python ignores these two, and the profiled command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # Only reading commands use these, and a recorded command's environment stays as it is.
    if sys.argv[1:2] not in (["run"], ["proton"]):
        os.environ["KERNLIGHT_PYTHON"] = sys.executable
        if (triton := importlib.util.find_spec("triton")) and triton.origin:
            os.environ["KERNLIGHT_TRITON_FOLDER"] = os.path.dirname(triton.origin)  # for its nvdisasm
    os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])


if __name__ == "__main__":
    main()
