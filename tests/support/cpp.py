from pathlib import Path

from layoutalg import cpp

INCLUDE = Path(__file__).parents[1] / "cpp" / "include"
CASES = Path(__file__).parents[1] / "cpp" / "cases"
EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
TILE_POLICY = EXAMPLES / "tile_policy.hpp"
PROBLEM = {
    "Problem::DataType": "half_t",
    "Problem::Shape::kM": 128,
    "Problem::Shape::kK": 32,
    "Problem::kBlockSize": 256,
}


def probe(expression):
    """C++ for a descriptor whose base offset is `expression`."""
    return f"make_naive_tensor_descriptor_with_offset(make_tuple(1), make_tuple(1), {expression})"


def value_of(expression, before="", **options):
    return cpp.read(f"{before}\nauto result = {probe(expression)};", **options)["result"].base_offset


def only(text, **options):
    (layout,) = cpp.read(text, **options).values()
    return layout
