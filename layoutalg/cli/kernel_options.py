"""The flags that describe a built-in kernel, shared by `layoutalg run` and `layoutalg check`."""

import dataclasses
import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import typer

from layoutalg import api as la
from layoutalg import limits
from layoutalg.cli.options import flag, new_app
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import at_least
from layoutalg.expr.parse import parse_size
from layoutalg.expr.sizes import Size, as_integers, as_size
from layoutalg.expr.terms import Symbol
from layoutalg.kernels import GridwisePermute, ImageToColumn
from layoutalg.kernels.arguments import channels_per_group, exprs
from layoutalg.kernels.gridwise_permute import swapped
from layoutalg.layout.transforms import packed_strides

DEFAULT_DTYPE = "float16"
_MAX_CONCRETE = 2**31 - 1  # CK's index_t


DType = Annotated[str | None, flag("TYPE", "The input's type, such as fp16 (the default), bf16 or int8.")]
OutDType = Annotated[str | None, flag("TYPE", "The output's type; by default the input's.")]


class Strided(NamedTuple):
    """How an array lies in a flat buffer."""

    lengths: tuple[Any, ...]
    strides: tuple[Any, ...]


class Job(NamedTuple):
    kernel: Any
    args: Any
    launch: la.Launch
    source: Strided
    destination: Strided


class _SizeReader:
    """Reads sizes; a name is a symbol, the same one in every flag."""

    def __init__(self, allow_symbols: bool) -> None:
        self.allow_symbols = allow_symbols
        self._symbols: dict[str, Symbol] = {}

    def __call__(self, name: str, text: str, count: int | None = None, least: int = 1) -> tuple[Size, ...]:
        """One value stands for all `count`. A symbol first met here is at least `least`."""

        def symbol_named(word: str) -> Symbol:
            if not self.allow_symbols:
                raise LayoutError(
                    f"expected integers, but found {word}; only `layoutalg check` takes symbols"
                )
            return self._symbols.setdefault(word, Symbol.size(word, least))

        bare = text.strip()
        bare = bare[1:-1] if re.fullmatch(r"[(\[][^()\[\]]*[)\]]", bare) else bare
        separator = "," if "," in bare else "x|\N{MULTIPLICATION SIGN}|(?<=[0-9])X(?=[0-9])"
        try:
            parts = re.split(separator, bare.removesuffix(","))
            if not all(part.strip() for part in parts):
                raise LayoutError("expected values joined by x or by commas, such as 3x3 or 3,3")
            sizes = tuple(as_size(parse_size(part, symbol_named), "a size") for part in parts)
        except LayoutError as error:
            raise LayoutError(f"--{name} {text[:200]!r}: {error}") from None
        if not self.allow_symbols:
            for value in as_integers(sizes, name):
                limits.require_at_most(abs(value), _MAX_CONCRETE, f"a value of --{name}")
        if count is not None and len(sizes) not in (1, count):
            raise LayoutError(f"--{name} has {len(sizes)} values, but {count} are needed here")
        return sizes * (count or 1) if len(sizes) == 1 else sizes

    def shape(self, text: str | None, example: str) -> tuple[Size, ...]:
        if text is None:
            alternative = "" if self.allow_symbols else ", or an array with --input"
            raise LayoutError(f"give the input's lengths, such as --shape {example}{alternative}")
        lengths = self("shape", text)
        if any(isinstance(length, int) and length < 1 for length in lengths):
            raise LayoutError(f"the input's lengths must be at least 1, not {text}")
        return lengths


def _parameters(name: str, text: str, count: int) -> Any:
    """Template parameters, which are never symbolic."""
    try:
        return _SizeReader(allow_symbols=False)(name, text, count)
    except LayoutError as error:
        raise LayoutError(str(error).partition("; only")[0]) from None


