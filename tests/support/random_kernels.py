"""Random sketches: each but `traffic` is built to be right, and then gets up to two faults."""

import copy
import itertools
import random
import re

from tests.support.sketches import (
    LEAST,
    Assign,
    AsyncLoad,
    Barrier,
    Constant,
    Fence,
    Gemm,
    Goal,
    Load,
    Lookup,
    Loop,
    Mask,
    Move,
    Reduce,
    Shuffle,
    Sketch,
    Store,
    When,
    Window,
    bodies,
)

PIPELINES = ("direct", "prefetch", "lds", "ping-pong", "prefetch to lds", "async", "async ping-pong")
FAMILIES = {"map": 6, "layers": 5, "rows": 3, "traffic": 8, "product": 1, "reduction": 1}  # and how often
JOINS = {"sum": "{} + {}", "max": "gpu.max({}, {})", "min": "gpu.min({}, {})"}
IDENTITIES = {"sum": "0", "max": "-inf", "min": "inf"}
_Effect = Barrier | Fence | Store | Assign | AsyncLoad | Gemm | Mask


class _Builder:
    """A block works on one row of a matrix, or on every row in turn."""

    def __init__(self, rng, family):
        self.rng, self.pick, self.numbers = rng, lambda *choices: rng.choice(choices), itertools.count()
        pick = self.pick
        self.family = family
        self.pipeline = pick("direct", *PIPELINES)
        self.shuffles = rng.random() < {"rows": 0.3, "map": 0.08, "layers": 0.08}.get(family, 0)
        self.wave_size = 64 if family == "product" else pick(32, 32, 64)
        self.threads = self.wave_size if self.shuffles else pick(2, 3, 4, 4)
        self.each = 1 if family == "rows" or self.shuffles else pick(1, 2, 2, 4)
        if family == "product":
            self.threads, self.each = 64, 4
        elif family == "reduction":
            self.wave_size, self.threads, self.each = 32, pick(32, 64), pick(1, 2)
        self.tile = self.threads * self.each
        self.step = 16 if family == "product" else self.tile
        self.tiles = f"(n + {self.step - 1}) // {self.step}"
        self.order = pick("t", "t", f"{self.threads - 1} - t", f"(t + 1) % {self.threads}")
        self.layout = pick("blocked", "blocked", "striped")
        self.loaded_layout = pick("blocked", "striped") if self.uses_lds else self.layout
        if family in ("product", "reduction"):
            self.layout = self.loaded_layout = "blocked"
        self.lds, self.assumptions, self.grid = 0, set(), ["m", "1"]
        self.buffers, self.body = {}, []

    @property
    def uses_lds(self):
        return self.pipeline not in ("direct", "prefetch")

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, letter):
        return f"{letter}{next(self.numbers)}"

    def add(self, statement):
        self.body.append(statement)
        return getattr(statement, "name", None)

    def inside(self, statement, fill):
        outer, self.body = self.body, statement.body
        result, self.body = fill(), outer
        self.add(statement)
        return result

    def when(self, condition, fill):
        return self.inside(When(condition, []), fill) if condition else fill()

    def loop(self, count, step):
        counter = self.name("i")
        self.inside(Loop(counter, count, []), lambda: step(counter))

    def load(self, window, fill="0"):
        return self.add(Load(self.name("x"), window, fill))

    def constant(self, value, layout=None):
        return self.add(Constant(self.name("x"), layout or self.layout, value))

    def style(self, layout, partition="t", stride="1", left_pad=0):
        """A way to reach a row of n elements that is safe at its end."""
        space, right_pad = self.pick(("global", False), ("global", True), ("generic", True))
        widths = [w for w in (1, 2, 4) if self.each % w == 0 and left_pad % w == 0]
        width = self.pick(*widths) if (layout, stride) == ("blocked", "1") else 1
        if space == "generic" and width > 1:
            self.assumptions.add(f"n % {width} == 0")
        names = ("space", "layout", "partition", "width", "stride", "left_pad", "right_pad")
        return dict(zip(names, (space, layout, partition, width, stride, left_pad, right_pad)))

    def window(self, buffer, pointer, origin, style, length="n"):
        return self.add(Window(self.name("w"), buffer, pointer, length, origin, **style))

    def lds_window(self, half, layout, partition="t", dtype="float32", origin="0"):
        self.lds = max(self.lds, self.tile * (1 + (half != "0")) * (1 + (dtype == "float64")))
        width = self.pick(1, self.each) if layout == "blocked" else 1
        style = {"space": "lds", "layout": layout, "partition": partition, "width": width, "dtype": dtype}
        return self.window("lds", f"({half}) * {self.tile}", origin, style, str(self.tile))

    def stream(self, count, source, consume, fill="0", may_reread=True, may_overrun=False):
        """Hands `consume` each tile that the windows of `source` show, with thread t holding part t."""
        layout, order = self.loaded_layout, self.order if self.uses_lds else "t"
        may_widen = "async" not in self.pipeline and self.family != "product"
        dtype = self.pick("float32", "float32", *["float64"] * may_widen)
        ways = ["guard"] + ["clamp"] * may_reread + ["overrun"] * may_overrun
        way = self.pick(*ways)

        def ahead(i, action):
            """Acts on round i, which may be past the last."""
            guard = f"{i} < {count}" if way == "guard" else f"{count} > 0" if way == "clamp" else None
            clamped = self.pick(f"gpu.min({i}, {count} - 1)", f"gpu.select({i} < {count}, {i}, 0)")
            return self.when(guard, lambda: action(source(clamped if way == "clamp" else i, order)))

        def put(half, tile):
            self.add(Store(self.lds_window(half, layout, order, dtype), tile))

        def start(half, window):
            self.add(AsyncLoad(self.lds_window(half, layout, order), window))
            return self.each // next(s for s in self.body if getattr(s, "name", "") == window).width

        def take(i, half, then_wait):
            self.add(Barrier())
            tile = self.load(self.lds_window(half, self.layout, "t", dtype))
            self.body += [Barrier()] * then_wait
            consume(i, tile)

        def fetch(i):
            ahead(i, lambda window: self.add(Assign(held, self.load(window, fill))))

        def step(i):
            match self.pipeline:
                case "direct":
                    consume(i, self.load(source(i, order), fill))
                case "prefetch":
                    self.add(Assign(present := self.constant("0"), held))
                    fetch(f"({i} + 1)")
                    consume(i, present)
                case "lds" | "ping-pong":
                    half = "0" if self.pipeline == "lds" else f"{i} % 2"
                    put(half, self.load(source(i, order), fill))
                    take(i, half, half == "0")
                case "prefetch to lds":
                    put("0", held)
                    fetch(f"({i} + 1)")
                    take(i, "0", True)
                case "async":
                    start("0", source(i, order))
                    self.add(Fence(0))
                    take(i, "0", True)
                case "async ping-pong":
                    vectors = ahead(f"({i} + 1)", lambda window: start(f"({i} + 1) % 2", window))
                    self.add(Fence(vectors))
                    if way == "guard":
                        self.when(f"{i} + 1 >= {count}", lambda: self.add(Fence(0)))
                    take(i, f"{i} % 2", True)

        if "prefetch" in self.pipeline:
            held = self.constant("0", layout)
            fetch("0")
        elif self.pipeline == "async ping-pong":
            ahead("0", lambda window: start("0", window))
        self.loop(count, step)
        if "ping-pong" in self.pipeline:
            self.body += [Fence(0)] * ("async" in self.pipeline) + [Barrier()]

    def relayed(self, tile):
        """(tile, partition) after a trip through other lanes, or through LDS as another type."""
        if self.shuffles:
            lane = self.pick("t ^ 1", "t ^ 5", f"(t + 3) % {self.threads}")
            return self.add(Shuffle(self.name("x"), tile, lane)), lane
        if self.chance(0.7) or (self.family == "map" and "ping-pong" in self.pipeline):
            return tile, "t"
        self.add(Store(self.lds_window("0", self.layout, "t", "float64"), tile))
        self.add(Barrier())
        tile = self.load(self.lds_window("0", self.layout, self.order, "float64"))
        self.add(Barrier())
        return tile, self.order

    def write(self, destination, pointer, origin, tile, partition, is_atomic=False):
        style, guard = self.style(self.layout, partition), None
        if is_atomic:
            style |= {"width": 1, "right_pad": style["right_pad"] or self.wave_size == 32}
        if self.each == 1 and self.chance(0.4):
            style, guard = style | {"space": "generic", "right_pad": False}, f"{origin} + ({partition}) < n"
        self.when(
            guard, lambda: self.add(Store(self.window(destination, pointer, origin, style), tile, is_atomic))
        )

    def each_row(self, work):
        if self.chance(0.25):
            self.grid[0] = "1"
            self.loop("m", work)
        else:
            work(self.pick("bx", "bx", "(m - 1 - bx)"))

    def walker(self, pointer, style):
        """The window on each tile of a row: made anew, or made once and moved."""
        if self.pipeline in ("direct", "lds", "ping-pong") and self.chance(0.5):
            style = style | {"partition": self.order if self.uses_lds else "t"}
            moving = self.window("src", pointer, str(-self.tile), style)
            return lambda *_: self.add(Move(moving, str(self.tile))) or moving
        return lambda i, p: self.window("src", pointer, f"{i} * {self.tile}", style | {"partition": p})

    def map(self):
        """Each output is a function of one input."""
        kind = self.pick(
            "plain", "plain", "columns", "padded", "gathered", "plain" if self.shuffles else "in place"
        )
        pad = self.pick(1, 2) * (kind == "padded")
        destination, pitch = ("src", "n") if kind == "in place" else ("dst", self.pick("n", "(n + 2)"))
        self.buffers = {"src": "(m + 1) * n", destination: f"(m + 1) * {pitch}"}
        self.buffers |= {"table": "m"} if kind == "gathered" else {}
        read = {"columns": "r + c * m", "gathered": "table[r] * n + c"}.get(kind, f"r * n + c - {pad}")
        element = f"(src[{read}] if c >= {pad} else 0)" if pad else f"src[{read}]"
        computed, formula, op = self.pick(
            ("{x}", "{x}", "None"),
            ("{x}", "{x}", "None"),
            ("la.tile_elementwise(odd, {x})", "odd({x})", "odd"),
            ("{x} * {x} - 3", "{x} * {x} - 3", None),
            ("gpu.max({x}, 0) + {r}", "max({x}, 0) + r", None),
            ("gpu.select({r} % 2 == 0, {x}, -{x})", "({x} if r % 2 == 0 else -{x})", None),
        )
        if kind == "gathered" and op == "odd":
            computed, formula, op = "2 * {x} + 1", "2 * {x} + 1", None
        style = self.style(self.loaded_layout, stride="m" if kind == "columns" else "1", left_pad=pad)

        def work(r):
            def consume(i, tile):
                tile, partition = self.relayed(tile)
                value = computed.format(x=tile, r=r)
                self.write(destination, f"{r} * {pitch}", f"{i} * {self.tile}", value, partition)

            row = self.add(Lookup(self.name("row"), r)) if kind == "gathered" else r
            source = self.walker(r if kind == "columns" else f"{row} * n", style)
            self.stream(self.tiles, source, consume, may_reread=kind != "in place", may_overrun=True)

        self.each_row(work)
        plain = f"read=lambda r, c: {read}, where=lambda r, c: c >= {pad}, op={op}"
        is_plain = op == "odd" or (op and kind != "gathered" and self.chance(0.6))
        return Goal(
            destination, "n", f"r * {pitch} + c", formula.format(x=element), plain if is_plain else None
        )

    def layers(self):
        """Each output joins the elements at its place in k layers, or in k + 1."""
        join = self.pick("sum", "sum", "sum", "max", "min")
        count, is_atomic = "k" if join == "sum" else "(k + 1)", join == "sum" and self.chance(0.3)
        has_weights = join == "sum" and self.chance(0.4)
        self.buffers = {"src": f"m * {count} * n", "dst": "m * n + 3"}
        self.buffers |= {"weights": "k * n"} if has_weights else {}
        style, is_backward = self.style(self.loaded_layout), self.chance(0.2)
        is_split = is_atomic and self.chance(0.5)  # among blocks, two layers to each

        def work(r, column):
            origin, total = f"{column} * {self.tile}", self.constant(IDENTITIES[join])

            def layer(i):
                return f"(2 * by + {i})" if is_split else f"({count} - 1 - {i})" if is_backward else i

            def source(i, partition):
                pointer = f"({r} * {count} + {layer(i)}) * n"
                if not is_split:
                    return self.window("src", pointer, origin, style | {"partition": partition})
                last = f"({r} * k + gpu.min({layer(i)}, k - 1)) * n"
                return self.window("src", last, origin, style | {"partition": partition})

            def consume(i, tile):
                def gather(term=tile):
                    if has_weights:
                        weights = self.window("weights", f"{layer(i)} * n", origin, self.style(self.layout))
                        term = f"{tile} * {self.load(weights)}"
                    self.add(Assign(total, JOINS[join].format(total, term)))

                self.when(f"{layer(i)} < k" if is_split else None, gather)

            self.stream("2" if is_split else count, source, consume)
            self.write("dst", f"{r} * n", origin, *self.relayed(total), is_atomic)

        if is_split or self.chance(0.4):
            self.grid[1] = "(k + 1) // 2" if is_split else "1"
            self.each_row(lambda r: self.loop(self.tiles, lambda column: work(r, column)))
        else:
            self.grid[1] = self.tiles
            self.each_row(lambda r: work(r, "by"))
        term = f"src[(r * {count} + j) * n + c]" + " * weights[j * n + c]" * has_weights
        return Goal(
            "dst",
            "n",
            "r * n + c",
            "dst[r * n + c] + " * is_atomic + f"{join}({term} for j in range({count}))",
        )

    def rows(self):
        """Each output joins a whole row."""
        join = self.pick("sum", "sum", "max", "min")
        is_atomic = join == "sum" and not self.shuffles and self.chance(0.5)
        masking = self.pick("guard", "select", *["fill"] * (join == "sum" or "async" not in self.pipeline))
        self.buffers = {"src": "m * n", "dst": "m + 1"}
        identity = IDENTITIES[join]

        def work(r):
            def gather(tile):
                self.add(Assign(total, JOINS[join].format(total, tile)))

            def consume(i, tile):
                is_real = f"{i} * {self.tile} + t < n"
                term = f"gpu.select({is_real}, {tile}, {identity})" if masking == "select" else tile
                self.when(is_real if masking == "guard" else None, lambda: gather(term))

            total, source = self.constant(identity), self.walker(f"{r} * n", self.style(self.loaded_layout))
            self.stream(self.tiles, source, consume, identity if masking == "fill" else "0", may_overrun=True)
            if self.shuffles:
                for bit in range(self.threads.bit_length() - 1):
                    gather(self.add(Shuffle(self.name("x"), total, f"t ^ {1 << bit}")))
            elif not is_atomic:
                self.add(Store(self.lds_window("0", self.layout), total))
                self.body += [Barrier(), Assign(total, identity)]
                part = lambda j: self.lds_window("0", self.layout, "0", origin=j)  # noqa: E731
                self.loop(str(self.threads), lambda j: gather(self.load(part(j))))
                self.add(Barrier())
            style = {"space": self.pick("global", "generic"), "layout": self.layout, "partition": "0"}
            store = Store(self.window("dst", "0", r, style, "m"), total, is_atomic)
            self.when(None if is_atomic else self.pick("t == 0", "t == 1", None), lambda: self.add(store))

        self.each_row(work)
        return Goal("dst", "1", "r", "dst[r] + " * is_atomic + f"{join}(src[r * n + j] for j in range(n))")

    def reduction(self):
        """As `rows`, with the library's masks and reductions."""
        join = self.pick("sum", "max", "min")
        self.buffers, identity = {"src": "m * n", "dst": "m + 1"}, IDENTITIES[join]
        is_early = self.chance(0.3)  # it reduces each tile, and not just their total

        def reduced(tile):
            return self.add(Reduce(self.name("x"), tile, join))

        def work(r):
            def consume(i, tile):
                self.add(Assign(own := self.constant("0"), tile))
                self.add(Mask(own, identity, f"{i} * {self.tile} + x >= n"))
                self.add(Assign(total, JOINS[join].format(total, reduced(own) if is_early else own)))

            total, source = self.constant(identity), self.walker(f"{r} * n", self.style(self.layout))
            self.stream(self.tiles, source, consume, may_overrun=True)
            result = total if is_early else reduced(total)
            self.add(Store(self.window("dst", r, "0", {"space": "global"}, "1"), result))

        self.each_row(work)
        return Goal("dst", "1", "r", f"{join}(src[r * n + j] for j in range(n))")

    def product(self):
        """A matrix product by matrix instructions. A lane reaches four neighbours in one of 16 rows."""
        columns = "(5 * k + 1)"
        self.buffers = {"src": "m * n", "weights": f"{columns} * n", "dst": f"m * {columns} + 3"}
        self.grid = ["(m + 15) // 16", f"({columns} + 15) // 16"]
        style, total = self.style(self.layout) | {"space": "global", "right_pad": False}, self.constant("0")

        def part(buffer, row, start, p, length="n", width=style["width"]):
            origin, own = f"{start} + 4 * (({p}) // 16 - ({p}))", {"partition": p, "width": width}
            return self.window(buffer, f"{row} * {length}", origin, style | own, length)

        def source(i, p):
            return part("src", f"gpu.min(16 * bx + ({p}) % 16, m - 1)", f"16 * {i}", p)

        def consume(i, tile):
            weights = part("weights", f"gpu.min(16 * by + t % 16, {columns} - 1)", f"16 * {i}", "t")
            self.add(Gemm(total, self.load(weights), tile))

        self.stream(self.tiles, source, consume, may_overrun=True)
        row = "(16 * bx + t % 16)"
        self.when(f"{row} < m", lambda: self.add(Store(part("dst", row, "16 * by", "t", columns, 1), total)))
        formula = "sum(src[r * n + j] * weights[c * n + j] for j in range(n))"
        return Goal("dst", columns, f"r * {columns} + c", formula)

    def traffic(self):
        """Accesses, waits and barriers with no plan, which may well race, and then a copy of what is left."""
        self.buffers = {"src": f"(m + 3) * {self.tile}", "dst": f"m * {self.tile}"}
        self.loaded_layout, pick = self.layout, self.pick
        has_copies, uses_output = self.chance(0.6), self.chance(0.3)
        other_type = pick("float32", "float32", "float32", "float64")

        def window(buffer, number):
            style = {"space": "generic", "layout": self.layout, "width": 1}
            style |= {"width": pick(1, self.each)} if self.layout == "blocked" else {}
            return self.window(buffer, f"({number}) * {self.tile}", "0", style, str(self.tile))

        def statement(counters):
            turning = [f"({i} + {d}) % {count}" for i in counters for d in (0, 1) for count in (2, 3)]
            slot, row = pick("0", "1", "2", *turning), pick("bx", "bx", "bx + 1", *turning[:1])
            output = pick("bx", "bx", "bx", "0", "(bx + 1) % m")
            place = slot, self.layout, pick("t", self.order), pick("float32", other_type)
            kinds = "put", "take", "keep", "barrier", "barrier", *["copy", "copy", "wait"] * has_copies
            match pick(*kinds, *["write", "read back"] * uses_output):
                case "put":
                    tile = held if self.chance(0.3) else self.load(window("src", row))
                    self.add(Store(self.lds_window(*place), tile, self.chance(0.05)))
                case "take":
                    self.load(self.lds_window(*place))
                case "keep":
                    self.add(Assign(held, self.load(pick(self.lds_window(*place), window("src", row)))))
                case "write":
                    self.add(Store(window("dst", output), pick(held, self.load(window("src", row)))))
                case "read back":
                    self.add(Assign(held, self.load(window("dst", output))))
                case "copy":
                    self.add(AsyncLoad(self.lds_window(slot, self.layout), window("src", row)))
                case "wait":
                    self.add(Fence(pick(0, 0, 1, 2, self.each)))
                case "barrier":
                    self.body += [Fence(pick(0, 0, 1, self.each))] * (has_copies and self.chance(0.6))
                    self.add(Barrier())

        def statements(counters, count):
            for _ in range(count):
                if len(counters) < 2 and self.chance(0.4 / (1 + 3 * len(counters))):
                    rounds = pick("k", "k", "k - 1", "k + 1", "2", "3")
                    self.loop(rounds, lambda i: statements((*counters, i), pick(2, 3, 4, 5)))
                else:
                    guard = _condition(self.rng, self.threads, counters) if self.chance(0.2) else None
                    self.when(guard, lambda: statement(counters))
                    if guard and "t" in guard and Barrier() in self.body[-1].body and self.chance(0.8):
                        self.body += self.body.pop().body

        held = self.load(window("src", "bx"))
        for slot in pick("012", "012", "012", "01"):
            self.add(Store(self.lds_window(slot, self.layout), held))
        self.add(Barrier())
        statements((), pick(2, 3, 4))
        self.body += [Fence(0), Barrier()] * self.chance(0.7)
        last = self.lds_window(pick("0", "1", "2"), self.layout) if self.chance(0.5) else window("src", "bx")
        self.add(Store(window("dst", "bx"), pick(held, self.load(last), self.load(last))))
        self.lds, index = 3 * self.tile * (1 + (other_type == "float64")), f"r * {self.tile} + c"
        return Goal("dst", str(self.tile), index, f"src[{index}]", f"read=lambda r, c: {index}")

    def sketch(self):
        goal = getattr(self, self.family)()
        values = {name: self.pick(*values) for name, values in small_sizes(self.step, 4).items()}
        values["n"] += -values["n"] % 4 * bool(self.assumptions)
        symbols = self.pick("", "", "", "n", "k", "nk", "mnk") + self.pick("", "", "", "m")
        symbols += "k" * (self.family == "traffic" and self.chance(0.5))
        used = {"layers": "mnk", "product": "mnk", "traffic": "mk"}.get(self.family, "mn")
        known = {name: value for name, value in values.items() if name not in symbols or name not in used}
        assumptions = [] if "n" in known else sorted(self.assumptions)
        launch = self.threads, self.each, self.grid, self.body, goal, self.buffers, self.lds
        return Sketch(*launch, known, assumptions, self.wave_size, self.pick("2024", "develop"), self.step)


