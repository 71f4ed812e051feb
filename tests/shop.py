"""A simulated shop whose log grows night by night."""

from unittest import mock

import pyarrow.parquet as pq
import yaml

from recsys_core.data.simulator import simulate

NIGHTS = 60
QUICK = {"models": ["din"], "training": {"epochs": 3, "batch_size": 256, "warm_start": False}}


class Shop:
    def __init__(self, folder, events=12_000, night=40):
        self.recipe = simulate(folder, events).recipe
        settings = yaml.safe_load(self.recipe.read_text()) | QUICK | {"name": "shop"}
        self.recipe.write_text(yaml.safe_dump(settings))
        [self.file] = (folder / "log").iterdir()
        self.events = pq.read_table(self.file).to_pandas().sort_values("time", kind="stable")
        self.publish(night)

    def publish(self, night, change=lambda log: log):
        """Write the log as it stands on a night from 1 to NIGHTS."""
        change(self.events.head(len(self.events) * night // NIGHTS)).to_parquet(
            self.file, index=False
        )

    def retrain(self, *overrides, force=False):
        """In this process, which needs the `prefect` fixture, and without the report."""
        from flows.retrain import retrain

        with mock.patch("flows.retrain.report", lambda job, trained, outcome: outcome):
            return retrain(str(self.recipe), list(overrides), force)
