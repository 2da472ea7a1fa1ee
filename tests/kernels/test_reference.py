import hashlib

import numpy as np

from tests.reference import each_case
from tests.support import kernel_cases as cases

HASHED = ("space", "op", "offset", "width", "valid", "in_range")


def assert_same_trace(launch, case, number_of):
    trace = launch.trace()
    table = np.stack([trace[field] for field in HASHED], axis=1).astype("<i4")
    for sample in case["trace"]:
        own = table[(trace["block"] == number_of(sample["block"])) & (trace["thread"] == sample["thread"])]
        expected = [[space == "lds", op == "store", *rest] for space, op, *rest in sample["accesses"]]
        assert own.tolist() == expected
    assert len(trace) == case["access_count"]
    assert hashlib.sha256(table.tobytes()).hexdigest() == case["trace_sha256"]


def assert_same_output(launch, case, itemsize):
    bits = np.dtype(f"i{itemsize}")
    src = np.arange(1, case["in_size"] + 1).astype(bits)
    dst = np.full(case["out_size"], -1, bits)
    launch.run(src[case.get("in_base", 0) :], dst)
    settled = np.setdiff1d(np.arange(dst.size), case["race_offsets"])
    assert dst[settled].tolist() == np.array(case["output"]).astype(bits)[settled].tolist()


@each_case("image_to_column")
def test_image_to_column(case):
    k, args = cases.image_to_column(case)
    x, y, _ = grid = k.grid_size(*k.calculate_mk_dims(args), args.G)
    assert (list(grid), k.block_size()) == (case["grid"], case["block_size"])
    assert k.make_image_mk_desc(args).get_element_space_size() == case["in_range"]
    launch = k.launch(args)
    assert_same_trace(launch, case, lambda block: block[0] + x * (block[1] + y * block[2]))
    assert_same_output(launch, case, case["config"]["dtype_size"])


@each_case("permute")
def test_permute(case):
    k, args = cases.permute(case)
    assert list(args.in_grid_desc.get_lengths()) == case["in_padded_lengths"]
    assert list(args.out_grid_desc.get_lengths()) == case["out_padded_lengths"]
    assert k.check_validity(args.in_grid_desc, args.out_grid_desc) is case["check_validity"]
    assert k.is_supported_argument(args) is case["is_supported_argument"]
    assert k.get_shared_memory_number_of_byte() == case["shared_bytes"]
    tiles = k.make_default_block_2_tile_map(args.in_grid_desc)
    assert tiles.calculate_grid_size() == case["grid_size"]
    for block, tile in case["block_2_tile_map"]:
        assert tiles.calculate_bottom_index((block,)) == tuple(tile)
    launch = k.launch(args)
    assert_same_trace(launch, case, lambda block: block)
    assert_same_output(launch, case, case["dtype_size"])
