"""Hands the process over to the farsum command that was installed with the package."""

import os
import signal
import sys

from ._library import BUNDLE


def main() -> None:
    command = BUNDLE / "bin" / "farsum"
    if not command.exists():
        sys.exit(f"farsum: {command} is missing; only pip installs the command with the package")
    # Python ignores these, and the command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    search_path = os.pathsep.join(filter(None, [str(BUNDLE / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
    os.execve(command, ["farsum", *sys.argv[1:]], {**os.environ, "LD_LIBRARY_PATH": search_path})


if __name__ == "__main__":
    main()
