"""Random kernels whose threads go their own ways, against the same program in Python, thread by thread."""

import functools
import math
import random
import textwrap

import numpy as np
import pytest

from layoutalg.emulator import dispatch, waves
from tests.support.compiling import launch_of

LABELS, HELPERS, FUEL = 3, 2, 12
PRELUDE = """
struct Record { unsigned first; unsigned char tag; unsigned rest[3]; };
__device__ volatile unsigned polled = 3;
__device__ unsigned place()
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ __attribute__((noinline)) Record turned(Record r, unsigned by)
{
    if(by & 4) return r;
    r.rest[by % 3] += r.first, r.tag ^= by;
    return r;
}
__device__ __attribute__((noinline)) unsigned descend(unsigned* total, unsigned depth)
{
    if(depth == 0) return *total;
    *total += depth;
    return descend(total, depth - 1) * 3 ^ *total;
}
"""
PYTHON_PRELUDE = """
M = 2**32 - 1
class Goto(Exception): pass
def turned(r, by):
    r = list(r)
    if not by & 4:
        r[2 + by % 3], r[1] = (r[2 + by % 3] + r[0]) & M, (r[1] ^ by) & 255
    return r
def descend(a, at, depth):
    if depth == 0: return a[at]
    a[at] = (a[at] + depth) & M
    return (descend(a, at, depth - 1) * 3 & M) ^ a[at]
"""


def indented(text):
    return textwrap.indent(text, " ")


class Writer:
    """Each method gives the same thing twice: in C++ and in Python. `u` is uniform and `w` is the block's."""

    def __init__(self, seed):
        self.rng, self.name, self.loops = random.Random(seed), f"p{seed}", 0

    def value(self, depth=2):
        rng = self.rng
        if depth == 0 or rng.random() < 0.25:
            text = rng.choice((*"xyzxyzuw", "fuel", str(rng.randrange(40))))
            return text + "u" * text.isdigit(), text
        (a, pa), (b, pb), (c, pc) = (self.value(depth - 1) for _ in range(3))
        sign, count = rng.choice("+-*^&|"), rng.randrange(1, 6)
        return rng.choice(
            [(f"({a} {sign} {b})", f"(({pa} {sign} {pb}) & M)")] * 4
            + [
                (f"({a} >> {count})", f"({pa} >> {count})"),
                (f"a[{a} % 5]", f"a[{pa} % 5]"),
                (f"(r.rest[{a} % 3] ^ r.tag)", f"(r[2 + {pa} % 3] ^ r[1])"),
                (f"({a} & 2 ? {b} : {c})", f"({pb} if {pa} & 2 else {pc})"),
                (f"({b} ? {a} / {b} : 7u)", f"({pa} // {pb} if {pb} else 7)"),
            ]
        )

    def test(self):
        (a, pa), (b, pb), n = self.value(1), self.value(1), self.rng.randrange(2, 6)
        return self.rng.choice(
            [
                (f"{a} % {n} == 0", f"{pa} % {n} == 0"),
                (f"{a} & 1 && {b} % {n}", f"{pa} & 1 and {pb} % {n}"),
                (f"{a} % {n} == 1 || {b} & 8", f"{pa} % {n} == 1 or {pb} & 8"),
            ]
        )

    def statements(self, depth, exits, helpers):
        made = [self.statement(depth, exits, helpers) for _ in range(self.rng.randint(1, 3))]
        return tuple("\n".join(each) for each in zip(*made))

    def statement(self, depth, exits, helpers):
        rng, (a, pa), (b, pb), (test, ptest) = self.rng, self.value(), self.value(1), self.test()
        to, label = rng.choice("xyz"), rng.randrange(LABELS)
        kind = rng.choice(("plain", "plain", "exit", *("if", "for", "do", "switch") * (depth > 0)))
        if kind == "plain":
            helper = f"{self.name}_{rng.randrange(helpers or 1)}"
            return rng.choice(
                [(f"{to} += {a};", f"{to} = ({to} + {pa}) & M"), (f"{to} = {a};", f"{to} = {pa}")] * 2
                + [
                    (f"a[{b} % 5] = {a};", f"a[{pb} % 5] = {pa}"),
                    *[(f"{to} ^= polled;", f"{to} ^= 3")] * 2,
                    (f"r = turned(r, {b});", f"r = turned(r, {pb})"),
                    (f"{to} = descend(a + y % 5, {b} % 3);", f"{to} = descend(a, y % 5, {pb} % 3)"),
                    *[(f"{to} ^= {helper}({b}, u, w);", f"{to} ^= {helper}({pb}, u, w)")] * (helpers > 0),
                ]
            )
        if kind == "exit":
            leave, pleave = rng.choice(
                [(f"{word};", word) for word in exits] * 2
                + [(f"return {a};", f"return {pa}")]
                + [(f"if(fuel) {{ --fuel; goto L{label}; }}", f"if fuel: fuel -= 1; raise Goto({label})")] * 2
            )
            return f"if({test}) {{ {leave} }}", f"if {ptest}:\n {pleave}"
        # Python has no switch for `break` to leave.
        inner = {"if": exits, "switch": [each for each in exits if each != "break"]}
        (one, pone), (two, ptwo) = (
            self.statements(depth - 1, inner.get(kind, ("break", "continue")), helpers) for _ in range(2)
        )
        pone, ptwo = indented(pone), indented(ptwo)
        self.loops += 1
        i = f"i{self.loops}"
        if kind == "if":
            return f"if({test}) {{\n{one}\n}} else {{\n{two}\n}}", f"if {ptest}:\n{pone}\nelse:\n{ptwo}"
        if kind == "switch":
            return (
                f"switch({a} % 5) {{\ncase 0: case 3: {{ {one} }}\n"
                f"case 1: {{ {two} }} break;\ndefault: ++z; }}",
                f"{i} = {pa} % 5\nif {i} in (0, 3):\n{pone}\n"
                f"if {i} in (0, 1, 3):\n{ptwo}\nelse: z = (z + 1) & M",
            )
        if kind == "for":
            return (
                f"for(unsigned {i} = 0, n = {b} % 4; {i} < n; ++{i}) {{ {to} += {i};\n{one}\n}}",
                f"for {i} in range({pb} % 4):\n {to} = ({to} + {i}) & M\n{pone}",
            )
        return (
            f"{{ unsigned {i} = 0; do {{\n{one}\n}} while(++{i} < 3 && ({test})); }}",
            f"for {i} in range(3):\n if {i} and not ({ptest}): break\n{pone}",
        )

    def function(self, number):
        """Jumps to any of its labels make loops with several entries."""
        name, depth = f"{self.name}_{number}", 2 if number == HELPERS else 1
        parts = [self.statements(depth, (), number) for _ in range(LABELS + 1)]
        inlining = self.rng.choice(("noinline", "always_inline"))
        source = "\n".join(
            [
                f"__device__ inline __attribute__(({inlining}))",
                f"unsigned {name}(unsigned x, unsigned u, unsigned w)",
                f"{{ unsigned y = x * 7 + u, z = w, fuel = {FUEL >> 3 - depth}, a[5] = {{x, 1, u, 3, w}};",
                "Record r = {x, 9, {u, w, 5}};",
                *(f"{{ {text} }}\nL{n}:" for n, (text, _) in enumerate(parts)),
                "return x + y * 3 + z * 5 + a[x % 5] + r.rest[y % 3] + r.tag; }\n",
            ]
        )
        body = "\n".join(f"if label < {n}:\n{indented(text)}" for n, (_, text) in enumerate(parts))
        python = "\n".join(
            [
                f"def {name}(x, u, w):",
                f" y, z, fuel, a, label = (x * 7 + u) & M, w, {FUEL >> 3 - depth}, [x, 1, u, 3, w], -1",
                " r = [x, 9, u, w, 5]",
                " while True:\n  try:",
                textwrap.indent(body, "   "),
                "   return (x + y * 3 + z * 5 + a[x % 5] + r[2 + y % 3] + r[1]) & M",
                "  except Goto as jump: label = jump.args[0]\n",
            ]
        )
        return source, python

    def program(self):
        source, python = map("".join, zip(*map(self.function, range(HELPERS + 1))))
        source += f"""
__global__ void {self.name}_kernel(const unsigned* in, unsigned* out, unsigned u)
{{ out[place()] = {self.name}_{HELPERS}(in[place()], u, blockIdx.x); }}
void {self.name}(const unsigned* in, unsigned* out, int u, int gx, int gy, int gz, int bx, int by, int bz)
{{ {self.name}_kernel<<<dim3(gx, gy, gz), dim3(bx, by, bz)>>>(in, out, u); }}
"""
        scope = {}
        exec(PYTHON_PRELUDE + python, scope)
        return source, functools.cache(scope[f"{self.name}_{HELPERS}"])