@dataclass(frozen=True)
class ImageToColumnFlags:
    shape: Annotated[str | None, flag("8x56x56x64", "N, one to three spatial lengths, then channels.")] = None
    filter: Annotated[str, flag("3x3", "The filter's lengths. One value serves every dimension.")] = "3"
    stride: Annotated[str, flag("1x1", "The filter's step.")] = "1"
    dilation: Annotated[str, flag("1x1", "The step between the filter's taps.")] = "1"
    pad: Annotated[str, flag("1x1", "Zeros before each spatial dimension, and by default after it.")] = "0"
    right_pad: Annotated[str | None, flag("1x1", "Zeros after each spatial dimension.")] = None
    groups: Annotated[str, flag("G", "Groups, which share out the channels.")] = "1"
    output_lengths: Annotated[str | None, flag("Ho,Wo", "By default what the convolution gives.")] = None
    image_strides: Annotated[str | None, flag("G,N,C,H,W", "By default channels last, packed.")] = None
    gemm_strides: Annotated[str | None, flag("G,M,K", "By default row-major, packed.")] = None
    thread_tile: Annotated[str, flag("MxK", "What one thread copies.")] = "8x8"
    warp_tile: Annotated[str, flag("MxK", "What one warp copies.")] = "64x64"
    block_tile: Annotated[str, flag("MxK", "What one block copies.")] = "128x128"
    alignment_in: Annotated[int, flag("N", "The vector width promised for the image.")] = 8
    alignment_out: Annotated[int, flag("N", "The vector width promised for the matrix.")] = 8
    dtype: DType = None
    out_dtype: OutDType = None

    def job(self, allow_symbols: bool) -> Job:
        read = _SizeReader(allow_symbols)
        shape = read.shape(self.shape, "8x56x56x64")
        if not 1 <= (rank := len(shape) - 2) <= 3:
            raise LayoutError(f"the image must have 3 to 5 lengths (N, spatial ones, C), not {len(shape)}")
        k = ImageToColumn(
            _parameters("thread-tile", self.thread_tile, 2),
            _parameters("warp-tile", self.warp_tile, 2),
            _parameters("block-tile", self.block_tile, 2),
            self.alignment_in,
            self.alignment_out,
            dtype=self.dtype or DEFAULT_DTYPE,
            ndim_spatial=rank,
            out_dtype=self.out_dtype,
        )
        args = self._kargs(k, shape, read)
        launch = k.launch(args)
        outputs_exist = [at_least(length, 1) for length in exprs(args.output_spatial_lengths)]
        if needed := [fact for fact in outputs_exist if fact.atoms and self.output_lengths is None]:
            launch = launch.assuming(*needed)
        g, n, c, *spatial = args.image_g_n_c_wis_strides
        image = Strided((args.N, *args.input_spatial_lengths, args.G, args.C), (n, *spatial, g, c))
        matrix = Strided((args.G, *k.calculate_mk_dims(args)), args.gemm_g_m_k_strides)
        return Job(k, args, launch, image, matrix)

    def _kargs(self, k: ImageToColumn, shape: tuple[Size, ...], read: _SizeReader) -> Any:
        rank = k.ndim_spatial
        (groups,) = read("groups", self.groups, 1)
        args = k.make_packed_kargs(
            G=groups,
            N=shape[0],
            C=channels_per_group(shape[-1], groups),
            input_spatial_lengths=shape[1:-1],
            filter_spatial_lengths=read("filter", self.filter, rank),
            conv_filter_strides=read("stride", self.stride, rank),
            conv_filter_dilations=read("dilation", self.dilation, rank),
            input_left_pads=read("pad", self.pad, rank, least=0),
            input_right_pads=None if self.right_pad is None else read("right-pad", self.right_pad, rank, 0),
        )
        if self.output_lengths is not None:
            outputs = read("output-lengths", self.output_lengths, rank)
            rows, columns = exprs((args.N, *outputs)), exprs((args.C, *args.filter_spatial_lengths))
            strides = packed_strides((groups, math.prod(rows), math.prod(columns)))
            args = args._replace(output_spatial_lengths=outputs, gemm_g_m_k_strides=strides)
        if self.image_strides is not None:
            args = args._replace(image_g_n_c_wis_strides=read("image-strides", self.image_strides, rank + 3))
        if self.gemm_strides is not None:
            args = args._replace(gemm_g_m_k_strides=read("gemm-strides", self.gemm_strides, 3))
        return k.make_kargs(*args)


