"""A copy in rounds of 64 elements, from which small right and wrong kernels are made."""

import layoutalg as la

LANES = la.make_named_tile_distribution({"x": {"lane": 64, "own": 1}}, lane="lane")


def window(data, n, at):
    view = la.make_naive_tensor_view_packed(data, (n,), address_space="global")
    return la.make_tile_window(view, (64,), (at,), LANES)


def copy(src, dst, n, at):
    la.store_tile(window(dst, n, at), la.load_tile(window(src, n, at)))


def copying(n=64, **changes):
    given = {"destination": "dst", "write": lambda i: i, "source": "src", "read": lambda i: i}
    return la.Specification((n,), **given | changes)


def outcome(make_launch):
    """The verdict, or why there is none."""
    try:
        launch = make_launch()
        return "doubted" if launch.program().doubts else la.check(launch).status.value
    except la.LayoutError:
        return "refused"
