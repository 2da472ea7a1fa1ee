"""What each finding means and what to do about it, for tools that show a rule beside a result."""

from typing import NamedTuple


class Rule(NamedTuple):
    description: str
    help: str


_CONDITION = "If the message gives a sufficient condition, test it on the host, or state it with --assume."
_BARRIER = "Put a barrier, such as block_sync_lds(), between the two accesses that the message names."
_INTENDED = "Nothing need change if that is intended."
_TABLE = {
    "injective": (
        "No two indices share an offset, so one store cannot overwrite another.",
        "Compare each stride with the extent of the dimensions inside it. If the layout is only read, and is "
        "taken for LDS by its name, use --allow-overlap.",
    ),
    "bijective": (
        "Each element is reached exactly once.",
        "In an encoding, each factor must be named by exactly one P or Y. A descriptor must have no gap.",
    ),
    "padding_valid": (
        "Each index that no pad masks stays inside every dimension on its way to memory.",
        "Check the lengths of the transform in the message. An xor's width must be a power of two.",
    ),
    "vector_safe": (
        "The elements that CK moves as one vector lie side by side, and are masked alike.",
        f"Promise a narrower vector, or keep the vector's dimension whole. {_CONDITION}",
    ),
    "wanted_vector": (
        "The layout allows vectors of the length that --vector requires.",
        "Make the last factor of the contiguous dimension a multiple of that length, and give it to a Y.",
    ),
    "vector_width": (
        "CK has an instruction for this vector, and it covers a thread's elements.",
        "Choose a power of two, of at most 16 bytes.",
    ),
    "aligned alignment": (
        "Each vector starts at a multiple of its length.",
        "Make the strides and pads multiples of the vector.",
    ),
    "coverage": (
        "The layout has exactly the lengths of the tile.",
        "Look for a division that drops a remainder on the way to its lengths; a note gives the line.",
    ),
    "wave_size": (
        "A distribution's lanes are those of one wave of the target.",
        "Derive the lanes from get_warp_size().",
    ),
    "whole_block block_size": (
        "The threads of a distribution or a launch fit the block.",
        "The waves of a distribution must be the block size divided by get_warp_size().",
    ),
    "not_empty": ("No dimension has length 0.", "Look for a division that gives 0 at these sizes."),
    "fits_index_type operands_nonnegative": (
        "Each index and offset fits its integer type, and no negative value is divided.",
        f"Bound the sizes, or compute in 64 bits. {_CONDITION}",
    ),
    "conflict_free": (
        "No two lanes of one phase ask one LDS bank for different words.",
        "`layoutalg suggest` finds a pad or a swizzle.",
    ),
    "packed_pairs": (
        "The two 4-bit values of a byte move together.",
        "Use an even vector at an even offset.",
    ),
    "static_assert compiles": (
        "The C++ compiles at this configuration.",
        "Change the sizes that the message shows, or leave the configuration out.",
    ),
    "evaluated lifted traced": (
        "The code could be read, so that it could be checked.",
        "Give the bindings that the message asks for, or a whole Problem. What cannot be read is not proved.",
    ),
    "division_sign": (
        "C++ and the model round a division alike.",
        "State with --assume that the dividend is not negative.",
    ),
    "time_limit": ("Every requirement was decided in time.", "Give a longer --timeout."),
    "in_bounds overhang": (
        "Each access is inside its buffer, or is masked.",
        f"Pad the view to whole tiles. {_CONDITION}",
    ),
    "nothing_dropped whole_words": (
        "The buffer's range check drops no element that is real.",
        f"Check the element space of the view, and the vector at its end. {_CONDITION}",
    ),
    "lds_race_free race_free": (
        "No two threads touch one place, one of them writing, with nothing to order them.",
        _BARRIER,
    ),
    "lds_written_first": (
        "No thread uses LDS that nothing has written.",
        f"Write the whole tile first. {_BARRIER}",
    ),
    "lds_fits": ("The block's LDS is within what the target has.", "Use a smaller tile, or fewer buffers."),
    "barriers": (
        "All threads of a block reach a barrier, or none does.",
        "Move the barrier out of the branch.",
    ),
    "result": (
        "The kernel leaves what its reference does.",
        f"Repeat the shape with the command in the message. {_CONDITION}",
    ),
    "outputs_written nothing_else_written block_map": (
        "The blocks write each output, and nothing else.",
        f"Check the grid's size and the map from blocks to tiles. {_CONDITION}",
    ),
    "views_exist obligations_met": (
        "The grid and the views can be built, and the code's arithmetic is defined.",
        _CONDITION,
    ),
    "remainder": (
        "A division on the way to a layout drops a remainder.",
        f"It may leave part of the tile out. {_INTENDED}",
    ),
    "cause": ("The transform that a counterexample comes from.", "Correct its arguments."),
    "reading": ("The reader took something for granted.", f"Give a binding for it. {_INTENDED}"),
    "spare_barrier": ("The kernel is right without this barrier.", f"Removing it may be faster. {_INTENDED}"),
    "expectation": (
        "A check that layoutalg.toml expects to fail does so.",
        "If the fault is mended, remove `expect` from the check.",
    ),
}
_RULES = {name: Rule(*texts) for names, texts in _TABLE.items() for name in names.split()}


def rule_of(name: str) -> Rule:
    general = (
        f"layoutalg's finding on {name.replace('_', ' ')}.",
        "The message says what was found, and where.",
    )
    return _RULES.get(name) or Rule(*general)
