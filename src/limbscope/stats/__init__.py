"""Cycles, agreement and reliability."""
