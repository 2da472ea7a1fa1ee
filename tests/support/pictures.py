"""Things to draw, and ways to read a picture back."""

import re
from xml.etree import ElementTree

import layoutalg as la
from layoutalg.show import picture

packed = la.make_naive_tensor_descriptor_packed
SVG = "{http://www.w3.org/2000/svg}"
ODD_NAMES = ('<script>alert("m")</script>&amp;', "[bold red]$k$[/]\x1b[31m é行")

GEMM = la.make_named_tile_distribution(
    {"m": {"m0": 2, "m1": 4, "m2": 16}, "k": {"k0": 4, "k1": 8}}, warp="m1", lane="m2 k0"
)
REPLICATED = la.make_named_tile_distribution(
    {"m": {"m0": 2, "m1": 2}, "k": {"k0": 4, "k1": 2}}, warp="r", lane="m1 k0", replicas={"r": 2}
)
OPERAND_READ = la.make_named_tile_distribution(
    {"m": {"m0": 4, "m1": 16}, "k": {"k0": 4, "k1": 8}}, lane="k0 m1"
)


def im2col(n, h, w, c):
    image = packed((n, h, w, c), vector_length=8).named("n", "h", "w", "c").pad(h=(1, 1), w=(1, 1))
    windows = image.embed(h={"y": (3, 1), "ho": (None, 1)}, w={"x": (3, 1), "wo": (None, 1)})
    return windows.merge(m="n ho wo", k="y x c")


def window_on(d, distribution, origin=(0, 0), space="generic"):
    view = la.make_tensor_view("float16", d, space)
    return la.make_tile_window(view, distribution.get_lengths(), origin, distribution)


def oddly_named():
    m, k = ODD_NAMES
    d = packed((4, 8), vector_length=2).named(m, k).left_pad(**{k: 1})
    t = la.make_named_tile_distribution({m: {m: 4}, k: {k: 8}}, lane=[m])
    return {"<b>d</b>": d, "[red]t": t, "w & w": window_on(d, t), "report": la.check(d)}


def hovers(subject, **options):
    return [
        title.text for title in ElementTree.fromstring(picture(subject, **options).svg()).iter(f"{SVG}title")
    ]


def cells(texts):
    """{index: what its hover text says} of the texts that belong to a grid's cells."""
    found = (re.fullmatch(r"((?:\w+=-?\d+(?:, )?)+): (.*)", text) for text in texts)
    return {tuple(map(int, re.findall(r"=(-?\d+)", match[1]))): match[2] for match in found if match}


def owners_in(text):
    """The (thread, register) pairs that a hover text names."""
    first = re.findall(r"^(?:thread|lane) (\d+).*?, register (\d+)", text)
    return [(int(thread), int(register)) for thread, register in first + re.findall(r"\bt(\d+) r(\d+)", text)]