def small_sizes(tile, rounds):
    """Values of each size, at which loops make from their fewest rounds up to this many."""
    edges = {count * tile + extra for count in range(1, rounds) for extra in (0, 1)}
    lengths = sorted({1, 2, 3, 4, 5, tile - 1, rounds * tile} | edges)
    return {"m": [1, 2, 3], "n": lengths, "k": list(range(LEAST["k"], rounds + 1))}


def _condition(rng, threads, counters):
    """Mostly true, so that the fault is a rare one. Some always hold."""
    tests = ["t != 1", f"t < {threads - 1}", f"t < {threads}", "bx != 1", "bx < m", "by < 2"]
    tests += ["n > 2", "n != 5", "n % 2 == 0", "k != 3", "k > 0", "m < 3", "(t > 0) | (bx == 0)"]
    for i in counters:
        tests += [f"{i} > 0", f"{i} != 2", f"{i} < 5", f"{i} % 2 == 0", f"{i} >= 0", f"({i} < 3) | (t > 0)"]
    return rng.choice(tests)


def _nudged(rng, text):
    """The integer or the condition, changed a little."""
    names = list(re.finditer(r"\b(i\d+|row\d+|bx|by|t|n|k)\b", text))
    if names and (rng.random() < 0.5 or re.search("[<>=]", text)):
        name = rng.choice(names)
        other = rng.choice([f"({name[0]} + 1)", f"({name[0]} + 1)", f"gpu.min({name[0]}, 4)", "(0 * t)"])
        return text[: name.start()] + other + text[name.end() :]
    return f"({text}) {rng.choice('+-')} 1"


