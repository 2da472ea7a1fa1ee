"""The hand-written reader: it evaluates a subset of C++ with no compiler, and refuses the rest."""
