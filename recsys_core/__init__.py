"""All of the pipeline's logic, free of Prefect and MLflow."""

import os

# OpenMP reads this as torch is imported. By default its idle threads spin for milliseconds, which
# makes training many times slower whenever another process wants a core.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
