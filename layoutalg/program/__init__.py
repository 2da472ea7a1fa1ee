"""Views, windows, tiles and kernels, traced to a program that the interpreter and the verifier both read."""
