"""Runs a sketch one thread at a time, and says what is wrong with it. It uses nothing of layoutalg.

Every access is logged with the time in which it may happen, so races are found whatever order the threads
took. Lanes are not in step and blocks are unordered. A barrier orders a block's accesses, but an asynchronous
vector is under way until a fence of its thread covers it. A value is an array of whole numbers, one for each
of many random inputs, and NaN where it is undefined.
"""

import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from tests.support import sketches as s

INPUTS = 128
UNDEFINED = np.full(INPUTS, np.nan)
WORDS = {"float32": 1, "float64": 2}

# These bear out a refutation, but leave every output right, so they do not contradict a proof.
HARMLESS = {"overwritten race", "needless output", "other type", "unsafe vector", "overhang"}


def _elementwise(of_integers, of_arrays):
    def choose(*operands):
        operands = operands if len(operands) > 1 else list(operands[0])
        is_integer = all(isinstance(operand, int) for operand in operands)
        return functools.reduce(of_integers if is_integer else of_arrays, operands)

    return choose


_EXTREMES = {"min": _elementwise(min, np.minimum), "max": _elementwise(max, np.maximum)}
_WORDS_OF_THE_TEXT = _EXTREMES | {
    "gpu": SimpleNamespace(**_EXTREMES, select=lambda test, a, b: a if test else b),
    "la": SimpleNamespace(tile_elementwise=lambda function, x: function(x)),
    "odd": lambda x: 2 * x + 1,
    "inf": math.inf,
}


@functools.cache
def _compiled(text):
    return compile(text, "<sketch>", "eval")


def evaluate(text, names):
    return eval(_compiled(text), _WORDS_OF_THE_TEXT | names)


@dataclasses.dataclass(eq=False)
class Event:
    """A thread touches a word. Times are (barriers passed, steps of the thread)."""

    op: str
    block: tuple
    thread: int
    value: object
    start: tuple
    end: tuple
    is_async: bool = False

    def precedes(self, other):
        if self.block != other.block:
            return False
        if self.thread != other.thread:
            return self.end[0] < other.start[0]
        return (self.start if self.is_async and other.is_async else self.end) < other.start


def _same(a, b):
    return bool(np.all(a == b))


def _both_stay(a, b, events):
    """Whether either of two stores may be the one that is read, or that is left at the end."""
    hiding = [e for e in events if e.op == "store" and (a.precedes(e) or b.precedes(e))]
    reads = [e for e in events if e.op != "store" and a.precedes(e) and b.precedes(e)]
    return not hiding or any(not any(store.precedes(read) for store in hiding) for read in reads)


def hazards(events, in_lds):
    """The kinds of fault among the accesses to one word."""
    race, writes = "lds race" if in_lds else "race", [e for e in events if e.op != "load"]
    for a, b in itertools.product(writes, events):
        if a is b or a.precedes(b) or b.precedes(a) or a.op == b.op == "update":
            continue
        if a.op != "store" or b.op != "store":
            yield race
        elif not _same(a.value, b.value):
            yield race if in_lds or _both_stay(a, b, events) else "overwritten race"
    for read in (e for e in events if in_lds and e.op != "store"):
        if not any(write.precedes(read) for write in writes):
            yield "unwritten read"


