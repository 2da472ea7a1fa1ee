"""Writes slices.jsonl.gz: what CK's `slice_distribution_from_x` returns, or that it does not compile.

python -m tests.tools.make_slices
"""

import math
import random
import re

from tests.reference.clang import Refusal, compile_cases, save, sequence

RANDOM_CASES = 400
PRELUDE = """
extern "C" __device__ void report(int);
template <int... Values> __device__ void report_all(sequence<Values...>) { (report(Values), ...); }
template <typename E, typename Begins, typename Ends> __device__ void slice_of() {
    constexpr auto whole = make_static_tile_distribution(E{});
    constexpr auto r = detail::slice_distribution_from_x(whole, Begins{}, Ends{});
    using Hs = typename decltype(r[number<0>{}].get_static_tile_distribution_encoding())::HsLengthss;
    constexpr auto hs = unpack([](auto... h) { return merge_sequences(h...); }, Hs{});
    report_all(merge_sequences(hs, r[number<1>{}], r[number<2>{}]));
}
"""


def encoding(hs, ps, ys, rs=()):
    """`ps` and `ys` hold (major, minor) pairs."""
    return {
        "rs_lengths": list(rs),
        "hs_lengthss": [list(h) for h in hs],
        "ps_to_rhss_major": [[major for major, _ in p] for p in ps],
        "ps_to_rhss_minor": [[minor for _, minor in p] for p in ps],
        "ys_to_rhs_major": [major for major, _ in ys],
        "ys_to_rhs_minor": [minor for _, minor in ys],
    }


def every_tiling():
    """H = (2, 4, 8) with each component in turn on the threads, cut into equal parts of each size."""
    for on_threads in range(3):
        e = encoding([(2, 4, 8)], [[(1, on_threads)]], [(1, m) for m in range(3) if m != on_threads])
        for length in (4, 8, 16, 32, 64):
            for begin in range(0, 64, length):
                yield e, [begin], [begin + length]


def random_slice(rng):
    rank = rng.choice((1, 2, 2, 3))
    hs = [rng.choices((1, 2, 2, 3, 4, 4, 6, 8), k=rng.randint(1, 5 - rank)) for _ in range(rank)]
    rs = [2] * (rng.random() < 0.25)
    ps, ys = [[(0, 0)] * len(rs), []], []
    begins, ends = [], []
    for major, h in enumerate(hs, 1):
        is_y = [rng.random() < 0.6 for _ in h]
        is_y[rng.randrange(len(h))] |= rng.random() < 0.9
        for minor in range(len(h)):
            (ys if is_y[minor] else rng.choice(ps)).append((major, minor))
        whole = math.prod(h)
        threads = math.prod(n for n, own in zip(h, is_y) if not own)
        lengths = [n for n in range(threads, whole + 1, threads) if whole % n == 0]
        length = rng.choice(lengths) if rng.random() < 0.9 else rng.randint(1, whole)
        begins.append(rng.randrange(0, whole - length + 1, length if rng.random() < 0.8 else 1))
        ends.append(-1 if begins[-1] + length == whole and rng.random() < 0.5 else begins[-1] + length)
    if not ys or not any(ps):
        return random_slice(rng)
    rng.shuffle(ys)
    return encoding(hs, [p for p in ps if p], ys, rs), begins, ends


def measure(slices):
    def spelt(lists):
        nested = lists and isinstance(lists[0], list)
        return f"tuple<{', '.join(map(sequence, lists))}>" if nested else sequence(lists)

    cases = []
    for e, begins, ends in slices:
        kind = f"tile_distribution_encoding<{', '.join(map(spelt, e.values()))}>"
        cases.append(f"() {{ slice_of<{kind}, {sequence(begins)}, {sequence(ends)}>(); }}")
    for number, ((e, begins, ends), result) in enumerate(zip(slices, compile_cases(PRELUDE, cases))):
        record = {"id": f"slice-{number:03}", "input": e, "begins": begins, "ends": ends}
        if isinstance(result, Refusal):
            record["error"] = result.place
        else:
            numbers = map(int, re.findall(r"@report\(i32 noundef (-?\d+)", result))
            record["hs_lengthss"] = [[next(numbers) for _ in h] for h in e["hs_lengthss"]]
            for name in ("y_origins", "y_lengths"):
                record[name] = [next(numbers) for _ in e["ys_to_rhs_major"]]
        yield record


def main():
    rng = random.Random(0)
    save("slices", measure([*every_tiling(), *(random_slice(rng) for _ in range(RANDOM_CASES))]))


if __name__ == "__main__":
    main()
