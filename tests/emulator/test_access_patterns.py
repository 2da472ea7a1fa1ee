"""Random accesses, against a checker that keeps every access to every byte and compares all pairs."""

import functools
import itertools
import random
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pytest

from layoutalg.emulator import dispatch, history, races
from tests.support.compiling import launch_of

BYTES, IDLE, WAVE = 64, -1000, 64
WHAT = [
    ("barrier", 0),
    *itertools.product(("load", "store"), (1, 2, 4, 8)),
    ("atomic", 4),
    ("atomic load", 4),
]


class Step(NamedTuple):
    kind: str
    width: int
    in_lds: bool
    by_block: bool
    entries: dict  # (block, thread) -> (offset, value)


class Pattern(NamedTuple):
    blocks: int
    threads: int
    in_batch: int
    clears: bool
    steps: list


def pattern(seed):
    """Few threads, few places and few values, so that about half of all patterns have no race."""
    rng = random.Random(seed)
    blocks, threads = rng.choice((1, 1, 2, 3)), rng.choice((2, 66, 66, 130))
    actors = [each for each in (0, 1, 64, 65, 129) if each < threads]
    actors = rng.sample(actors, rng.randint(2, min(3, len(actors))))
    kinds = rng.choice((WHAT, WHAT[:9], WHAT[:1] * 2 + WHAT[1:], [WHAT[n] for n in (0, 3, 7, 7)], WHAT[5:9]))
    spaces, span = rng.choice(((True,), (False,), (True, False))), rng.choice((8, 8, 16, BYTES))
    values = rng.choice(((0x0101010101010101,), (0, 1), (0, 0, 0, 0, 1), (0, 256, 2**32)))
    steps = []
    for _ in range(rng.randint(2, 7)):
        (kind, width), by_block, entries = rng.choice(kinds), rng.random() < 0.6, {}
        for _ in range(rng.choice((1, 1, 2, 3)) * (kind != "barrier")):
            offset = rng.randrange(0, span, width if "atomic" in kind or rng.random() < 0.9 else 1)
            offset = rng.choice((-width, BYTES)) if rng.random() < 0.01 else min(offset, BYTES - width)
            thread, value = rng.choice(actors), rng.choice(values)
            for block in [rng.randrange(blocks)] if by_block else range(blocks):
                entries[block, thread] = offset, value
        steps.append(Step(kind, width, rng.choice(spaces), by_block, entries))
    return Pattern(blocks, threads, rng.choice((1, 2, 3)), rng.random() < 0.8, steps)


class Access(NamedTuple):
    step: int
    epoch: int
    block: int
    thread: int
    kind: str
    byte: int | None


def is_concurrent(a, b, in_lds):
    if (a.block, a.epoch) != (b.block, b.epoch):
        return a.block != b.block
    if a.kind == b.kind == "store" and (not in_lds or a.step == b.step):
        return a.thread != b.thread
    return a.thread // WAVE != b.thread // WAVE


