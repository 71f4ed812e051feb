"""The recipe's sections that guard unattended retraining."""

from recsys_core.recipe.section import Section


class Gate(Section):
    """When a log is too broken to train on, and when a challenger takes over."""
