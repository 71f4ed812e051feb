"""Retrains on a disk with more and more room. Runs in a mount namespace of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

from recsys_core.folders import home
from tasks.outages import briefly, is_outage
from tasks.tracking.registry import Registry
from tests.commands import recsys
from tests.flows import checks
from tests.shop import Shop


def leave_room(size):
    ballast.unlink(missing_ok=True)
    ballast.write_bytes(bytes(max(0, shutil.disk_usage(home()).free - size)))


subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", home()], check=True)
shop, ballast = Shop(Path(sys.argv[1])), home() / "ballast"
shop.retrain()
shop.publish(50)

leave_room(0)
message = recsys("run", shop.recipe, status=1).stderr
assert "Traceback" not in message and ("No space left" in message or "full" in message), message

failures = 0
for room in range(0, 20_000_000, 300_000):
    leave_room(room)
    try:
        outcome = shop.retrain()
        break
    except Exception as error:
        assert is_outage(error), error
        print(f"With room for {room:,} bytes: {briefly(error)}")
        failures += 1
    ballast.unlink()
    checks.assert_the_champion_scores()
    checks.assert_every_dataset_is_whole()

ballast.unlink()
assert failures >= 3
assert (outcome.version, len(Registry("shop").versions())) == (2, 2)
checks.assert_the_champion_scores()
checks.assert_nothing_is_left_over()
