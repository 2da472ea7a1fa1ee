"""Transforms, the graph that joins them, and the layouts that are such graphs."""
