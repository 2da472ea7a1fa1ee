"""Both readers against what C++ does: random programs that are compiled and run, and CK's own policies.

python -m tests.tools.differential [--programs 5000] [--first 0] [--no-policies] [--compiler PATH]
"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import layoutalg as la
from layoutalg.cpp.compiler.driver import Build
from layoutalg.cpp.compiler.toolchain import find_compiler
from layoutalg.cpp.readers import Readers
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import as_expr
from tests.reference import load
from tests.support.ck import ck_include
from tests.support.cpp_programs import HEAD, INPUTS, program

BATCH = 500
# Each sample runs in a process of its own: static locals start afresh, and undefined behaviour ends only it.
_MAIN = r"""
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
using namespace ck_tile;
template <class D> void describe(const D& d) {
    if constexpr(requires { D::NDimX; }) {
        printf(" %d %d", D::hs_lengthss_[number<0>{}][0], D::hs_lengthss_[number<0>{}][1]);
    } else {
        constexpr index_t rank = D::get_num_of_dimension();
        array<index_t, rank> lengths;
        static_for<0, rank, 1>{}([&](auto i) { lengths(i) = d.get_length(i); if(lengths[i] < 1) _exit(0); });
        for(index_t i = 0; i < rank; ++i) printf(" %d", lengths[i]);
        printf(" %ld", long(d.get_element_space_size()));
        for(long step = 0; step < 4; ++step) {
            array<index_t, rank> index;
            for(index_t i = 0; i < rank; ++i) index(i) = (lengths[i] - 1) * ((step + i) % 4) / 3;
            const auto at = make_tensor_coordinate(d, index);
            if(coordinate_has_valid_offset(d, at)) printf(" %d", at.get_offset()); else printf(" masked");
        }
    }
}
template <class R, class B> void run(R (*make)(index_t, B, const Shape&, bool), int seed,
                                     std::array<int, 60> all) {
    for(int sample = 0; sample < 10; ++sample) {
        const int* v = &all[6 * sample];
        if(fork() == 0) {
            printf("%d %d", seed, sample);
            describe(make(v[0], v[1], Shape{v[2], {v[3], v[4]}}, v[5]));
            printf("\n");
            fflush(stdout);
            _exit(0);
        }
        wait(nullptr);
    }
}
int main() {
    static char buffer[4096];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
"""
_TRAPS = "signed-integer-overflow,shift,integer-divide-by-zero"


def run_natively(programs, header, compiler):
    """What each sample prints. One with undefined behaviour or an empty dimension prints nothing."""
    values = {each: ", ".join(str(value) for sample in each.samples for value in sample) for each in programs}
    calls = [f"run(p{each.seed}::{each.name}, {each.seed}, {{{values[each]}}});" for each in programs]
    source, binary = header.with_name("main.cpp"), header.with_name("main")
    source.write_text("\n".join([f'#include "{header.name}"', _MAIN, *calls, "}"]))
    build = Build(str(source), find_compiler(compiler, "gfx942"), "gfx942", [ck_include()], {})
    flags = [
        "--cuda-host-only",
        "-O0",
        "-fPIC",
        "-ffunction-sections",
        f"-fsanitize={_TRAPS}",
        f"-fsanitize-trap={_TRAPS}",
    ]
    subprocess.run([*build.command(flags), "-c", "-o", f"{binary}.o"], check=True)
    linker = [build.compiler.command[0], "c++"] if build.compiler.is_wheel else ["g++"]
    subprocess.run([*linker, "-Wl,--gc-sections", f"{binary}.o", "-o", binary], check=True)
    lines = subprocess.run([binary], check=True, capture_output=True, text=True).stdout.splitlines()
    return {(int(seed), int(sample)): words for seed, sample, *words in map(str.split, lines)}


def _point(reading, values):
    """An evaluator, if the reading claims these values; None if it assumes others."""
    facts = [
        *reading.layout.assumptions,
        *(note.condition for note in reading.trail if note.condition is not None),
    ]
    symbols = {*reading.layout.size_symbols.values(), *reading.minimums, *symbols_in(tuple(facts))}
    point = {symbol: values[_input(symbol.name)] for symbol in symbols}
    if any(symbol.minimum is not None and value < symbol.minimum for symbol, value in point.items()):
        return None
    if any(values[_input(name)] != value for name, value in reading.case):
        return None
    return Evaluator(point) if all(map(Evaluator(point).holds, facts)) else None


def _input(name):
    return "s.d[0]" if name.startswith("s.Dim") else name


def _overflows(readings, values):
    for expr, bits in (each for reading in readings for each in reading.fitting):
        value = Evaluator({symbol: values[symbol.name] for symbol in expr.symbols})(expr)
        if not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
            return True
    return False


def _description(layout, point):
    """What `describe` prints."""
    if isinstance(layout, la.TileDistribution):
        return [str(length) for length in layout.encoding.hs[0]]
    lengths = [point(as_expr(length)) for length in layout.lengths]
    words = [*lengths, point(as_expr(layout.element_space_size))]
    for step in range(4):
        walk = layout.walk(tuple((length - 1) * ((step + i) % 4) // 3 for i, length in enumerate(lengths)))
        is_valid = walk.unmasked if isinstance(walk.unmasked, bool) else point.holds(walk.unmasked)
        words.append(point(as_expr(walk.bottom[0])) if is_valid else "masked")
    return [str(word) for word in words]


def _judge(each, readings, compiled, printed):
    """Why the readings are wrong, if they are, and the number of samples that were compared."""
    compared = 0
    is_whole = bool(readings) and all(
        reading.layout is not None and all(note.condition is None for note in reading.trail)
        for reading in readings
    )
    for number, sample in enumerate(each.samples):
        values = dict(zip(INPUTS, sample))
        if (expected := printed.get((each.seed, number))) is None or _overflows(compiled, values):
            continue
        points = [(one.layout, _point(one, values)) for one in readings if one.layout is not None]
        claims = [_description(layout, point) for layout, point in points if point is not None]
        compared += bool(claims)
        if wrong := [claim for claim in claims if claim != expected]:
            return f"at {values} it prints {expected}, and was read as {wrong[0]}", compared
        if is_whole and not claims and min(sample) >= 1:
            return f"no case covers {values}", compared
    return (None if readings else "it was passed over in silence"), compared


def compare_programs(seeds, compiler=None):
    """Counts for each reader, and a description of each misread."""
    programs = [program(seed) for seed in seeds]
    text = HEAD + "".join(each.text for each in programs)
    counts, misreads, found = defaultdict(Counter), [], {}
    with tempfile.TemporaryDirectory() as folder:
        (header := Path(folder, "programs.hpp")).write_text(text)
        printed = run_natively(programs, header, compiler)
    for reader, choice in (("compiler", compiler), ("hand-written", "none")):
        found[reader] = defaultdict(list)
        for reading in Readers(text, "<text>", [ck_include()], "gfx942", compiler=choice).read({}).readings:
            found[reader][reading.name.split()[0].partition("#")[0]].append(reading)
        for each in programs:
            readings = found[reader][each.name]
            fault, compared = _judge(each, readings, found["compiler"][each.name], printed)
            if reader == "compiler" and not all(reading.compiler for reading in readings):
                fault = f"the compiler was not asked: {readings[0].unconfirmed or readings[0].error}"
            is_read = all(reading.layout is not None for reading in readings)
            counts[reader]["misread" if fault else "read" if is_read else "refused"] += 1
            counts[reader]["samples compared"] += compared
            misreads += [f"{reader}, seed {each.seed}: {fault}\n{each.text}"] * bool(fault)
    return counts, misreads


def _agrees(layout, case):
    if case["kind"] == "distribution":
        return layout.encoding == la.TileDistributionEncoding(**case["encoding"])
    lengths, strides = layout.get_top_dimension_safe_vector_length_strides()
    found = {
        "lengths": list(layout.get_lengths()),
        "element_space_size": layout.get_element_space_size(),
        "offsets_sha256": hashlib.sha256(layout.offsets().astype("<i8").tobytes()).hexdigest(),
        "vector_lengths": list(lengths),
        "vector_strides": list(strides),
    }
    return all(case[key] == value for key, value in found.items())


def compare_policies(cases, compiler=None):
    """A description of each row that is not reproduced. The rows of one header and target share a compile."""
    groups, faults = defaultdict(list), []
    for case in cases:
        groups[case["header"], case["target"]].append(case)
    for (name, target), group in groups.items():
        header = ck_include() / name
        readers = Readers(header.read_text(), str(header), [ck_include()], target, compiler=compiler)
        readers.prepare([(case["defines"], case["function"]) for case in group])
        for case in group:
            (reading,) = readers.read(case["defines"], case["function"]).readings
            if reading.layout is None or not _agrees(reading.layout, case):
                faults.append(f"{case['id']}: {reading.error or 'the layout differs'}")
            elif compiler != "none" and not reading.compiler:
                faults.append(f"{case['id']}: {reading.unconfirmed}")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--no-policies", action="store_true")
    parser.add_argument("--compiler")
    given = parser.parse_args()
    totals, faults, end = defaultdict(Counter), [], given.first + given.programs
    for start in range(given.first, end, BATCH):
        counts, misreads = compare_programs(range(start, min(start + BATCH, end)), given.compiler)
        faults += misreads
        print(*misreads, sep="\n", end="")
        for reader, count in counts.items():
            totals[reader] += count
            print(
                f"up to seed {min(start + BATCH, end)}, {reader}: {dict(sorted(totals[reader].items()))}",
                flush=True,
            )
    cases = [] if given.no_policies else load("policies_2025")
    for reader, compiler in (("hand-written", "none"), ("compiler", given.compiler)) if cases else ():
        faults += (wrong := compare_policies(cases, compiler))
        print(*wrong, f"policies, {reader}: {len(cases) - len(wrong)} of {len(cases)}", sep="\n", flush=True)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
