"""The layout in im2col.svg. To draw it again:

layoutalg show docs/images/im2col.py --function image_mk -D N=1 -D H=4 -D W=5 -D C=3 -o docs/images/im2col.svg
"""

import layoutalg as la

N, H, W, C = la.symbols("N H W C")
image = la.make_naive_tensor_descriptor_packed((N, H, W, C), vector_length=8).named("n", "h", "w", "c")
image_mk = (
    image.pad(h=(1, 1), w=(1, 1))
    .embed(h={"y": (3, 1), "ho": (None, 1)}, w={"x": (3, 1), "wo": (None, 1)})
    .merge(m="n ho wo", k="y x c")
)
