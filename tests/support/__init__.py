"""Oracles and planted data, for the tests and for the analyses."""
