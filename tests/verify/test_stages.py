"""Judging a layout one transform at a time."""

import dataclasses
import json
import random

import pytest
from hypothesis import given

import layoutalg as la
from layoutalg import strategies, verify
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import FALSE, TRUE
from layoutalg.expr.evaluate import Evaluator
from layoutalg.layout.adaptor import Step
from layoutalg.strategies.chains import Chain
from layoutalg.strategies.chooser import Chooser
from layoutalg.verify.trusted.certificate import digest
from layoutalg.verify.trusted.codec import Encoder
from layoutalg.verify.trusted.replay import Rejected, replay
from layoutalg.verify.trusted.stages import each_stage_bijective
from tests.support.layouts import packed, swizzled, under
from tests.support.oracle import Table, distribution_is_bijective

A, B, C, D, W = la.symbols("A B C D W")


def is_a_bijection(d):
    table = Table(d)
    return table.bijective() and table.padding_valid()


def count_accepted(seeds):
    accepted = 0
    for seed in seeds:
        rng = random.Random(seed)
        d = Chain(Chooser(rng.randint), rng.choice((None, None, "bijective")), seed % 2 == 1, 128).build(3)
        sizes = {symbol: rng.randint(symbol.minimum, 3) for symbol in d.size_symbols.values()}
        if Evaluator(sizes).holds(each_stage_bijective(d)):
            assert is_a_bijection(d.subs({symbol.name: n for symbol, n in sizes.items()})), (seed, d, sizes)
            accepted += 1
    return accepted


def test_what_it_accepts_is_a_bijection():
    assert count_accepted(range(600)) > 150


@pytest.mark.campaign
def test_what_it_accepts_is_a_bijection_on_many_chains():
    assert count_accepted(range(600, 20_000)) > 5000


@given(strategies.encodings(malformed=True))
def test_what_it_accepts_of_distributions_is_a_bijection(e):
    if each_stage_bijective(la.make_static_tile_distribution(e)) is TRUE:
        assert distribution_is_bijective(e)


def above(lengths, transform):
    lower, upper = range(len(lengths)), range(transform.get_num_of_upper_dimension())
    return la.transform_tensor_descriptor(packed(lengths), [transform], [lower], [upper])


def near_misses():
    """Each kind of transform, with its arguments at and around those that make it a bijection."""
    for n in 3, 4, 5:
        yield above((4,), la.make_pass_through_transform(n))
        yield above((4, 2), la.make_merge_transform((n, 2)))
        yield above((4, 2), la.make_merge_transform_v3_division_mod((4, n - 2)))
        yield above((8,), la.make_unmerge_transform((2, n)))
        yield above((4,), la.make_modulo_transform(n, 5))
        yield la.transform_tensor_descriptor(
            packed((2,)),
            [la.make_pass_through_transform(2), la.make_insert_transform(n - 3)],
            [(0,), ()],
            [(0,), (1,)],
        )
        for k in -1, 0, 1:
            yield above((4,), la.make_offset_transform(n, k))
            yield above((4,), la.make_slice_transform(4, k, n))
            yield above((8,), la.make_embed_transform((2, 4), (n, k)))
            yield above((8,), la.make_embed_transform((2, n), (1, 2 + k)))
            yield la.make_naive_tensor_descriptor_with_offset((2, 4), (n, 1), k + 1)
            for flag in False, True:
                yield above((4,), la.make_pad_transform(n, k, 1, flag))
                yield above((4,), la.make_left_pad_transform(n, k, flag))
                yield above((4,), la.make_right_pad_transform(n, k, flag))
                yield above((4 + k, n), la.make_xor_transform((4 + k, n), flag))
                yield above((4, 4), la.make_xor_transform((4 + k, n), flag))


def test_near_misses_are_not_accepted():
    accepted = [d for d in near_misses() if each_stage_bijective(d) is TRUE]
    assert [d for d in accepted if not is_a_bijection(d)] == []
    assert len({d.steps[-1].transform.kind for d in accepted}) == 12


@pytest.mark.parametrize(
    ("steps", "top"),
    [
        (
            [
                (la.make_pass_through_transform(4), (1,), (2,)),
                (la.make_pass_through_transform(4), (1,), (3,)),
            ],
            (2, 3),
        ),
        ([(la.make_merge_transform((4, 4)), (1,), (2,))], (2,)),
    ],
    ids=["a dimension used twice", "too few lower dimensions"],
)
def test_a_graph_that_no_factory_of_ours_would_make_is_not_accepted(steps, top):
    row = packed((4,))
    d = dataclasses.replace(row, steps=(*row.steps, *map(Step._make, steps)), top=top)
    assert each_stage_bijective(d) is FALSE
    assert not verify.injective(d)


def reshaped(times):
    d = packed((A * B * C * D,))
    for turn in range(times):
        rows, columns = [(A * B, C * D), (A * C, B * D), (A * D, B * C)][turn % 3]
        d = under(d, la.make_unmerge_transform((rows, columns)))
        d = la.transform_tensor_descriptor(d, [la.make_merge_transform((columns, rows))], [(1, 0)], [(0,)])
    return d


def record_of(verdict):
    return json.loads(verdict.certificate.to_json())["certificates"][0]


@pytest.mark.parametrize("ask", [verify.bijective, verify.injective, verify.padding_valid])
def test_twenty_transposes_around_reshapes_are_proved_and_replayed(ask):
    assert replay(record_of(ask(reshaped(20))), Budget())


def test_a_swizzle_needs_a_power_of_two():
    assert verify.bijective(swizzled(A, W).assuming("is_power_of_two(W)"))
    assert verify.bijective(swizzled(A, W)).status == "refuted"


def test_its_proof_does_not_serve_a_layout_that_is_no_bijection():
    record, encoder = record_of(verify.bijective(swizzled(8, 8))), Encoder()
    record["layout"] = encoder.encode((swizzled(8, 6),))
    record["shared"] = encoder.shared
    record["sha256"] = digest(record)
    with pytest.raises(Rejected, match="the steps end before"):
        replay(record, Budget())
