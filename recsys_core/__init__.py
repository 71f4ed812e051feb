"""All of the pipeline's logic, free of Prefect and MLflow."""

import os

# OpenMP reads this as torch is imported. By default its idle threads spin for milliseconds, which
# makes training many times slower whenever another process wants a core.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")
# oneDNN keeps a kernel of up to a megabyte for each shape of product, by default 1,024 of them.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
