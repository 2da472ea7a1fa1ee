"""What a target does in a way of its own, which neither the emulator nor the kernel lifter models.

Both ask here before they take an instruction to mean what it means on other targets.

>>> from layoutalg.targets.gpus import get_target
>>> print(unmodelled(get_target("gfx1250"), "buffer_load_b32"))
buffer_load_b32 on gfx1250, whose buffer resources have a format of their own
"""

import re

from layoutalg.targets.gpus import Target

_CDNA5 = {
    r".*buffer[._].*": "whose buffer resources have a format of their own",
    r"s?wmma.*": "whose matrix instructions take other operands than gfx1201's",
    r".*load[._]tr.*": "whose transposing loads are not modelled",
    r".*(async|tensor|cluster|(load|to)[._]lds).*": "whose copies to LDS and their counters are not modelled",
    r"s[._]waitcnt": "which has no such instruction",
}
_RAW_RANGE_CHECK = 3


def unmodelled(target: Target, instruction: str) -> str | None:
    """Of a mnemonic, or an intrinsic's name after llvm.amdgcn: words that name it and say why, if it is."""
    gaps = _CDNA5 if target.family == "cdna5" else {}
    why = next((why for pattern, why in gaps.items() if re.fullmatch(pattern, instruction)), None)
    return why and f"{instruction} on {target.processor}, {why}"


def unmodelled_resource(target: Target, flags: int) -> str | None:
    """Of a buffer resource's last word. RDNA has four range checks, and only one counts bytes."""
    if target.family.startswith("rdna") and (mode := flags >> 28 & 3) != _RAW_RANGE_CHECK:
        return (
            f"a buffer resource with the flags {flags:#x}, which on {target.processor} select range check "
            f"{mode} and not the usual {_RAW_RANGE_CHECK}"
        )
    return None


def unmodelled_barrier(target: Target, number: int) -> str | None:
    """Of the operand of a barrier's signal or wait. -1 is the block's; gfx1250 has named ones too."""
    if target.family == "cdna5" and number % 2**16 != 2**16 - 1:
        return f"a barrier of {target.processor} other than the block's own"
    return None
