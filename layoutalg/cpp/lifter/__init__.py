"""Layouts as the compiler builds them: from clang's unoptimised IR and its debug types."""