class Simulation:
    """`faults` maps each kind of fault to an example. `before` and `after` hold arrays [element, input]."""

    def __init__(self, sketch, sizes, table=(), seed=0):
        self.sketch, self.sizes, self.table = sketch, sizes, table
        self.faults, self.log, rng = {}, defaultdict(list), np.random.default_rng(seed)
        bias = np.resize([0, 0, 0, -60, 60], INPUTS)  # so that a stray zero changes a maximum or a minimum
        self.before = {
            name: rng.integers(-50, 50, (evaluate(size, sizes), INPUTS)).astype(float) + bias
            for name, size in sketch.buffers.items()
            if name != "table"
        }
        for array in self.before.values() if seed in (1, 2) else ():  # so that the last element decides one
            array += (-100, 100)[seed - 1] * np.arange(len(array))[:, None]
        self.after = {name: array.copy() for name, array in self.before.items()}
        with np.errstate(invalid="ignore"):
            for block in itertools.product(*(range(evaluate(count, sizes)) for count in sketch.grid)):
                self._run_block(block)
            for place, events in self.log.items():
                for kind in hazards(events, in_lds=place[0] == "lds"):
                    self.fault(kind, place)
            if sketch.is_specified:
                self._compare()

    @property
    def harm(self):
        return {kind: example for kind, example in self.faults.items() if kind not in HARMLESS}

    def fault(self, kind, example):
        self.faults.setdefault(kind, example)

    def _run_block(self, block):
        lds = {}
        threads = [_Thread(self, block, number, lds) for number in range(self.sketch.threads)]
        # Loop counts are the same for all, so the threads pause at the same statements.
        for stops in zip(*(thread.run(self.sketch.body, True) for thread in threads), strict=True):
            if isinstance(stops[0], bool):
                if any(stops) and not all(stops):
                    self.fault("divergent barrier", f"block {block}")
                for thread in threads:
                    thread.barriers += all(stops)
            else:
                for thread in threads:
                    thread.offers = stops

    def _compare(self):
        goal, outputs = self.sketch.goal, set()
        for r, c in itertools.product(range(self.sizes["m"]), range(evaluate(goal.columns, self.sizes))):
            names = {**self.sizes, **self.before, "table": self.table, "r": r, "c": c}
            outputs.add(place := (goal.destination, evaluate(goal.write, names)))
            is_right = _same(self.after[place[0]][place[1]], evaluate(goal.formula, names))
            if not is_right:
                self.fault("wrong output", place)
            if all(event.op == "load" for event in self.log[place]):
                self.fault("needless output" if is_right else "missing output", place)
        for place, events in self.log.items():
            if place[0] == goal.destination and place not in outputs and any(e.op != "load" for e in events):
                self.fault("stray write", place)


