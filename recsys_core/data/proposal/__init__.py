"""Proposes a recipe for an unfamiliar log."""

from recsys_core.data.proposal.proposing import propose

__all__ = ["propose"]
