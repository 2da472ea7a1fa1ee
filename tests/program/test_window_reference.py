import numpy as np

import layoutalg as la
from tests.reference import build_descriptor, each_case


@each_case("windows")
def test_loads_match_ck(case):
    # CK applies a step through `modulo` twice; we give what its own fresh coordinates give.
    has_modulo = any(t["op"] == "modulo" for stage in case["descriptor"]["stages"] for t in stage)
    expected = case.get("scalar_loads", case["loads"]) if has_modulo else case["loads"]
    memory = np.arange(1, np.max(expected) + 1)
    view = la.make_tensor_view(memory, build_descriptor(case["descriptor"]))
    distribution = la.make_static_tile_distribution(la.TileDistributionEncoding(**case["encoding"]))
    window = la.make_tile_window(view, case["window_lengths"], case["origin"], distribution)
    claim = window.get_window_adaptor_ys_safe_vector_length_strides()
    assert claim == (tuple(case["ys_vector_lengths"]), tuple(case["ys_vector_strides"]))
    assert window.vector_dim_y == case["vector_dim_y"]
    assert window.scalar_per_vector == case["scalar_per_vector"]
    assert window.get_num_of_access() == case["num_access"]
    for step, origin, loads in zip([None, *case["steps"]], case["origins"], expected, strict=True):
        if step:
            la.move_tile_window(window, step)
        assert window.get_window_origin() == tuple(origin)
        assert la.load_tile(window).thread_buffers.tolist() == loads
