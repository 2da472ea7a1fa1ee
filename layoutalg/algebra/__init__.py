"""Compose, invert, simplify and compare layouts; CuTe's notation and operations."""