@dataclass(frozen=True)
class PermuteFlags:
    shape: Annotated[str | None, flag("16x1024x1024", "The input's lengths; the last two are swapped.")] = (
        None
    )
    in_strides: Annotated[str | None, flag("A,B,C", "By default row-major, packed.")] = None
    out_shape: Annotated[str | None, flag("NxWxH", "By default the input's, the last two swapped.")] = None
    out_strides: Annotated[str | None, flag("A,B,C", "By default row-major, packed.")] = None
    block_size: Annotated[int, flag("N", "Threads in a block.")] = 256
    block_tile: Annotated[str, flag("NxHxW", "NPerBlock, HPerBlock and WPerBlock.")] = "1x32x32"
    lds_extra_w: Annotated[int, flag("N", "Unused elements after each row in LDS.")] = 3
    cluster_lengths: Annotated[str, flag("NxHxW", "Threads along each dimension of the tile.")] = "1x32x8"
    cluster_order: Annotated[str, flag("0,1,2", "The cluster's dimensions, slowest first.")] = "0,1,2"
    src_vector_dim: Annotated[int, flag("DIM", "SrcVectorDim; negative counts from the end.")] = -1
    dst_vector_dim: Annotated[int | None, flag("DIM", "DstVectorDim; by default the other one.")] = None
    src_scalar_per_vector: Annotated[int, flag("N", "The width of a load.")] = 2
    dst_scalar_per_vector: Annotated[int, flag("N", "The width of a store.")] = 1
    dtype: DType = None
    out_dtype: OutDType = None

    def job(self, allow_symbols: bool) -> Job:
        read = _SizeReader(allow_symbols)
        lengths = read.shape(self.shape, "16x1024x1024")
        if (rank := len(lengths)) < 2:
            raise LayoutError(f"the input must have at least 2 lengths to swap, not {rank}")

        def strided(lengths: tuple[Size, ...], name: str, text: str | None) -> Strided:
            return Strided(lengths, packed_strides(lengths) if text is None else read(name, text, rank))

        source = strided(lengths, "in-strides", self.in_strides)
        out_lengths = swapped(lengths) if self.out_shape is None else read("out-shape", self.out_shape, rank)
        destination = strided(out_lengths, "out-strides", self.out_strides)
        k = self._kernel(rank)
        batch = (1,) * (rank == 2)  # CK needs three dimensions
        args = k.make_argument(*(batch + sizes for sizes in (*source, *destination)))
        return Job(k, args, k.launch(args), source, destination)

    def _kernel(self, rank: int) -> GridwisePermute:
        def from_the_end(dim: int, name: str) -> int:
            if dim not in (-2, -1, rank - 2, rank - 1):
                raise LayoutError(f"--{name} is {dim}, but must be {rank - 2} or {rank - 1} at rank {rank}")
            return dim % rank - rank

        src = from_the_end(self.src_vector_dim, "src-vector-dim")
        dst = -3 - src if self.dst_vector_dim is None else from_the_end(self.dst_vector_dim, "dst-vector-dim")
        n, h, w = _parameters("block-tile", self.block_tile, 3)
        return GridwisePermute(
            block_size=self.block_size,
            n_per_block=n,
            h_per_block=h,
            w_per_block=w,
            in_block_lds_extra_w=self.lds_extra_w,
            thread_cluster_lengths=_parameters("cluster-lengths", self.cluster_lengths, 3),
            thread_cluster_arrange_order=_parameters("cluster-order", self.cluster_order, 3),
            src_vector_dim=src,
            dst_vector_dim=dst,
            src_scalar_per_vector=self.src_scalar_per_vector,
            dst_scalar_per_vector=self.dst_scalar_per_vector,
            dtype=self.dtype or DEFAULT_DTYPE,
            out_dtype=self.out_dtype,
        )


Flags = ImageToColumnFlags | PermuteFlags
_COMMANDS: dict[str, tuple[Any, str]] = {
    "image-to-column": (ImageToColumnFlags, "ImageToColumn: each filter window becomes a row of a matrix."),
    "permute": (PermuteFlags, "GridwisePermute: swap the last two dimensions."),
}


def make_app(action: Callable[..., None]) -> typer.Typer:
    """One command for each kernel, with the kernel's flags and then those of `action(flags, ...)`."""
    app = new_app(inspect.getdoc(action))
    for name, (flags, summary) in _COMMANDS.items():
        described = app.command(name, help=f"{summary}\n\n{inspect.getdoc(action)}", short_help=summary)
        described(_command(flags, action))
    return app


def _command(flags: Any, action: Callable[..., None]) -> Callable[..., None]:
    def command(**values: Any) -> None:
        own = {field.name: values.pop(field.name) for field in dataclasses.fields(flags)}
        action(flags(**own), **values)

    _, *others = inspect.signature(action).parameters.values()
    parameters = [*inspect.signature(flags).parameters.values(), *others]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
