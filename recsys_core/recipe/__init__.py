"""The recipe: the one file that describes a retraining job. Every default lives here."""

from recsys_core.recipe.loading import load_recipe
from recsys_core.recipe.recipe import Recipe

__all__ = ["Recipe", "load_recipe"]
