"""Certificates: saved, replayed elsewhere, and rejected once they no longer prove a true claim."""

import contextlib
import copy
import json
import math
import os
import pickle
import random
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings

import layoutalg as la
from layoutalg import verify
from layoutalg.cli.main import main
from layoutalg.expr.budget import BRIEF, TOTAL, Budget
from layoutalg.expr.conditions import Literal, equal
from layoutalg.expr.terms import ONE, ZERO, Expr, Symbol, as_expr
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.strategies import windows
from layoutalg.verify.trusted import certificate, properties
from layoutalg.verify.trusted.certificate import Certificate, digest, save_all
from layoutalg.verify.trusted.codec import Decoder, Encoder
from layoutalg.verify.trusted.proof import TIERS, Proof
from layoutalg.verify.trusted.replay import Rejected, _question, replay
from layoutalg.verify.trusted.sequent import Apply, Define, Enumerate, Replace, Split
from tests.support.oracle import distribution_is_bijective
from tests.support.trees import built, generators, random_test
from tests.tools import format_samples as samples
from tests.tools.campaign import Case
from tests.tools.format_samples import N, path_of, staged, strided

STORED = {name: json.loads(path_of(name).read_text())["certificates"] for name in samples.SAMPLES}
OVERLAPPING = strided((3, 3), (1, 1))
I0 = Symbol.index("i0")


def record_of(made):
    return json.loads(made.to_json())["certificates"][0]


def is_accepted(record, units=TOTAL):
    try:
        return bool(replay(record, Budget(units=units)))
    except Rejected:
        return False


def resealed(record):
    return record | {"sha256": digest(record)}


def written(tmp_path, *records):
    path = tmp_path / "proof.json"
    path.write_text(json.dumps({"format_version": 1, "certificates": records}))
    return str(path)


def with_steps(question, *steps):
    """A certificate that offers these steps for each claim, whether or not they prove it."""
    sizes = dict.fromkeys(question.symbols, 1)
    proofs = tuple(Proof((None,) * len(claim.unless), steps) for claim in question.claims)
    return record_of(Certificate(question, sizes, proofs))


