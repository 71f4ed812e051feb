"""Scoring a file of any length in bounded memory."""
