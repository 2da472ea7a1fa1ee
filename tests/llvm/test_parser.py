"""The parser reads what it is given exactly, or says clearly that it cannot."""

import ctypes
import functools
import random
import re
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from layoutalg.cpp.compiler import driver
from layoutalg.cpp.compiler.options import make_build
from layoutalg.llvm import syntax
from layoutalg.llvm.flow import Flow, successors
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import IrError

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "row_sums.cpp"
SCALARS = {
    **{
        f"i{8 * ctypes.sizeof(t)}": t for t in (ctypes.c_int8, ctypes.c_int16, ctypes.c_int32, ctypes.c_int64)
    },
    **{"float": ctypes.c_float, "double": ctypes.c_double, "ptr": ctypes.c_uint64},
}


def struct_of(members, is_packed):
    text = "{ " + ", ".join(text for text, _ in members) + " }"
    layout = {"_fields_": [(f"f{n}", twin) for n, (_, twin) in enumerate(members)]}
    return f"<{text}>" if is_packed else text, type(
        "S", (ctypes.Structure,), layout | ({"_pack_": 1} if is_packed else {})
    )


TYPES = st.recursive(
    st.sampled_from(list(SCALARS.items())),
    lambda inner: (
        st.builds(lambda n, item: (f"[{n} x {item[0]}]", item[1] * n), st.integers(1, 5), inner)
        | st.builds(struct_of, st.lists(inner, min_size=1, max_size=4), st.booleans())
    ),
)


def variable(text):
    return Module(f"@v = global {text}").variable("@v")


def body(*lines, head="define void @f(i32 %a, ptr %p)"):
    return Module(
        "\n".join([f"{head} {{", *(line if line.endswith(":") else f"  {line}" for line in lines), "}"])
    ).function("@f")


@given(TYPES)
def test_types_are_laid_out_as_c_does(pair):
    text, twin = pair
    type = variable(f"{text} zeroinitializer").type
    assert (type.size, type.alignment) == (ctypes.sizeof(twin), ctypes.alignment(twin))
    assert type.offsets == tuple(getattr(twin, name).offset for name, _ in getattr(twin, "_fields_", ()))


@given(st.integers(1, 200), st.integers())
def test_integers(bits, number):
    assert variable(f"i{bits} {number}").initial.bits == number % 2**bits


@given(st.floats(width=32, allow_nan=False))
def test_floats_in_each_spelling(number):
    bits = struct.unpack("<I", struct.pack("<f", number))[0]
    for text in (f"0x{struct.pack('>d', number).hex().upper()}", f"f0x{bits:08X}", f"{number:.17e}"):
        assert variable(f"float {text}").initial.bits == bits


@given(st.binary(max_size=40))
def test_strings(data):
    spelled = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data
    )
    assert variable(f'[{len(data)} x i8] c"{spelled}", align 1').initial.data == data


@given(
    st.sampled_from(["add", "mul", "shl", "icmp ult", "select"]),
    st.sets(st.sampled_from(["nuw", "nsw"])),
    st.sampled_from(["%x", "%7", '%"a b, (c)"', "%x.y-z"]),
    st.sampled_from(["", ", !dbg !4", ", !range !2, !dbg !4 ; a comment, with %names"]),
)
def test_instructions(operation, flags, name, tail):
    opcode, *predicate = operation.split()
    operands = "i1 true, i32 %a, i32 -1" if opcode == "select" else "i32 %a, -1"
    (read, _), *_ = body(
        f"{name} = {' '.join([opcode, *flags, *predicate])} {operands}{tail}", "ret void"
    ).blocks.values()
    assert (read.result, read.opcode, read.flags, read.detail) == (name, opcode, flags, "".join(predicate))
    assert [operand[1] for operand in read.operands[-2:]] == ["%a", 2**32 - 1]
    assert (str(read.type), read.location) == ("i1" if predicate else "i32", "!4" if tail else None)


