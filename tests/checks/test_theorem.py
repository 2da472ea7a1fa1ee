"""A kernel's certificate proves all of it, or is rejected."""

import json
import runpy
from dataclasses import replace

import pytest

import layoutalg as la
from layoutalg.cli.main import main
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import FALSE
from layoutalg.program import ir
from layoutalg.verify.trusted.certificate import digest
from layoutalg.verify.trusted.codec import Decoder, Encoder
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.theorem import theorem
from layoutalg.verify.trusted.replay import Rejected, replay
from tests.checks.test_kernel_rules import checked, copying, row
from tests.support.judge import finding
from tests.tools.format_samples import path_of, plain_sum, summed

TRANSPOSE = path_of("launch").parents[2] / "docs" / "examples" / "transpose.py"
make_launch = runpy.run_path(str(TRANSPOSE))["make_launch"]
N = la.symbols("N")


def record_of(launch):
    document = json.loads(la.check(launch).certificate.to_json())
    assert document["format_version"] == 2
    (record,) = document["certificates"]
    assert replay(record, Budget())
    return record


def forged(record, edit=lambda program: program, arguments=None, keeps=lambda proofs: proofs):
    """As by someone who knows the format: the wording and the digest fit the edited program."""
    decoder, encoder = Decoder(record["shared"]), Encoder()
    program, arguments = edit(*decoder.decode(record["layout"])), arguments or record["claim"]["arguments"]
    claim = record["claim"] | {"arguments": arguments}
    try:
        question = theorem(Model(program, Budget()), *arguments)
        record = record | {"assumptions": list(map(str, question.assumptions))}
        claim["text"] = question.text
    except la.LayoutError:
        pass
    layout, steps = encoder.encode((program,)), encoder.encode(keeps(decoder.decode(record["steps"])))
    record = record | {"claim": claim, "layout": layout, "steps": steps, "shared": encoder.shared}
    return record | {"sha256": digest(record)}


def each(kind, change):
    def edit(program):
        return replace(program, body=tuple(change(s) if isinstance(s, kind) else s for s in program.body))

    return edit


def in_place(program):
    source, (spec,) = program.buffers[0], program.expectations
    body = (*program.body[:-1], replace(program.body[-1], buffer=source))
    return replace(program, body=body, expectations=(replace(spec, destination=source),))


def narrow_lds(program):
    load, store, barrier, back, out = program.body
    lds = replace(store.buffer, dtype="int8")
    store, back = replace(store, buffer=lds), replace(back, buffer=lds)
    body = load, store, barrier, back, replace(out, value=ir.Register.of(back))
    return replace(program, buffers=(*program.buffers[:2], lds), body=body)


def without(kind):
    return lambda program: replace(program, body=tuple(s for s in program.body if not isinstance(s, kind)))


EDITS = {
    "a barrier that is never made": each(ir.Barrier, lambda s: replace(s, guard=FALSE)),
    "a barrier of one wave": each(ir.Barrier, lambda s: replace(s, guard=ir.THREAD.expr < 64)),
    "no barrier": without(ir.Barrier),
    "in place": in_place,
    "no last store": lambda program: replace(program, body=program.body[:-1]),
    "too few blocks": lambda program: replace(program, grid=(1, 1, 1)),
    "too many threads": lambda program: replace(program, block=2048),
    "another wave": lambda program: replace(program, target="gfx1100"),
    "a short output": lambda p: replace(
        p, buffers=(p.buffers[0], replace(p.buffers[1], size=5), p.buffers[2])
    ),
    "LDS that rounds": narrow_lds,
    "LDS of negative size": lambda p: replace(p, buffers=(*p.buffers, ir.Buffer("less", "int8", True, -1))),
    "too much LDS": lambda p: replace(p, buffers=(*p.buffers, ir.Buffer("more", "int8", True, 2**16))),
}


@pytest.fixture(scope="module", params=[(100, 70), la.symbols("m n")], ids=["known", "symbolic"])
def transpose(request):
    return record_of(make_launch(*request.param))


def test_forging_alone_changes_nothing(transpose):
    assert replay(forged(transpose), Budget())


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("is_executed", [0, 1])
def test_a_broken_kernel_is_rejected_by_either_route(transpose, edit, is_executed):
    arguments = [is_executed, *transpose["claim"]["arguments"][1:]]
    broken = forged(transpose, EDITS[edit], arguments)
    if is_executed:  # keep the steps of just the claims that this route has
        try:
            count = len(
                theorem(
                    Model(*Decoder(broken["shared"]).decode(broken["layout"]), Budget()), *arguments
                ).claims
            )
        except la.LayoutError:
            count = 0
        broken = forged(broken, keeps=lambda proofs: proofs[:count])
    with pytest.raises(Rejected):
        replay(broken, Budget())


def test_no_proof_may_be_left_out(transpose):
    for place in range(len(transpose["steps"])):
        with pytest.raises(Rejected):
            replay(forged(transpose, keeps=lambda proofs, n=place: proofs[:n] + proofs[n + 1 :]), Budget())


def test_replay_executes_a_kernel_that_computes_again():
    record = record_of(summed.launch("float32", "float32", grid=1, block=64, specification=plain_sum))

    def other_formula(program):
        (spec,) = program.definitions
        return replace(program, definitions=(replace(spec, formula=ir.Constant(1, "float32")),))

    with pytest.raises(Rejected, match="executing it does not show result"):
        replay(forged(record, other_formula), Budget())
    with pytest.raises(Rejected, match="only executing"):
        replay(forged(record, arguments=[0, 1, 0, 0]), Budget())