def check(seeds, folder, monkeypatch, compiler="ziglang"):
    programs = {seed: Writer(seed).program() for seed in seeds}
    (file := folder / "flow.cpp").write_text(PRELUDE + "".join(source for source, _ in programs.values()))
    monkeypatch.setattr(dispatch, "BATCH_THREADS", 512)
    # A loop that reads `polled` then lets its waves part company, as if it waited for one of them.
    monkeypatch.setattr(waves, "_ROUNDS_BETWEEN_CHECKS", 2)
    for optimised in True, False:
        for seed, (_, oracle) in programs.items():
            rng = random.Random(2 * seed + optimised)
            grid = rng.choice(((1, 1, 1), (3, 1, 1), (2, 2, 1), (2, 1, 3)))
            block = rng.choice(((1, 1, 1), (3, 1, 1), (64, 1, 1), (70, 1, 1), (9, 8, 1), (5, 3, 7)))
            pool = [rng.randrange(rng.choice((16, 2**32))) for _ in range(rng.choice((2, 40)))]
            given = np.array(rng.choices(pool, k=math.prod(grid + block)), np.uint32)
            out, u = np.zeros_like(given), rng.randrange(50)
            sizes = dict(zip(("u", "gx", "gy", "gz", "bx", "by", "bz"), (u, *grid, *block)))
            run = launch_of(file, f"p{seed}", optimised, compiler=compiler).subs(sizes).run(given, out)
            wanted = [oracle(x, u, n // math.prod(block) % grid[0]) for n, x in enumerate(given.tolist())]
            assert (run.faults, out.tolist()) == ((), wanted), (seed, optimised)


def test_random_programs(tmp_path, monkeypatch):
    check(range(10), tmp_path, monkeypatch)


@pytest.mark.campaign
@pytest.mark.parametrize("first", range(10, 210, 20))
def test_many_random_programs(first, tmp_path, monkeypatch):
    check(range(first, first + 20), tmp_path, monkeypatch)
