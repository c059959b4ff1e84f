"""Runs the gpuline program that came with this package."""

import os
import signal
import sys

from ._native import library_folder


def main() -> None:
    program = library_folder().parent / "bin" / "gpuline"
    # Python ignores these, and a recorded program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if sys.argv[1:2] == ["cluster"]:
        os.environ.setdefault("GPULINE_PYTHON", sys.executable)
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
