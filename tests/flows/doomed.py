"""`recsys`, killed by SIGKILL just before a chosen call.

Usage: python -m tests.flows.doomed MODULE[:CLASS] FUNCTION NTH_CALL ARGUMENTS...
"""

import itertools
import os
import pkgutil
import signal
import sys

from flows.cli import main

owner, name, nth = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3])
real, calls = getattr(owner, name), itertools.count(1)


def doomed(*arguments, **options):
    if next(calls) == nth:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments, **options)


setattr(owner, name, doomed)
del sys.argv[1:4]
main()