def test_another_process_replays_every_kind_and_loads_no_search(tmp_path):
    view = la.make_naive_tensor_view_packed("float16", (128 * N,), address_space="global")
    window = samples.verdicts_of(la.check(la.make_tile_window(view, (128,), (0,), samples.LANES)))
    verdicts = [*samples.layouts(), *samples.launch(), *window]
    assert window
    assert {verdict.tier for verdict in verdicts} == set(TIERS)
    save_all(tmp_path / "all.json", [verdict.certificate for verdict in verdicts])
    script = """
import sys
from layoutalg.cli.main import main
status = main(["replay", sys.argv[1]])
assert not [name for name in sys.modules if "verify.search" in name or name == "sympy"]
sys.exit(status)
"""
    for seed in ("1", "2"):
        command = [sys.executable, "-c", script, tmp_path / "all.json"]
        done = subprocess.run(
            command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.count("accepted") == len(verdicts)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_proved_replays(seed):
    verdict = Case.from_seed(seed).decide(TIERS, 0.5)
    assert (verdict.certificate is not None and is_accepted(record_of(verdict.certificate))) == bool(verdict)


@settings(max_examples=settings().max_examples // 8)
@given(windows())
def test_what_is_proved_of_a_window_replays(window):
    verdicts = [finding.verdict for finding in la.check(window).findings if finding.verdict]
    records = [record_of(verdict.certificate) for verdict in verdicts if verdict.certificate]
    assert records
    assert all(map(is_accepted, records))


def test_check_writes_what_replay_accepts(tmp_path, capsys):
    source, saved = tmp_path / "rows.py", str(tmp_path / "rows.json")
    source.write_text(
        "import layoutalg as la\nN = la.symbols('N', 2)\nd = la.make_naive_tensor_descriptor_packed((N, 4))"
    )
    assert main(["check", str(source), "--assume", "N < 99", "--certificate", saved]) == 0
    capsys.readouterr()
    assert main(["replay", saved]) == 0
    assert ": padding valid, of (N, 4), assuming N >= 2 and N <= 98\n" in capsys.readouterr().out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_replays(tmp_path, encoding):
    path = tmp_path / "größe.json"
    verdict = pickle.loads(pickle.dumps(verify.injective(strided((la.symbols("größe"), 4), (4, 1)))))
    verdict.certificate.save(path)
    text = json.dumps(json.loads(path.read_text()), indent="\t", sort_keys=True, ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert main(["replay", str(path)]) == 0


def through_json(value):
    encoder = Encoder()
    stored, shared = json.loads(json.dumps([encoder.encode(value), encoder.shared], allow_nan=False))
    return Decoder(shared).decode(stored)


@given(generators)
def test_a_condition_is_stored_exactly(rng):
    condition = built(random_test(rng))
    assert through_json(condition) == condition


def test_deep_values_and_infinity_are_stored():
    expr, value = I0.expr, ir.Constant(-math.inf, "float32")
    for _ in range(400):
        expr, value = (3 * expr + 1) % 1009, ir.Applied(abs, (value,))
    assert through_json(expr) == expr
    assert ir.fold(through_json(value), lambda part, below: [*below[0], 1] if below else [part.value]) == [
        -math.inf,
        *[1] * 400,
    ]


def test_a_certificate_names_no_folder():
    assert through_json(Place("/home/someone/kernel.py", 3)) == Place("kernel.py", 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b"", "is not JSON"),
        (b"\xff\xfe\xfa", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        (b"9" * 5000, "is not JSON"),
        (b"[1]", "holds no certificate"),
        (b'{"format_version": 1, "reports": []}', "holds no certificate"),
        (b'{"format_version": 1, "certificates": []}', "holds no certificate"),
        (b'{"format_version": 1, "certificates": 7}', "holds no certificate"),
        (b'{"format_version": 3, "proofs": [{}]}', "format_version 3"),
        (b'{"certificates": [{}]}', "format_version None"),
        (b" " * 200_001, "over the limit"),
    ],
    ids=lambda value: ascii(value and value[:24]),
)
def test_what_is_no_certificate_file_is_bad_input(tmp_path, capsys, monkeypatch, content, message):
    monkeypatch.setattr(certificate, "MAX_FILE_BYTES", 200_000)
    if content is not None:
        (tmp_path / "proof.json").write_bytes(content)
    assert main(["replay", str(tmp_path / "proof.json")]) == 2
    assert message in capsys.readouterr().err


def test_one_rejected_certificate_fails_the_run(tmp_path, capsys):
    good = STORED["layouts"][0]
    renamed = resealed(good | {"claim": good["claim"] | {"property": "\x1b[2J\naccepted"}})
    assert main(["replay", written(tmp_path, good, None, [], {}, renamed, good)]) == 1
    labels = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert labels == ["accepted", *["REJECTED"] * 4, "accepted"]


def test_out_of_time_is_not_accepted(tmp_path, capsys):
    assert main(["replay", written(tmp_path, STORED["layouts"][0]), "--timeout", "0"]) == 3
    assert capsys.readouterr().out.startswith("UNKNOWN")


@pytest.mark.skipif(sys.platform == "win32", reason="needs an alarm")
def test_the_time_limit_holds_inside_one_step(tmp_path):
    """Replacing t in t**n multiplies n times, each time by a number with more digits."""
    t = Symbol.index("t")
    power = Expr({(t,) * 50_000: 1})
    steps = Define(t, as_expr(10**4000)), Define(Symbol.index("u"), power), Replace(((t, as_expr(10**4000)),))
    path = written(tmp_path, with_steps(properties.injective(OVERLAPPING), *steps))
    assert main(["replay", path, "--timeout", "0.5"]) == 3


FALSE_PROOFS = {
    "no steps": (),
    "a false premise": (Apply("nonzero", (ZERO,), (None,)),),
    "no evidence": (Apply("nonzero", (ZERO,), ()),),
    "a rule that does not exist": (Apply("trust_me", (), ()),),
    "defining an operation": (
        Define((I0.expr % 2).atom, as_expr(5)),
        Apply("division", (I0.expr, as_expr(2)), (None,)),
        Replace((((I0.expr % 2).atom, as_expr(5)),)),
    ),
    "fractions for terms": (Apply("bezout", (as_expr(2), ZERO, 0.5, ONE, 2.0, 0.0), (None,) * 4),),
    "a case left open": (Split(Literal(">=", ONE), ()),),
    "an enumeration that finds a collision": (Enumerate(tuple(map(Symbol.index, ("i0", "i1", "j0", "j1")))),),
}


@pytest.mark.parametrize("name", FALSE_PROOFS)
def test_a_well_sealed_proof_of_a_false_claim_is_rejected(name):
    assert not is_accepted(with_steps(properties.injective(OVERLAPPING), *FALSE_PROOFS[name]))


def test_each_claim_needs_its_proof():
    question = properties.bijective(strided((3, 3), (4, 1)))
    assert not is_accepted(record_of(Certificate(question, {}, (Proof((), None),) * 2)))


def test_contradictory_assumptions_prove_nothing():
    d, n = strided((N, 3), (1, 1)), Symbol.size("N").expr
    impossible = type(d)(d.steps, d.bottom, d.top, (equal(n, 2), ~equal(n, 2)))
    with pytest.raises(Rejected, match="example sizes"):
        replay(with_steps(properties.injective(impossible)), Budget())


def test_a_size_cannot_be_one_of_the_claims_variables():
    captured = staged(strided((3,), (1,)), la.make_offset_transform(3, -I0.expr))
    with pytest.raises(Rejected, match="depends on an index"):
        replay(with_steps(properties.padding_valid(captured)), Budget())


@pytest.mark.parametrize(
    "change",
    [
        {"top": (1,)},
        {"top": (1, 1)},
        {"bottom": (1,)},
        {"upper": (1, 1), "top": (1, 1)},
        {"upper": (1,), "top": (1,)},
    ],
    ids=str,
)
def test_a_graph_that_cannot_be_built_is_not_read(change):
    d = OVERLAPPING
    step = d.steps[0]._replace(upper=change.get("upper", d.top))
    with pytest.raises(ValueError, match="do not fit"):
        through_json(type(d)((step,), change.get("bottom", d.bottom), change.get("top", d.top)))


STORED_X, STORED_ZERO = {"symbol": ["x", None, False]}, {"terms": []}


@pytest.mark.parametrize(
    "stored",
    [
        {"terms": [[0.5, STORED_X]]},
        {"terms": [[1, STORED_ZERO]]},
        {"symbol": ["x", 0.5, False]},
        {"runtime": [0.5]},
        {"operation": ["+", STORED_ZERO, STORED_ZERO, []]},
        {"operation": ["[]", STORED_ZERO, STORED_ZERO, []]},
        {"operation": ["[]", STORED_ZERO, STORED_ZERO, [0.5]]},
        {"literal": [">", STORED_ZERO]},
        {"all": [0]},
        {"apply": ["bound", [0.5], [None]]},
        {"apply": ["bound", "p", [None]]},
        {"define": [{"operation": ["%", STORED_ZERO, STORED_ZERO, []]}, STORED_ZERO]},
        {"replace": [[[STORED_X]]]},
        {"proof": [[{"map": [[STORED_X, 0.5]]}], []]},
        {"proof": [[[]], []]},
    ],
    ids=str,
)
def test_a_field_of_the_wrong_type_is_not_read(stored):
    with pytest.raises((TypeError, ValueError), match=r"wrong type|there is no"):
        Decoder([]).decode(stored)


@pytest.mark.parametrize("arguments", [[-1, 4], [0, 4.0], [False, 4]], ids=str)
def test_arguments_are_whole_numbers(arguments):
    good = STORED["layouts"][0]
    with pytest.raises(Rejected, match="whole numbers"):
        replay(resealed(good | {"claim": good["claim"] | {"arguments": arguments}}), Budget())


def test_arguments_cannot_hide_among_the_layouts():
    good = STORED["layouts"][0]
    moved = {"layout": [*good["layout"], 0, 4], "claim": good["claim"] | {"arguments": []}}
    with pytest.raises(Rejected, match="wrong type"):
        replay(resealed(good | moved), Budget())


def test_shared_lists_cannot_multiply():
    with pytest.raises(TypeError, match="never shared"):
        Decoder([[1], *([{"ref": place}] * 2 for place in range(99))])


@pytest.mark.parametrize(
    "change",
    [
        {
            "claim": {
                "property": "vector_safe",
                "arguments": [0, 4],
                "text": "vector safe: 8 at a time along i0",
            }
        },
        {
            "claim": {
                "property": "vector_safe",
                "arguments": [-1, 4],
                "text": "vector safe: 4 at a time along i0",
            }
        },
        {"assumptions": []},
        {"example_sizes": {"M": 1, "N": 3}},
        {"example_sizes": {"M": 0, "N": 4}},
        {"example_sizes": {"M": 1.5, "N": 4}},
    ],
    ids=str,
)
def test_what_a_reader_sees_must_be_what_is_proved(change):
    assert is_accepted(STORED["layouts"][0])
    assert not is_accepted(resealed(STORED["layouts"][0] | change))


def slots(value):
    """Every (container, key) inside a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def damaged(record, rng):
    """Mostly a nearby number in the layout, which makes a well-formed claim that may be false."""
    record = copy.deepcopy(record)
    every = list(slots(record))
    numbers = [*slots(record["layout"]), *slots(record["claim"])] if rng.random() < 0.7 else every
    numbers = [(holder, key) for holder, key in numbers if type(holder[key]) is int]
    (holder, key), (source, place), kind = rng.choice(every), rng.choice(every), rng.random()
    if kind < 0.6:
        holder, key = rng.choice(numbers)
        holder[key] += rng.choice((-2, -1, 1, 2))
    elif kind < 0.7:
        del holder[key]
    elif kind < 0.85:
        holder[key] = copy.deepcopy(source[place])
    else:
        holder[key] = rng.choice((None, True, 0, -1, 0.5, 2**40, "", "x", [], {}, [[]], {"ref": 0}))
    return record


def question_of(record):
    subjects = Decoder(record["shared"]).decode(record["layout"])
    return _question(record["claim"]["property"], subjects, record["claim"]["arguments"], Budget())


def reworded(record):
    """The wording and the digest made to fit again, where the damage left a question."""
    with contextlib.suppress(Exception):
        question = question_of(record)
        record["claim"]["text"], record["assumptions"] = question.text, list(map(str, question.assumptions))
    return resealed(record)


def truths(record):
    """What brute force says of the claim, at some sizes. None where it cannot say."""
    question = question_of(record)
    if isinstance(layout := question.subjects[0], la.TileDistribution):
        sizes = dict(record["example_sizes"])
        return [
            distribution_is_bijective(layout.subs(sizes).encoding)
            if max(sizes.values(), default=0) < 99
            else None
        ]
    case = Case(question.name, question.subjects, question.arguments)
    values = [(1, 1), (2, 4), (3, 2), (4, 8), (2, 3), (0, 4)]
    return [case.truth(dict(zip((s.name for s in question.symbols), sizes))) for sizes in values]


@pytest.mark.parametrize("name", STORED)
def test_any_change_breaks_the_digest(name):
    rng = random.Random(0)
    for record in STORED[name] * 3:
        changed = damaged(record, rng)
        assert json.dumps(changed) == json.dumps(record) or not is_accepted(changed)


def test_a_damaged_certificate_with_a_fresh_digest_is_rejected_or_true():
    outcomes = Counter()
    for seed in range(16 * settings().max_examples):
        rng = random.Random(seed)
        record = reworded(damaged(rng.choice(STORED["layouts"]), rng))
        if is_accepted(record, BRIEF):
            found = truths(record)
            assert False not in found, f"seed {seed}"
            outcomes["true"] += True in found
        else:
            outcomes["rejected"] += 1
    assert min(outcomes["true"], outcomes["rejected"]) >= 50


def test_a_damaged_launch_gives_an_answer_and_no_traceback():
    answers = Counter()
    for seed in range(4 * settings().max_examples):
        rng = random.Random(seed)
        answers[is_accepted(reworded(damaged(rng.choice(STORED["launch"]), rng)), 1)] += 1
    assert answers[False] > answers[True] > 0
