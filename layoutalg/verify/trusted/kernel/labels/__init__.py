"""Proving a tiled kernel for all sizes, by following one block with concrete threads.

Each register and LDS cell holds a label: which element of the specification it is, or which partial sum.
"""
