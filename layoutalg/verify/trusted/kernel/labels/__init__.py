"""Proving a tiled kernel for all sizes, by following one block with concrete threads.

Each register and LDS cell holds a label: which term of the specification it is, and at which indices.

- `goal` puts the specification on axes, and `tiles` the accesses.
- `terms`, `sums` and `welford` are the algebra of one label, over the `supports` of its partial sums.
  `shifts` checks a softmax's maximum.
- `algebra` applies it to whole tiles, and `values` to the program's, with `choices`, `counts` and `columns`.
- `block` runs the statements, with `shared` for LDS and `invariants` for loops.
- What all these rely on is noted as `needs`, and `claims` states it in integers, over each axis's `reach`.
  That is known from the `outputs`.
"""
