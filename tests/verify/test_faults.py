"""Faults that were reported against CK, or found by running it, each reduced to a small case."""

import layoutalg as la
from layoutalg import verify
from tests.support.layouts import packed, strided, under


def test_a_vector_that_crosses_a_right_pad():
    def rows(length):
        d = strided((2, length), (length, 1), 4, 1)
        return under(d, la.make_pass_through_transform(2), la.make_right_pad_transform(length, -length % 8))

    assert verify.vector_safe(rows(6), 1, 4).counterexample.indices[0] == (0, 4)
    assert verify.widest_safe_vector(rows(6), 1) == 2
    assert str(verify.vector_safe(rows(la.symbols("K")), 1, 4).sufficient) == "K % 4 == 0"


def test_a_left_pad_keeps_the_claim():
    d = under(packed((2,), 2), la.make_left_pad_transform(2, 1))
    assert d.get_top_dimension_safe_vector_length_strides() == ((2,), (1,))
    example = verify.vector_safe(d, 0, 2).counterexample
    assert example.indices == ((0,), (1,))
    assert "1 real element is read as zero" in example.explanation


def test_xor_keeps_the_claim():
    d = under(packed((2, 2), 2), la.make_xor_transform((2, 2)))
    assert verify.vector_safe(d, 1, 2).counterexample.indices[0] == (1, 0)


def test_merge_keeps_the_claim():
    d = under(strided((2, 3), (4, 1), 2, 1), la.make_merge_transform((2, 3)))
    assert verify.vector_safe(d, 0, 2).counterexample.indices[0] == (2,)


def test_xor_on_a_width_that_is_no_power_of_two():
    d = under(packed((4, 3)), la.make_xor_transform((4, 3)))
    assert "(1, 2) and (2, 2) share offset 6" in verify.injective(d).counterexample.explanation
    assert verify.padding_valid(d).counterexample.indices == ((1, 2),)


def test_a_size_that_wraps():
    explanation = verify.fits_index_type(strided((65537, 65537), (65537, 1))).counterexample.explanation
    assert all(part in explanation for part in ("(65537 - 1) * 65537", "4295098369", "131073"))


def test_magic_division_out_of_range():
    merged = under(packed((3, 4)), la.make_merge_transform((3, 4)))
    assert verify.fits_index_type(under(merged, la.make_left_pad_transform(12, 2)))
    negative = verify.fits_index_type(under(merged, la.make_left_pad_transform(12, 2, True)))
    assert "enters the merge is -2" in negative.counterexample.explanation
    assert verify.fits_index_type(under(merged, la.make_offset_transform(2, 2**31 - 2)))
    assert verify.fits_index_type(under(merged, la.make_offset_transform(3, 2**31 - 2))).status == "refuted"


def test_a_base_offset_is_no_fault():
    d = la.make_naive_tensor_descriptor_with_offset((4, 8), (8, 1), 100)
    assert d.get_element_space_size() == 32
    assert verify.padding_valid(d) and verify.bijective(d)
