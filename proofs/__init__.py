"""Machine-checked lemmas behind the prover, and theorems about the built-in kernels."""
