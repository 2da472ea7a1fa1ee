"""Random chains of instructions that rearrange bytes give the same bytes folded as one by one."""

from random import Random

import pytest

from layoutalg.emulator import shuffles
from layoutalg.llvm import operations, values
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Number
from tests.support.llvm_evaluation import held, numbers_of

PARAMETERS = {"%a": (8, 16), "%b": (4, 32), "%c": (3, 8), "%d": (None, 32), "%e": (None, 64)}


def spelled(count, bits):
    return f"<{count} x i{bits}>" if count else f"i{bits}"


def next_instruction(random, known):
    """`known` has the count, the width and the elements of each value."""
    name = random.choice([name for name in known if random.random() < 0.6] or list(known))
    count, bits, items = known[name]
    first, kind = f"{spelled(count, bits)} {name}", random.choice(["cast", "extract", "insert", "shuffle"])
    scalars = [other for other in known if known[other][:2] == (None, bits)]
    if count and kind == "extract":
        at = random.randrange(count)
        return f"extractelement {first}, i64 {at}", (None, bits, [items[at]])
    if count and kind == "insert" and scalars:
        at, other = random.randrange(count), random.choice(scalars)
        result = [*items[:at], *known[other][2], *items[at + 1 :]]
        return f"insertelement {first}, i{bits} {other}, i64 {at}", (count, bits, result)
    if count and kind == "shuffle":
        other = random.choice([other for other in known if known[other][:2] == (count, bits)])
        picks, pool = random.choices(range(2 * count), k=random.randint(1, 8)), items + known[other][2]
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {at}' for at in picks)}>"
        line = f"shufflevector {first}, {spelled(count, bits)} {other}, {mask}"
        return line, (len(picks), bits, [pool[at] for at in picks])
    total, whole = bits * len(items), sum(item << bits * at for at, item in enumerate(items))
    shapes = [(total // each, each) for each in (8, 16, 32, 64) if total % each == 0]
    count, bits = random.choice([*shapes, (None, total)])
    result = [whole >> bits * at & 2**bits - 1 for at in range(count or 1)]
    return f"bitcast {first} to {spelled(count, bits)}", (count, bits, result)


@pytest.mark.parametrize("seed", range(40))
def test_folded_chain(seed):
    random, lines = Random(seed), []
    known = {
        name: (count, bits, [random.getrandbits(bits) for _ in range(count or 1)])
        for name, (count, bits) in PARAMETERS.items()
    }
    for number in range(60):
        line, known[f"%v{number}"] = next_instruction(random, known)
        lines.append(f"%v{number} = {line}")
    used = random.sample(list(known), 15)
    lines.append(f"call void @use({', '.join(f'{spelled(*known[name][:2])} {name}' for name in used)})")
    parameters = ", ".join(f"{spelled(*shape)} {name}" for name, shape in PARAMETERS.items())
    text = "\n  ".join([f"define void @f({parameters}) {{\nentry:", *lines, "ret void\n}"])
    function = Module(text).function("@f")
    (folded,) = shuffles.fold([function.blocks["%entry"]])
    assert len(folded) < len(lines)
    for block in (function.blocks["%entry"], folded):
        # Some parameters are shared, and the others are held by each of two threads.
        slots = {
            each.name: held(known[each.name][2] * random.choice((1, 2)), each.type)
            for each in function.parameters
        }
        for each in block[:-2]:
            run = shuffles.mover(each) if each.opcode == shuffles.MOVE else operations.operation(each)
            given = [values.filled(*o) if isinstance(o, Number) else slots[o.name] for o in each.operands]
            slots[each.result], items = run(*given), known[each.result][2]
            assert numbers_of(slots[each.result], each.type) in (items, items * 2), each.result
        assert slots.keys() >= set(used)
