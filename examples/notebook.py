"""From a log to a ranking and its explanation, with no server. The log here is simulated."""

from pathlib import Path
from tempfile import TemporaryDirectory

from recsys_core.api import Experiment, load_recipe
from recsys_core.data.simulator import simulate

with TemporaryDirectory() as folder:
    recipe = load_recipe(simulate(Path(folder), 10_000).recipe, ["training.epochs=3"])
    experiment = Experiment.ingest(recipe, folder)
    model = experiment.train("din")
    print(f"Test AUC: {experiment.evaluate(model).auc:.3f}")

    rows = experiment.rows("test", limit=5)  # item, time, hist_item, hist_time and hist_clicked
    print(model.predict(rows))

    best = model.rank(rows.iloc[0], candidates=range(96), top_k=3)
    print(best)

    why = model.explain(rows[:1].assign(item=best["item"].iloc[0]))
    print(why.nlargest(3, "weight"))