def is_race(a, b, accesses, in_lds):
    if not is_concurrent(a, b, in_lds) or ("load" in a.kind and "load" in b.kind):
        return False
    if a.kind == b.kind == "store":
        return a.byte != b.byte
    if {a.kind, b.kind} == {"load", "store"}:
        load = a if a.kind == "load" else b
        # If its own wave has stored there, only a store of another value matters, and those two race.
        return not any(
            own.kind == "store"
            and own.step < load.step
            and (own.block, own.epoch, own.thread // WAVE) == (load.block, load.epoch, load.thread // WAVE)
            for own in accesses
        )
    return not ("atomic" in a.kind and "atomic" in b.kind)


def expected(case):
    """The kinds of fault; and, if there is none, what each load sees and what the buffer holds in the end."""
    kinds, log, epoch = set(), defaultdict(list), 0
    seen = np.zeros((len(case.steps), case.blocks, case.threads), np.uint64)
    memories = {block: [0 if case.clears else None] * BYTES for block in range(case.blocks)}
    memories["global"] = [0] * BYTES
    for number, step in enumerate(case.steps):
        epoch += step.kind == "barrier"
        for (block, thread), (offset, value) in sorted(step.entries.items()):
            if not 0 <= offset < BYTES:
                kinds.add("out_of_bounds")
                continue
            owner, place = block if step.in_lds else "global", slice(offset, offset + step.width)
            old = memories[owner][place]
            held = int.from_bytes(bytes(byte or 0 for byte in old), "little")
            new = list(((value + held * (step.kind == "atomic")) % 2**64).to_bytes(8, "little"))[: step.width]
            if "load" in step.kind:
                seen[number, block, thread] = held
                kinds |= {"uninitialised"} if None in old else set()
            else:
                memories[owner][place] = [None] * 4 if step.kind == "atomic" and None in old else new
            for n, byte in enumerate(new):
                log[owner, offset + n].append(Access(number, epoch, block, thread, step.kind, byte))
    for (owner, _), accesses in log.items():
        if any(is_race(a, b, accesses, owner != "global") for a, b in itertools.combinations(accesses, 2)):
            kinds.add("race")
    return kinds, seen, memories["global"]


@functools.cache
def compiled():
    return launch_of("accesses.cpp", "launch")


def check(case, monkeypatch):
    monkeypatch.setattr(dispatch, "BATCH_THREADS", case.in_batch * -(-case.threads // WAVE) * WAVE)
    count, each_step = len(case.steps), case.blocks * case.threads
    steps, entries = np.zeros((count, 4), np.int32), np.full((count, case.blocks, case.threads, 2), IDLE)
    for n, step in enumerate(case.steps):
        steps[n] = WHAT.index(step[:2]), step.in_lds, n * each_step, case.threads * step.by_block
        for (block, thread), entry in step.entries.items():
            entries[n, block, thread] = entry
    shared, seen = np.zeros(BYTES, np.int8), np.zeros(entries.shape[:3], np.uint64)
    sizes = {"count": count, "clears": int(case.clears), "blocks": case.blocks, "threads": case.threads}
    run = compiled().subs(sizes).run(steps, entries, shared, seen)
    found, (kinds, loaded, left) = {fault.kind for fault in run.faults}, expected(case)
    # What a racing load sees depends on the schedule.
    unsure = {"uninitialised"} if "race" in kinds else set()
    assert found - unsure == kinds - unsure, (case, run)
    if not kinds:
        assert np.array_equal(seen, loaded) and shared.view(np.uint8).tolist() == left, case
    return kinds


@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 6000), marks=pytest.mark.campaign)], ids=str
)
def test_random_patterns(seeds, monkeypatch):
    outcomes = [check(pattern(seed), monkeypatch) for seed in seeds]
    assert outcomes.count(set()) > len(seeds) / 4 < outcomes.count({"race"})
    assert set().union(*outcomes) == {"race", "out_of_bounds", "uninitialised"}


def written(blocks, in_lds, *steps):
    """Each step is a kind, a block, a thread and a value, for the first word; or None, for a barrier."""
    barrier = Step("barrier", 0, False, False, {})
    made = [Step(s[0], 4, in_lds, True, {s[1:3]: (0, s[3])}) if s else barrier for s in steps]
    return Pattern(blocks, 130, blocks, True, made)


PATTERNS = {
    "a lane changes what two have stored": (
        written(1, False, ("store", 0, 0, 5), ("store", 0, 1, 5), ("store", 0, 1, 6)),
        {"race"},
    ),
    "a store equals only the last of two": (
        written(1, True, ("store", 0, 0, 2), ("load", 0, 0, 0), ("store", 0, 0, 1), ("store", 0, 64, 1)),
        {"race"},
    ),
    "a reader of another block is remembered": (
        written(2, False, ("load", 0, 0, 0), ("load", 1, 0, 0), ("load", 1, 64, 0), None, ("store", 1, 0, 1)),
        {"race"},
    ),
    "a wave reads its own store after many equal ones": (
        written(
            1, True, ("store", 0, 0, 1), *[("store", 0, t, 1) for t in (64, 129) * 40], ("load", 0, 0, 0)
        ),
        set(),
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_chosen_patterns(name, monkeypatch):
    case, kinds = PATTERNS[name]
    assert check(case, monkeypatch) == kinds


BREAKAGES = {
    "one tag is kept": (history.History, "_keep_furthest", lambda *_: None),
    "the latest rival is kept": (history.History, "_distances", lambda _, tags, __: np.ones(tags.shape, int)),
    "replaced stores are forgotten": (history.History, "replace_stores", lambda *_: None),
    "joint stores are forgotten": (history.History, "_keep_joint_stores", lambda *_: None),
    "lanes store in order": (history.History, "_together", lambda *_: WAVE),
    "every load is the wave's own": (history.History, "is_own", lambda _, at, __: np.ones(at.shape, bool)),
    "early reads are lost": (
        races.RaceFinder,
        "watches",
        lambda self, it: it.space == "lds" or it in self._written,
    ),
}


@pytest.mark.parametrize("name", BREAKAGES)
def test_a_broken_detector_is_noticed(name, monkeypatch):
    monkeypatch.setattr(*BREAKAGES[name])
    with pytest.raises(AssertionError):
        for case in itertools.chain((case for case, _ in PATTERNS.values()), map(pattern, range(500))):
            check(case, monkeypatch)