def test_the_command_saves_one_theorem_and_replay_says_what_it_is_about(tmp_path, capsys):
    source, saved = tmp_path / "kernel.py", str(tmp_path / "proof.json")
    source.write_text(
        f"import runpy, layoutalg as la\nmake = runpy.run_path({str(TRANSPOSE)!r})['make_launch']\n"
        "launch = make(*la.symbols('m n')).assuming('m % 3 == 0')\n"
    )
    assert main(["check", str(source), "--certificate", saved]) == 0
    capsys.readouterr()
    assert main(["replay", saved]) == 0
    (line,) = capsys.readouterr().out.splitlines()
    parts = ["for all m, n", "m % 3 == 0", "grid of ((m + 31) // 32,", "256 threads", "dst[m*i1 + i0] = src["]
    assert [part for part in [*parts, "offsets fit 32 bits"] if part not in line] == []


def test_a_claim_of_format_1_says_what_it_rests_on(capsys):
    assert main(["replay", str(path_of("launch"))]) == 0
    last = capsys.readouterr().out.splitlines()[-1]
    assert "each output element" not in last
    assert "outputs_written" in last.partition("It rests on")[2]


def test_a_kernel_that_stores_nothing_is_not_said_to_leave_the_right_values():
    def idle(gpu, src, dst):
        la.load_tile(row(src))

    report = la.check(la.kernel(idle).launch("float32", "float32", grid=1, block=64, specification=copying()))
    assert (report.status, report.certificate) == ("refuted", None)
    assert "output element" not in finding(report, "result").summary


def copy_rows(src, dst, n, origin):
    la.store_tile(row(dst, origin, length=n), la.load_tile(row(src, origin, length=n)))


def launch_of(body):
    return la.kernel(body).launch(
        "float32", "float32", N, grid=1, block=64, specification=copying(N), host_check=N >= 1
    )


@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_view_that_some_sizes_skip_hides_none_of_them(is_guarded):
    def head_and_tail(gpu, src, dst, n):
        with gpu.when(n >= 64 * is_guarded):
            copy_rows(src, dst, n, 0)
            for i in gpu.loop((n - 1) // 64):
                copy_rows(src + 64, dst + 64, n - 64, 64 * i)

    for report in la.check(launch_of(head_and_tail)), la.audit(launch_of(head_and_tail)):
        assert report.assumptions == ("N >= 1",)
        assert report.counterexample.sizes == {"N": 1} if is_guarded else report


def test_an_audit_must_show_that_a_view_exists_which_a_check_assumes():
    def tail_first(gpu, src, dst, n):
        copy_rows(src + 64, dst + 64, n - 64, 0)
        for i in gpu.loop((n + 63) // 64):
            copy_rows(src, dst, n, 64 * i)

    report = la.check(launch_of(tail_first))
    assert report
    assert "N >= 64" in report.assumptions
    views = finding(la.audit(report.subject), "views_exist")
    assert (views.status, views.counterexample.sizes) == ("refuted", {"N": 1})
    assert la.audit(report.subject, N >= 64)


def test_a_view_is_not_assumed_where_the_grid_is_empty():
    def body(gpu, src, dst, n):
        la.load_tile(row(src + 64, length=n - 64))
        for step in range(2):
            copy_rows(src, dst, n, 64 * (gpu.block_id + step))

    launch = la.kernel(body).launch("int8", "int8", N, grid=N // 64, block=64, specification=copying(N))
    assert la.check(launch).counterexample.sizes == {"N": 1}


def test_lds_of_negative_size_makes_no_room():
    def body(gpu, n):
        gpu.lds(n, "int8"), gpu.lds(100 - n, "int8")

    assert la.check(la.kernel(body).launch(N, grid=1, block=64)).counterexample.sizes == {"N": 101}


def test_an_execution_proves_nothing_of_a_table():
    def body(gpu, ids, dst):
        la.store_tile(row(dst + ids[0]), la.load_tile(row(dst + ids[0])))

    program = la.kernel(body).launch("int32", "float32", grid=1, block=64).program()
    with pytest.raises(la.LayoutError, match="other tables"):
        theorem(Model(program, Budget()), 1)


def test_every_vector_needs_its_instruction():
    def body(gpu, src, dst):
        threes = la.make_named_tile_distribution({"x": {"lane": 64, "own": 3}}, lane="lane")
        la.load_tile(la.make_tile_window(row(src, t=threes), threes, vector_dim_y=0, scalar_per_vector=3))
        la.load_tile(row(dst))

    program = la.kernel(body).launch("float32", "float32", grid=1, block=64).program()
    with pytest.raises(la.LayoutError, match="no instruction"):
        theorem(Model(program, Budget()))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_op_must_get_the_input_unrounded(dtype):
    def body(gpu, src, dst):
        la.store_tile(row(dst), la.tile_elementwise(abs, la.cast_tile(dtype, la.load_tile(row(src)))))

    assert bool(checked(body, specification=copying(op=abs))) == (dtype == "float32")


@pytest.mark.parametrize("length", [32, 33])
def test_what_is_specified_as_zero_must_be_masked(length):
    def body(gpu, src, dst):
        la.store_tile(row(dst), la.load_tile(row(src, length=length)))

    assert bool(checked(body, specification=copying(where=lambda i: i < 32))) == (length == 32)
