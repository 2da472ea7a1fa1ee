"""The soundness campaigns.

    python -m tests.tools.campaign --chains 100000 --jobs 2     each tier, alone, against brute force
    python -m tests.tools.campaign --kernels 1000               `check` and `run` against the simulator

Case n is made from seed n, so `--first n --chains 1 --verbose` shows a reported disagreement again.
Odd chains are symbolic: a proof or a condition is then tried at many sizes, and a counterexample at its own.
"""

import argparse
import dataclasses
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import layoutalg as la
from layoutalg.expr.budget import UNITS_PER_SECOND, Budget
from layoutalg.expr.conditions import FALSE
from layoutalg.strategies.chains import Chain
from layoutalg.strategies.chooser import Chooser
from layoutalg.verify.search.decide import Repair, decide
from layoutalg.verify.trusted.proof import TIERS
from layoutalg.verify.trusted.properties import PROPERTIES
from tests.support.oracle import Table
from tests.support.random_kernels import FAMILIES, random_sketch
from tests.support.sketches import LEAST, source
from tests.support.trials import trial

LARGEST_SIZES = (1, 2, 2, 3, 3, 4, 5, 8)  # one draw of all the sizes under each
# For one question. A tier alone spends most of its time on questions that it cannot decide.
SECONDS = {"rules": 0.04, "exact": 0.02, "z3": 0.1, "all": 10}
MAX_BRUTE_FORCE = 1500
PROMISES = (None, None, None, "injective", "bijective")
NAMES = ("padding_valid", "injective", "bijective", "vector_safe", "aligned", "equivalent", "fits_index_type")


def near_copy(d, rng):
    """The same descriptor with one more stage, which may or may not change it."""
    lengths = d.lengths
    dims = [(dim,) for dim in range(len(lengths))]
    changed = rng.randrange(len(lengths))
    n, margin = lengths[changed], rng.choice((0, 0, 1))
    transforms = [la.make_pass_through_transform(length) for length in lengths]
    transforms[changed] = rng.choice(
        [
            la.make_pad_transform(n, margin, -margin),
            la.make_modulo_transform(n + margin, n),
            la.make_modulo_transform(2, n),
            la.make_offset_transform(n, margin),
        ]
    )
    return la.transform_tensor_descriptor(d, transforms, dims, dims)


@dataclasses.dataclass
class Case:
    name: str
    layouts: tuple
    arguments: tuple
    by_stages: bool = True  # off for some, since the stages would keep most bijections from the rules

    @classmethod
    def from_seed(cls, seed):
        rng = random.Random(seed)
        d = Chain(Chooser(rng.randint), rng.choice(PROMISES), seed % 2 == 1, 256).build(4)
        name = rng.choice(NAMES)
        if name in ("vector_safe", "aligned"):
            return cls(name, (d,), (rng.randrange(len(d.top)), rng.choice((2, 2, 4, 3))))
        if name == "equivalent":
            return cls(name, (d, near_copy(d, rng)), ())
        return cls(name, (d,), (rng.choice((5, 7, 9, 32)),) * (name == "fits_index_type"), seed % 4 < 2)

    def decide(self, tiers, seconds, with_condition=False):
        question = PROPERTIES[self.name](*self.layouts, *self.arguments)
        if not self.by_stages:
            claims = tuple(dataclasses.replace(claim, stagewise=FALSE) for claim in question.claims)
            question = dataclasses.replace(question, claims=claims)
        widths = self.arguments[1:]
        return decide(
            question,
            Budget(units=seconds * UNITS_PER_SECOND),
            Repair(self.layouts, widths, []) if with_condition else None,
            tiers,
        )

    def truth(self, sizes, condition=None):
        """None where the sizes are outside the assumptions, or too large to look at."""
        try:
            layouts = [(d if condition is None else d.assuming(condition)).subs(sizes) for d in self.layouts]
        except la.LayoutError:
            return None
        first, *others = map(Table, layouts)
        if first.count > MAX_BRUTE_FORCE:
            return None
        return getattr(first, self.name)(*others, *self.arguments)

    def many_sizes(self, seed):
        symbols, rng = self.layouts[-1].size_symbols, random.Random(seed)
        chosen = [
            tuple(rng.randint(s.minimum, largest) for s in symbols.values()) for largest in LARGEST_SIZES
        ]
        return [dict(zip(symbols, sizes)) for sizes in dict.fromkeys(chosen)]


def run_chain(seed, tier_sets, patience, verbose=False):
    """(counts, disagreements) for one chain."""
    case, counts, wrong, truths = Case.from_seed(seed), Counter(), [], {}
    kind = "symbolic" if seed % 2 else "concrete"

    def truth(sizes):
        key = tuple(sizes.items())
        if key not in truths:
            truths[key] = case.truth(sizes)
        return truths[key]

    for tiers in tier_sets:
        label = tiers[0] if len(tiers) == 1 else "all"
        verdict = case.decide(tiers, SECONDS[label] * patience, with_condition=label == "all")
        counts[label, kind, str(verdict.status)] += 1
        if verdict and any(truth(sizes) is False for sizes in case.many_sizes(seed)):
            wrong.append(f"chain {seed}: {label} proves {case.name} falsely")
        if verdict.status == "refuted" and truth(dict(verdict.counterexample.sizes)) is True:
            wrong.append(f"chain {seed}: {label} refutes {case.name} falsely")
        if (condition := verdict.sufficient) is not None:
            counts[label, kind, "conditions"] += 1
            if any(case.truth(sizes, condition) is False for sizes in case.many_sizes(seed)):
                wrong.append(f"chain {seed}: {condition} does not suffice for {case.name}")
        if verbose:
            print(f"chain {seed}, {label}:", *case.layouts, verdict, sep="\n")
    return counts, wrong


def run_kernel(seed, family, verbose=False):
    """(counts, disagreements) for one kernel."""
    sketch = random_sketch(seed, family=family)
    if verbose:
        print(source(sketch))
    status, wrong = trial(sketch)
    kind = "concrete" if sketch.known.keys() == LEAST.keys() else "symbolic"
    return Counter([(kind, status)]), [f"kernel {seed}: {line}" for line in wrong]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--chains", type=int, default=100_000)
    parser.add_argument("--kernels", type=int, default=0, help="in place of chains")
    parser.add_argument("--family", choices=FAMILIES, help="of the kernels; the default is a mix")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--patience", type=float, default=1, help="multiplies each budget of work")
    parser.add_argument("--tiers", nargs="+", default=TIERS, choices=[*TIERS, "all"], help="all: together")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    tier_sets = [TIERS if tier == "all" else (tier,) for tier in options.tiers]
    work = partial(run_chain, tier_sets=tier_sets, patience=options.patience, verbose=options.verbose)
    cases, total = ("kernels", options.kernels) if options.kernels else ("chains", options.chains)
    work = partial(run_kernel, family=options.family, verbose=options.verbose) if options.kernels else work
    totals, disagreements = Counter(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        seeds = range(options.first, options.first + total)
        for done, (counts, wrong) in enumerate(pool.map(work, seeds, chunksize=10), 1):
            totals += counts
            disagreements += len(wrong)
            for line in wrong + [f"{done} {cases}"] * (done % 5000 == 0):
                print(line, flush=True)
    for key, count in sorted(totals.items()):
        print(*key, count)
    print(f"{total} {cases}, {disagreements} disagreements")
    return int(disagreements > 0)


if __name__ == "__main__":
    sys.exit(main())