def _window_fault(rng, sketch, w):
    changes = [
        ("pointer", _nudged(rng, w.pointer)),
        ("origin", _nudged(rng, w.origin)),
        ("partition", rng.choice(["t", "0", "t // 2", f"(t + 1) % {sketch.threads}"])),
        ("length", f"{w.length} {rng.choice('+-')} 1"),
        ("right_pad", not w.right_pad),
        ("width", sketch.each),
    ]
    if w.buffer == "lds":
        changes += [("pointer", "0"), ("dtype", "float32")]
    else:
        changes += [("space", "generic" if w.space == "global" else "global"), ("pointer", "0")]
    setattr(w, *rng.choice(changes))


def _value_fault(rng, text):
    swaps = [(" + ", " - "), (" * ", " + "), ("max", "min"), ("-inf", "0"), (" < ", " <= "), (" == ", " != ")]
    changed = [text.replace(old, new, 1) for old, new in swaps if old in text]
    return rng.choice([*changed, *changed, f"({text}) * 2" if "odd" not in text else text])


def _damage(rng, sketch):
    """Makes one change, which may be harmless or no change at all, and says where."""
    places = [(body, n, counters) for body, counters in bodies(sketch.body) for n in range(len(body))]
    ordering = [(body, n, counters) for body, n, counters in places if isinstance(body[n], Barrier | Fence)]
    body, n, counters = rng.choice(ordering if ordering and rng.random() < 0.3 else places)
    s, roll = body[n], rng.random()
    if rng.random() < 0.1:
        axis = rng.randrange(3)
        if axis == 2:
            sketch.lds -= sketch.lds > 2
        else:
            sketch.grid[axis] = f"{sketch.grid[axis]} {rng.choice('++-')} 1"
        return "the launch"
    if roll < 0.06 and isinstance(s, Store | Assign):  # wrong only at sizes at which this view cannot exist
        view = Window(f"short{len(sketch.faults)}", "src", "0", "n - 3", "0", "global")
        body[n] = When("n > 2", [view, Load(f"unused{len(sketch.faults)}", view.name), s])
    elif roll < 0.3 and isinstance(s, Load | _Effect):
        body[n] = When(_condition(rng, sketch.threads, counters), [s])
    elif roll < 0.55 and isinstance(s, Move | _Effect) and len(body) > 1:
        del body[n]
    elif roll < 0.65 and isinstance(s, Store | Assign | AsyncLoad | Gemm):
        body.insert(n, copy.copy(s))
    elif isinstance(s, Barrier) or (isinstance(s, Fence) and roll < 0.75):
        body.insert(max(n + rng.choice((-2, -1, 1, 2)), 0), body.pop(n))
    else:
        match s:
            case Window():
                _window_fault(rng, sketch, s)
            case Fence():
                s.count += 1
            case Store() if roll < 0.8:
                s.is_atomic = not s.is_atomic
            case Store() | Assign():
                s.value = _value_fault(rng, s.value)
            case Constant():
                s.value = "1"
            case Load():
                s.fill = "1" if s.fill == "0" else "0"
            case Loop():
                s.count = rng.choice([f"{s.count} + 1", f"{s.count} - 1", f"gpu.min({s.count}, 5)"])
            case Gemm():
                s.a, s.b = s.b, s.a
            case Reduce():
                s.join = rng.choice([*JOINS])
            case When() | Mask():
                s.condition = rng.choice([_nudged(rng, s.condition), "t >= 0"])
            case Shuffle():
                s.lane = _nudged(rng, s.lane)
            case Lookup():
                s.index = _nudged(rng, s.index)
            case Move():
                s.step = _nudged(rng, s.step)
    return type(s).__name__


def random_sketch(seed, faults=None, family=None):
    rng = random.Random(seed)
    (drawn,) = rng.choices([*FAMILIES], FAMILIES.values())
    family = family or drawn
    sketch = _Builder(rng, family).sketch()
    count = 0 if family == "traffic" else rng.choice((0, 0, 1, 1, 1, 2))
    for _ in range(count if faults is None else faults):
        sketch.faults.append(_damage(rng, sketch))
    # Without a goal, the ordering of a kernel that computes is proved for all sizes too.
    is_open = sketch.known.keys() != LEAST.keys() and not sketch.goal.as_specification
    sketch.is_specified = "table" in sketch.buffers or rng.random() < (0.4 if is_open else 0.85)
    return sketch
