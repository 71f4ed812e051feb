import shlex
from pathlib import Path

from flows.cli.summary import summary
from recsys_core.outcome import Outcome


def outcome(trees=0.6, decision="promoted", **dataset):
    plain = {"path": "d", "rows": {"train": 8000, "valid": 1000, "test": 1000}, "dropped": {}}
    plain |= {"sampled": False, "history_events": "all", "untrained_seconds": 3 * 86_400}
    din = {"run_id": "1", "valid_auc": 0.71, "test_auc": 0.7, "train_samples_per_s": 5e4}
    return Outcome(
        name="shop",
        dataset=plain | dataset,
        models={"din": din | {"warm_start": False, "predictions": None}},
        baselines={"popularity": {"test_auc": 0.55}, "trees": {"test_auc": trees}},
        best="din",
        drift=[],
        decision=decision,
        reason="It is better.",
        version=3,
    )


def test_it_warns_only_of_what_is_so():
    quiet = summary(outcome(), Path("shop.yaml"), [])
    assert "beats" not in quiet and "only rank" not in quiet
    assert "ends 3 days before the log" in quiet

    dropped = {"no user": 1234, "no time": 0}
    loud = summary(outcome(trees=0.75, sampled=True, dropped=dropped), Path("shop.yaml"), [])
    assert "The trees baseline beats din: test AUC 0.7500 against 0.7000." in loud
    assert "scores only rank" in loud
    assert "1,234 (no user)" in loud and "no time" not in loud


def test_the_next_command_can_be_pasted_and_leaves_out_what_was_for_one_run():
    def following(decision, recipe=Path("my shop.yaml")):
        overrides = ["models=[din, dien]", "gate.ignore_champion=true"]
        text = summary(outcome(decision=decision), recipe, overrides)
        return shlex.split(text.partition("Next:")[2].splitlines()[0], comments=True)

    job = ["my shop.yaml", "--set", "models=[din, dien]"]
    assert following("promoted") == ["recsys", "up", *job]
    assert following("unchanged") == ["recsys", "run", *job, "--force"]
    assert following("rejected") == ["recsys", "status", "shop"]
    assert following("promoted", None) == ["recsys", "up"]