@given(st.data())
def test_only_a_loop_goes_backwards(data):
    count = data.draw(st.integers(1, 9))
    targets = st.integers(1, count).map(lambda n: f"label %b{n}")
    ends = (
        st.just("ret void")
        | st.builds("br {}".format, targets)
        | st.builds("br i1 true, {}, {}".format, targets, targets)
    )
    function = body(*(line for n in range(count + 1) for line in (f"b{n}:", data.draw(ends))))
    flow = Flow(function)
    assert flow.order[0] == "%b0" and len(set(flow.order)) == len(flow.order)
    for label in flow.order:
        assert all(loop.first <= flow.place[label] <= loop.last for loop in flow.loops[label])
        for to in successors(function.blocks[label]):
            assert flow.place[to] > flow.place[label] or flow.place[to] in [
                loop.first for loop in flow.loops[label]
            ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%b = add strange i32 %a, 1", "expected a type, but found 'strange'"),
        ("%b = add i32 %c, 1", "%c is not defined as i32"),
        ("%b = add i64 %a, 1", "%a is not defined as i64"),
        ("%b = fadd i32 %a, 1", "fadd cannot take i32, i32"),
        ("%a = add i32 1, 1", "defined twice"),
        ("%b = load i32, ptr %p, sideways 4", "found 'sideways'"),
        ("call void @g(i32 novel %a)", "found 'novel'"),
        ("br label %nowhere", "there is no block %nowhere"),
        ("%b = alloca " + "[1 x " * 500 + "i8" + "]" * 500, "nested past the limit"),
        ("%b = alloca %struct.absent", "%struct.absent is not defined"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_refused_is_named(line, message):
    with pytest.raises(IrError, match=rf"cannot read line [12] of .*{re.escape(message)}"):
        body(line, "ret void")


def test_a_type_that_holds_itself():
    with pytest.raises(IrError, match="nested past the limit"):
        Module("%t = type { %t }\n@v = global %t zeroinitializer").variable("@v")


@functools.cache
def compiled_texts():
    build = make_build(EXAMPLE, {}, [], "gfx942", "ziglang")
    texts = driver.compile_sides(build, [driver.HOST, driver.DEVICE, driver.UNOPTIMISED_DEVICE])
    # Most of the host's metadata lists the standard library's names.
    return [
        re.sub(r"^!\d+ = !DI(ImportedEntity|Subprogram|SubroutineType).*\n", "", text, flags=re.MULTILINE)
        for text in texts
    ]


def read_everything(text):
    module = Module(text)
    for name in re.findall(r"^(@.*?) = ", text, re.MULTILINE):
        module.variable(name)
    count = 0
    for function in map(module.function, module.function_names):
        Flow(function)
        for instruction in (each for block in function.blocks.values() for each in block):
            count += len(module.debug.lines(instruction.location)) + 1
            assert all(isinstance(operand, syntax.Operand) for operand in instruction.operands)
    return count


def damaged(text, rng):
    lines = text.split("\n")
    code = [n for n, line in enumerate(lines) if line[:1] != "!" or rng.random() < 0.1]
    for _ in range(rng.randint(1, 3)):
        at, other = rng.choice(code), re.findall(r"\w+|\S", lines[rng.choice(code)]) or [""]
        words = re.findall(r"\w+|\W", lines[at]) or [""]
        place = rng.randrange(len(words))
        odd = rng.choice([*'"\\(){}[]<>%@!#,=\0\r\N{SUPERSCRIPT TWO}', "9" * 5000, "-1", "0", "\n}", "void"])
        words[place : place + rng.choice([0, 1, 1, 1, 3, 999])] = rng.choice([[], [rng.choice(other)], [odd]])
        lines[at] = "".join(words)
    text = "\n".join(lines)
    return text[: rng.randrange(len(text))] if rng.random() < 0.03 else text


@pytest.mark.parametrize("rounds", [300, pytest.param(20_000, marks=pytest.mark.campaign)])
def test_damaged_text_is_read_or_refused_in_two_lines(rounds):
    assert all(read_everything(text) > 40 for text in compiled_texts())
    refused = 0
    for seed in range(rounds):
        rng = random.Random(seed)
        try:
            read_everything(damaged(rng.choice(compiled_texts()), rng))
        except IrError as error:
            lines = str(error).split("\n")
            assert len(lines) <= 2 and all(line.isprintable() and len(line) < 700 for line in lines), seed
            refused += 1
    assert refused > rounds / 3
