"""Fitting one network to a dataset."""

from recsys_core.training.train import train

__all__ = ["train"]