class _Thread:
    def __init__(self, simulation, block, number, lds):
        self.simulation, self.sketch, self.block, self.number = simulation, simulation.sketch, block, number
        self.names = {**simulation.sizes, "t": number, "bx": block[0], "by": block[1]}
        self.lds, self.tiles, self.windows = lds, {}, {}
        self.barriers, self.steps, self.under_way, self.offers = 0, 0, [], None

    def integer(self, text):
        return evaluate(text, self.names)

    def tile(self, text):
        elements = [{name: tile[y] for name, tile in self.tiles.items()} for y in range(self.sketch.each)]
        return [evaluate(text, self.names | element) + np.zeros(INPUTS) for element in elements]

    def now(self):
        self.steps += 1
        return self.barriers, self.steps

    def run(self, body, is_on):
        """Pauses at each barrier, saying whether it takes part, and where lanes offer each other values."""
        for statement in body:
            match statement:
                case s.Loop(counter, count, inner):
                    for value in range(self.integer(count)):
                        self.names[counter] = value
                        yield from self.run(inner, is_on)
                case s.When(condition, inner):
                    yield from self.run(inner, is_on and bool(self.integer(condition)))
                case s.Barrier():
                    yield is_on
                case s.Shuffle(name, value, lane):
                    yield self.tile(value)
                    wave = self.sketch.wave_size
                    self.tiles[name] = self.offers[self.number // wave * wave + self.integer(lane) % wave]
                case s.Reduce(name, value, join):
                    yield getattr(np, join)(self.tile(value), axis=0)
                    self.tiles[name] = [getattr(np, join)(self.offers, axis=0)] * self.sketch.each
                    yield from [is_on] * 2 * (self.sketch.threads > self.sketch.wave_size)
                case s.Gemm(c, a, b):
                    yield np.array([self.tile(a), self.tile(b)])
                    if is_on:
                        self.tiles[c] = [old + self._product(y) for y, old in enumerate(self.tiles[c])]
                case s.Window():
                    texts = ("pointer", "length", "origin", "partition", "stride")
                    numbers = {text: self.integer(getattr(statement, text)) for text in texts}
                    self.windows[statement.name] = dataclasses.replace(statement, **numbers)
                case s.Constant(name, _, value):
                    self.tiles[name] = self.tile(value)
                case s.Load(name) if not is_on:
                    self.tiles[name] = [UNDEFINED] * self.sketch.each
                case _ if is_on:
                    self._do(statement)

    def _product(self, y):
        """Lane 16 q + r has A[r][q] and B[q][r] of each of four turns, and D[4 q + y][r]."""
        i, j = 4 * (self.number // 16) + y, self.number % 16
        return sum((self.offers[16 * k + i][0] * self.offers[16 * k + j][1]).sum(axis=0) for k in range(4))

    def _do(self, statement):
        match statement:
            case s.Mask(name, value, condition):
                xs = range(self.number * self.sketch.each, (self.number + 1) * self.sketch.each)
                masked = [evaluate(condition, self.names | {"x": x}) for x in xs]
                self.tiles[name] = [*map(np.where, masked, self.tile(value), self.tiles[name])]
            case s.Move(window, step):
                self.windows[window].origin += self.integer(step)
            case s.Assign(name, value):
                self.tiles[name] = self.tile(value)
            case s.Lookup(name, index):
                table, index = self.simulation.table, self.integer(index)
                if not 0 <= index < len(table):
                    self.simulation.fault("out of bounds", ("table", index))
                self.names[name] = table[index % len(table)]
            case s.Load(name, window, fill):
                w, fill = self.windows[window], np.full(INPUTS, float(self.integer(fill)))
                self.tiles[name] = [self._touch("load", w, at, fill) for at in self._places(w, w.width)]
            case s.Store(window, value, is_atomic):
                w = self.windows[window]
                if is_atomic and self.sketch.wave_size == 32:  # gfx1100 adds through a raw pointer
                    w = dataclasses.replace(w, space="generic")
                for at, element in zip(self._places(w, w.width), self.tile(value)):
                    self._touch("update" if is_atomic else "store", w, at, element)
            case s.AsyncLoad(lds_window, window):
                w = self.windows[window]
                there = dataclasses.replace(self.windows[lds_window], partition=w.partition)
                for y, (a, b) in enumerate(zip(self._places(w, w.width), self._places(there, w.width))):
                    self.under_way += [[]] * (y % w.width == 0)
                    value = self._touch("load", w, a, np.zeros(INPUTS), self.under_way[-1])
                    self._touch("store", there, b, value, self.under_way[-1])
            case s.Fence(count):
                while len(self.under_way) > count:
                    for event in self.under_way.pop(0):
                        event.end = self.now()

    def _places(self, w, width):
        """Where each element is, or None. Only a vector's first is located and meets the pads."""
        for y in range(self.sketch.each):
            first, lane = y - y % width, y % width
            if w.layout == "blocked":
                x = w.origin + w.partition * self.sketch.each + first - w.left_pad
            else:
                x = w.origin + first * self.sketch.threads + w.partition - w.left_pad
            is_masked = (w.left_pad and x < 0) or (w.right_pad and x >= w.length)
            start, span = x * w.stride, (w.length - 1) * w.stride + 1
            is_dropped = w.space == "global" and (start < 0 or start + lane >= span)
            is_padding = (w.left_pad and x + lane < 0) or (w.right_pad and x + lane >= w.length)
            is_apart = w.stride != 1 or w.layout == "striped"
            is_cut = w.space == "global" and start < 0 <= start + lane
            if lane and (is_apart or is_cut or bool(is_masked) != bool(is_padding)):
                self.simulation.fault("unsafe vector", (w.name, x))
            if not (is_masked or is_dropped or is_padding or 0 <= x + lane < w.length):
                self.simulation.fault("overhang", (w.name, x))
            yield None if is_masked or is_dropped else w.pointer + start + lane

    def _touch(self, op, w, at, value, vector=None):
        """Gives what is in that place. If there is no place, that is `value`."""
        if at is None:
            return value
        simulation, words = self.simulation, range(at * WORDS[w.dtype], (at + 1) * WORDS[w.dtype])
        in_lds = w.buffer == "lds"
        if at < 0 or words.stop > (self.sketch.lds if in_lds else len(simulation.after[w.buffer])):
            simulation.fault("out of bounds", (w.buffer, at))
            if op != "load" and w.buffer == self.sketch.goal.destination:
                simulation.fault("stray write", (w.buffer, at))
            return UNDEFINED
        start = self.now()
        end = start if vector is None else (math.inf, math.inf)
        event = Event(op, self.block, self.number, value, start, end, vector is not None)
        if vector is not None:
            vector.append(event)
        for word in words:
            simulation.log[(w.buffer, word, self.block) if in_lds else (w.buffer, word)].append(event)
        if not in_lds:
            array = simulation.after[w.buffer]
            if op != "load":
                array[at] = value if op == "store" else array[at] + value
            return array[at].copy()
        held = [self.lds.get(word, (w.dtype, UNDEFINED)) for word in words]
        is_whole = all(dtype == w.dtype for dtype, _ in held)
        if op != "store" and not is_whole:
            simulation.fault("other type", ("lds", at))
        old = held[0][1] if is_whole else UNDEFINED
        if op != "load":
            self.lds.update(dict.fromkeys(words, (w.dtype, value if op == "store" else old + value)))
        return old
