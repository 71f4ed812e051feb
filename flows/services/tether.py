"""Runs a command only for as long as the process that started it lives.

That process holds the other end of standard input, which closes however it ends, even by SIGKILL.
The tether leads a process group, so whatever the command has started goes with it.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 20


def stop_on_hangup(command: subprocess.Popen[bytes]) -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        command.wait(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)
    command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, close_fds=False)
    threading.Thread(target=stop_on_hangup, args=[command], daemon=True).start()
    command.wait()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
