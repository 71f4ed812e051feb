"""Work on a Ray cluster. Imported only for a recipe that names one.

Ray reads its settings on import, so this package sets its defaults first.
"""

import os
from importlib.util import find_spec

from recsys_core.errors import BadInput

_DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head node with statistics off would still report that they are.
    "RAY_USAGE_STATS_REPORT_URL": "",
    # Ray would look for its own address by pointing a socket at a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}

for _name, _value in _DEFAULTS.items():
    os.environ.setdefault(_name, _value)


def require_ray() -> None:
    if not (find_spec("ray") and find_spec("prefect_ray")):
        raise BadInput("A cluster needs Ray. In the checkout, run: pip install '.[ray]'")
