"""The text of random references. Many are wrong on purpose: they depend on order, or index below 0."""

import random

SIZES = ("M", "N", "K", "Z", "ld", "shift")
ASSERTIONS = (
    *(
        "ld >= N",
        "ld >= N and ld >= K",
        "shift >= 0",
        "M >= 2",
        "N % K == 0",
        "1 <= Z <= N",
        "M < N or K > 1",
    ),
    *("all(0 <= ids[i] < K for i in range(M))", "not shift", "M * N < 2**31", "K != N"),
)


class Writer:
    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0
        self.loops, self.numbers, self.integers, self.lists = [], [], [], []
        self.is_wild = seed % 3 == 0

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def chance(self, tame, wild=None):
        return self.rng.random() < (wild if self.is_wild and wild is not None else tame)

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def scoped(self, write, *loop):
        saved = self.loops, self.numbers, self.integers, self.lists
        self.loops, self.numbers, self.integers, self.lists = map(list, saved)
        self.loops += loop
        text = write()
        self.loops, _, self.integers, self.lists = saved
        self.numbers = self.numbers if self.chance(0, 0.2) else saved[1]
        return text

    def integer(self, depth=1):
        if depth == 0 or self.chance(0.4):
            indices = [name for name, _ in self.loops]
            return self.pick(*indices * 4, *self.integers, *SIZES[: 6 if self.is_wild else 4], "0", "1", "2")
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        divisor = b if self.chance(0, 0.3) else self.pick("2", "3", "K", "N")
        if self.chance(0.1, 0.4):
            return self.pick(
                *(f"({a} - {b})", f"({a} - {b}) // {divisor}", f"({a} - {b}) % {divisor}", f"{a} // -2"),
                *(f"({a} % -K)", f"abs({a} - {b})", f"ids[{a}]", f"({a} < {b})", f"(-{a})"),
            )
        return self.pick(
            *(f"({a} + {b})", f"({a} * {b})", f"({a} // {divisor})", f"({a} % {divisor})", f"min({a}, {b})"),
            *(f"max({a}, {b})", lambda: f"({a} if {self.test(0)} else {b})"),
        )

    def test(self, depth=1):
        if depth and self.chance(0.3):
            a, b = self.test(0), self.test(0)
            return self.pick(f"({a} and {b})", f"({a} or {b})", f"not ({a} or {b})", self.integer)
        text = self.integer(depth)
        for _ in range(1 + self.chance(0.2)):
            text += f" {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.integer(depth)}"
        return text

    def offset(self, keep=0.7):
        text = "0"
        for name, length in self.loops:
            if self.chance(keep):
                digit = f"({length} - 1 - {name})" if self.chance(0.1) else name
                text = f"({text}) * {'ld' if self.chance(0.1) else length} + {digit}"
        return text + (f" + {self.integer()}" if self.chance(0.1, 0.3) else "")

    def loop(self, depends=0.2):
        """The index and a bound on it, and the range."""
        length = self.pick("M", "N", "K", "M", "N", "K", "Z", "2", "1")
        bounds = length
        if self.chance(depends):
            bounds = self.pick(self.integer, lambda: f"{self.integer(0)}, {length}", f"{length} - 1, -1, -1")
        elif self.chance(0.15):
            bounds = self.pick(f"1, {length}", f"0, {length}, 2", f"{length} - 1, -1, -2", f"0, {length}, K")
        return (self.name("i"), length), f"range({bounds})"

    def generator(self, depth):
        loop, source = self.loop()

        def inside():
            return f"{self.number(depth)} for {loop[0]} in {source}" + f" if {self.test()}" * self.chance(0.1)

        return self.scoped(inside, loop)

    def number(self, depth=2):
        if depth == 0 or self.chance(0.25):
            lists = [f"{name}[{self.pick(self.integer, '0', f'{n} - 1')}]" for name, n in self.lists]
            lists += [f"{w}[{i}]" for w, n in self.lists for i, length in self.loops if n == length] * 3
            lists += [f"{self.pick('sum', 'max')}({name})" for name, _ in self.lists]
            buffer = "out" if self.chance(0, 0.04) else self.pick("x", "x", "a", "ids")
            reads = [lambda: f"{buffer}[{self.offset()}]"] * 7
            return self.pick(*reads, *self.numbers * 2, *lists, "0", "0.5", "SCALE", self.integer)
        a, b = self.number(depth - 1), lambda: self.number(depth - 1)
        return self.pick(
            lambda: f"({a} {self.pick('+', '-', '*')} {b()})",
            lambda: f"({a} / (1 + ({b()}) ** 2))",
            lambda: f"{self.pick('max', 'min')}({a}, {b()})",
            lambda: f"({a} if {self.test()} else {self.pick(b, '0')})",
            lambda: f"{self.pick('sum', 'sum', 'max', 'min')}({self.generator(depth - 1)})",
            lambda: self.extreme(a, b()),
            lambda: self.pick(f"(-{a})", f"exp(min({a}, 2))", f"sqrt(abs({a}))", f"(2 + abs({a})) ** -0.5"),
        )

    def extreme(self, a, b):
        left, right = self.rng.sample([a, b], 2)
        return f"({a} if {left} {self.pick('<', '<=', '>', '>=')} {right} else {b})"

    def update(self, target):
        term = self.number(1)
        if self.chance(0.02, 0.2):
            return self.pick(f"{target} *= {term}", f"{target} = {term} - {target}", f"{target} += {target}")
        return self.pick(
            *[f"{target} += {term}"] * 3,
            *(f"{target} -= {term}", f"{target} = {term} + {target}", f"{target} = max({target}, {term})"),
            *(f"{target} = min({term}, {target})", f"if {term} > {target}: {target} = {term}"),
        )

    def under(self, header, write, *loop):
        return [header, *(f"    {line}" for line in self.scoped(write, *loop))]

    def repeat(self, write, depends=0.2):
        loop, source = self.loop(depends)

        def body():
            return [*[f"if {self.test()}: continue"] * self.chance(0.05), *write()]

        return self.under(f"for {loop[0]} in {source}:", body, loop)

    def updates(self, target):
        if self.chance(0.25):
            return self.repeat(lambda: self.updates(target))
        if self.chance(0.2):
            lines = self.under(f"if {self.test()}:", lambda: self.updates(target))
            return lines + self.under("else:", lambda: self.updates(target)) * self.chance(0.5)
        return [self.update(target), *[self.update(target)] * self.chance(0.1)]

    def local(self):
        name, kind = self.name("t"), self.rng.randrange(5)
        if kind == 0:
            lines = [f"{name} = {self.integer()}"]
            self.integers.append(name)
        elif kind == 1:
            loop, source = self.loop(0)
            lines = [f"{name} = [{self.scoped(self.number, loop)} for {loop[0]} in {source}]"]
            self.lists.append((name, loop[1]))
        elif kind == 2 and self.numbers:
            lines = self.updates(self.pick(*self.numbers)) if self.chance(0.1, 0.7) else []
        else:
            lines = [f"{name} = {self.pick('0', '0.0', self.number)}"]
            self.numbers += [name] * self.chance(0, 0.3)
            lines += self.repeat(lambda: self.updates(name)) * (kind == 3)
            self.numbers.append(name)
        return lines

    def store(self, buffer):
        cell = f"{buffer}[{self.offset(0.9 if self.is_wild else 1)}]"

        def plain():
            return [f"{cell} = {self.pick(self.number, lambda: self.number(0), '0')}"]

        lines = self.pick(plain, plain, lambda: [self.update(cell)])
        if self.chance(0.2):
            chosen = self.under(f"if {self.test()}:", plain) + self.under("else:", plain) * self.chance(0.7)
            lines = lines * self.chance(0.5) + chosen
        if self.chance(0.05, 0.2):
            lines += [f"{buffer}[{self.offset(1)}] = {self.number(0)}"]
        if self.chance(0.3):
            lines += self.pick(lambda: self.repeat(lambda: self.updates(cell)), lambda: self.updates(cell))
        return lines

    def block(self, depth, buffer):
        lines = [line for _ in range(self.pick(0, 0, 1, 2)) for line in self.local()]
        if depth == 0:
            return lines + self.store(buffer)
        state = self.rng.getstate()
        lines += self.repeat(lambda: self.block(depth - 1, buffer), 0.02)
        if self.chance(0.15):  # a second pass, which starts out like the first
            other = self.pick(buffer, buffer, "y")
            self.rng.setstate(state)
            self.is_wild ^= True
            lines += self.repeat(lambda: self.block(depth - 1, other), 0.02)
            self.is_wild ^= True
        return lines


def random_reference(seed):
    writer = Writer(seed)
    lines = [f"assert {test}" for test in ASSERTIONS if writer.chance(0.1)]
    lines += [f"assert len({name}) >= 6000" for name in ("x", "a", "ids", "out") if writer.chance(0.4)]
    lines += writer.block(writer.pick(0, 1, 1, 2, 2, 2), "counts" if writer.chance(0.1) else "out")
    header = (
        f"from math import exp, sqrt\nSCALE = -1.5\ndef f(x, a, ids, out, y, counts, {', '.join(SIZES)}):\n"
    )
    return header + "".join(f"    {line}\n" for line in lines)
