"""A layout keeps the dialect and target that it was built for, and they are the default wherever it goes."""

import json
import pickle

import pytest

import layoutalg as la
from layoutalg import hardware
from layoutalg.cli.main import main
from layoutalg.show import picture

OWN = {"dialect": "develop", "target": "gfx950"}
ROWS = la.make_static_tile_distribution(
    la.TileDistributionEncoding((), ((64, 2), (8,)), ((1,),), ((0,),), (1, 2), (1, 0))
)


def packed(rows=128):
    """Only `develop` claims a vector for this."""
    return la.make_naive_tensor_descriptor_packed((rows, 8))


def window_of(d, t=ROWS, space="lds"):
    return la.make_tile_window(la.make_tensor_view("fp16", d, space), (128, 8), (0, 0), t)


def own(x):
    return {"dialect": x.dialect, "target": x.target}


def test_what_python_built_is_for_2024_and_gfx942():
    for x in (packed(), ROWS, window_of(packed()), window_of(packed()).view, la.check(packed())):
        assert own(x) == {"dialect": "2024", "target": "gfx942"}


@pytest.mark.parametrize(
    "derive",
    [
        lambda d: d.assuming("M % 2 == 0"),
        lambda d: d.subs({"M": 4}),
        lambda d: d.named("m", "k"),
        lambda d: la.transform_tensor_descriptor(
            d, [la.make_merge_transform(d.get_lengths())], [(0, 1)], [(0,)]
        ),
        lambda d: la.pad_tensor_view(la.make_tensor_view("fp16", d), (4, 4), (True, False)),
        lambda d: window_of(d).assuming("M >= 128").subs({"M": 128}),
        lambda d: la.make_tile_window(window_of(d, None), ROWS),
        lambda d: pickle.loads(pickle.dumps(d.subs({"M": 4}))),
        lambda d: la.compose(d, la.make_naive_tensor_descriptor((2,), (1,))),
        lambda d: la.compose(la.make_naive_tensor_descriptor((64,), (2,)), d),
        la.simplify,
        la.inverse,
        la.coalesce,
        la.check,
    ],
)
def test_it_passes_to_what_is_made_from_a_descriptor(derive):
    assert own(derive(packed(la.symbols("M")).built_for(**OWN))) == OWN


@pytest.mark.parametrize(
    "derive",
    [
        lambda t: t.get_ps_ys_to_xs_adaptor(),
        lambda t: t.get_ys_to_d_descriptor(),
        lambda t: la.slice_distribution_from_x(t, (0, 0), (128, 4))[0],
        lambda t: window_of(packed(), t),
        lambda t: hardware.suggest_lds_layout(ROWS, t, "fp16").descriptor,
        la.check,
    ],
)
def test_it_passes_to_what_is_made_from_a_distribution(derive):
    assert own(derive(ROWS.built_for(**OWN))) == OWN


def test_a_window_takes_each_from_its_view_first():
    d = packed().built_for(dialect="develop")
    assert own(window_of(d, ROWS.built_for(dialect="2024", target="gfx950"))) == OWN


def test_it_takes_no_part_in_equality():
    assert packed().built_for(**OWN) == packed()
    assert ROWS.built_for(**OWN) == ROWS


def test_a_windows_vector_follows_its_dialect():
    old = window_of(packed())
    new = old.built_for(dialect="develop")
    assert (old.vector_dim_y, old.scalar_per_vector, old.get_num_of_access()) == (0, 1, 16)
    assert (new.vector_dim_y, new.scalar_per_vector, new.get_num_of_access()) == (1, 8, 2)
    assert (old.get_num_of_access("develop"), new.get_num_of_access("2024")) == (2, 16)


def test_a_window_in_a_kernel_follows_the_launch():
    seen = []

    @la.kernel
    def peek(gpu, a):
        seen.append(
            la.make_tile_window(la.make_tensor_view(a, packed()), (128, 8), (0, 0), ROWS).scalar_per_vector
        )

    peek.launch("fp16", grid=1, block=64).built_for(dialect="develop").program()
    assert seen == [1, 8]


def test_a_check_uses_it_unless_told_otherwise():
    halves = [la.make_pass_through_transform(4), la.make_right_pad_transform(6, 2)]
    d = la.make_naive_tensor_descriptor_packed((4, 6))
    d = la.transform_tensor_descriptor(d, halves, [(0,), (1,)], [(0,), (1,)]).built_for(dialect="develop")
    assert "vector_safe" in {finding.name for finding in la.check(d).findings}
    assert "vector_safe" not in {finding.name for finding in la.check(d, dialect="2024").findings}
    narrow = ROWS.built_for(target="gfx1100")
    assert not la.check(narrow)
    assert la.check(narrow, target="gfx942")


def test_hardware_questions_and_pictures_use_it():
    plain, built = window_of(packed()), window_of(packed().built_for(**OWN))
    worst = hardware.bank_conflicts(built).worst
    assert (worst.target, worst.bits) == ("gfx950", 128)
    assert str(picture(built)) == str(picture(plain, **OWN)) != str(picture(plain))
    plain, built = window_of(packed(), space="global"), window_of(packed().built_for(**OWN), space="global")
    assert repr(hardware.global_traffic(built)) == repr(hardware.global_traffic(plain, **OWN))
    assert repr(hardware.global_traffic(built)) != repr(hardware.global_traffic(plain))


def test_a_certificate_does_not_depend_on_it(tmp_path):
    plain, built = (la.verify.injective(d).certificate for d in (packed(), packed().built_for(**OWN)))
    assert json.loads(built.to_json()) == json.loads(plain.to_json())
    built.save(tmp_path / "proof.json")
    assert main(["replay", str(tmp_path / "proof.json")]) == 0


@pytest.mark.parametrize("bad", [{"dialect": "2025"}, {"dialect": ""}, {"target": 942}, {"target": "gfx1"}])
def test_an_unknown_name_is_refused(bad):
    with pytest.raises(la.LayoutError, match="must be"):
        la.check(packed().built_for(**bad))
