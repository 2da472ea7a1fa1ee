"""How many of CK's layout functions evaluate: python -m tests.benchmarks.cpp_survey INCLUDE [FOLDER] [-v]

Every function named Make...Distribution or Make...Descriptor under FOLDER (ck_tile/ops by default) is tried.
What it asks for is bound to typical values, picked by the binding's name.
"""

import random
import re
import sys
from collections import Counter
from pathlib import Path

from layoutalg import LayoutError
from layoutalg.cpp.errors import Missing
from layoutalg.cpp.handwritten.reader import Reader

NAME = re.compile(r"Make\w*(Distribution|Descriptor)\w*")
DEFINITION = re.compile(rf"(?:auto|\n)\s+({NAME.pattern})\([^;{{]*\)\s*(?:const\s*)?\n\s*\{{")
ROW, COLUMN = "tensor_layout::gemm::RowMajor", "tensor_layout::gemm::ColumnMajor"
SHAPE = "TileGemmShape<sequence<128,128,32>,sequence<4,1,1>,sequence<32,32,16>>"
MATRIX = "make_naive_tensor_descriptor_packed(make_tuple(M, N))"
WARP_GEMM = "WarpGemmMfmaF16F16F32M32N32K16"
BLOCK_GEMM = (
    f"BlockGemmARegBSmemCRegV2<BlockGemmProblem<half_t,half_t,float,256,{SHAPE}>,"
    f"BlockGemmARegBSmemCRegV2CustomPolicy<half_t,half_t,float,sequence<4,1,1>,{WARP_GEMM}>>"
)
# By the last part of a binding's name, then by its placeholder. The first value is tried first.
TYPICAL = {
    r"BlockGemm_?": [BLOCK_GEMM],
    r"WarpGemm_?|WG": [WARP_GEMM],
    r"Policy_?": [
        "UniversalGemmPipelineAgBgCrPolicy",
        f"BlockGemmARegBSmemCRegV2CustomPolicy<half_t,half_t,float,sequence<4,1,1>,{WARP_GEMM}>",
    ],
    r"BlockGemmShape_?": [SHAPE],
    r"\w*WarpTile\w?": [
        "sequence<32,32,16>",
        "sequence<16,16,32>",
        "sequence<16,16,16>",
        "sequence<32,32,8>",
    ],
    r"\w*BlockWarps": ["sequence<4,1,1>", "sequence<2,2,1>", "sequence<1,4,1>"],
    r"[A-Z]\w?s(DataType|Layout)": ["tuple<half_t>"],
    r"\w*BlockDesc\w*": [f"decltype({MATRIX.replace('M, N', 'number<4>{}, number<256>{}, number<8>{}')})"],
    r"BlockTile": ["sequence<128,128,64>"],
    r"\w*Layout(Tuple)": [f"tuple<{ROW}>", f"tuple<{COLUMN}>"],
    r"\w*DataTypeTuple": ["tuple<half_t>"],
    r"\w*Layout\w?_?": [ROW, COLUMN],
    r"(C|\w*[aA]cc|LSE|D|Mean|InvStd)DataType_?": ["float"],
    r"\w*Type_?": ["half_t", "half_t", "fp8_t", "float"],
    r"k?BlockSize_?": [256],
    r"k?Num\w*Warps?|\w*WarpPerBlock\w*|k?[MN]Warps?_?": [4, 1, 2],
    r"k?NumWaveGroups|NumPrefetch\w*|Repeat_\w+|\w*Repeat_?": [1, 2],
    r"NDim\w*": [2, 1, 3],
    r"\w*(Vector|Align|Aligment|PerThread|ThreadPerWarp|K1Value|Pack)\w*": [8, 4],
    r"\w*(PerXdl|PerXDL|Warp_[MN]\d?)_?": [32, 16],
    r"k?K[0-4]?|Warp_K\d?|KPerBlock_?": [32, 64, 16, 128],
    r"RotaryEnum": ["RotaryEmbeddingEnum::INTERLEAVED"],
    r"GemmSpec": ["tensor_operation::device::GemmSpecialization::MNKPadding"],
    r"Scheduler": ["GemmPipelineScheduler::Intrawave"],
    r"k?(is|Is|Pad|Do|has|Has)[A-Z_]\w*|BOOL": ["false", "true"],
    r"INT": [128, 64, 32, 256, 16, 8, 4, 2, 1],
    r"VALUE": [MATRIX, MATRIX.replace("N)", "N, number<8>{})")],
    r"TYPE": ["half_t"],
    r"'sequence<...>'": ["sequence<4,1,1>", "sequence<32,32,16>"],
}
ATTEMPTS = 10


def typical(need):
    for key in (need.name.rpartition(":")[2], need.kind):
        for pattern, values in TYPICAL.items():
            if re.fullmatch(pattern, key):
                return values
    return None


def attempt(reader, name, line, pick):
    """The error that stops one function, or None."""
    defines = {}
    while True:
        readings = reader.read(defines, name)
        if len(readings) > 1 or not isinstance(readings[0].error, Missing):
            readings = [each for each in readings if each.place.line == line]
        error = next((each.error for each in readings if each.error), None)
        if not isinstance(error, Missing):
            return error if readings else LayoutError("gives no layout with these bindings")
        more = {need.name: pick(values) for need in error.needs.values() if (values := typical(need))}
        if more.keys() <= defines.keys():
            return error
        defines = more | defines


def survey(header, include):
    text = header.read_text(encoding="utf-8", errors="replace")
    if not DEFINITION.search(text):
        return
    reader = Reader(text, str(header), [include], "gfx942")
    for entry in reader.declared():
        declaration = entry.declaration
        if not NAME.fullmatch(declaration.name) or getattr(declaration, "body", True) is None:
            continue
        rng = random.Random(0)
        errors = []
        for pick in [lambda values: values[0], *[rng.choice] * ATTEMPTS]:
            try:
                errors.append(attempt(reader, entry.name, declaration.at.line, pick))
            except LayoutError as error:
                errors.append(error)
            if errors[-1] is None:
                break
        yield entry.name, errors[-1] and Counter(map(str, errors)).most_common(1)[0][0]


def main(include, folder="ck_tile/ops", verbose=False):
    results = []
    for header in sorted(Path(include, folder).rglob("*.hpp")):
        for name, error in survey(header, include):
            results.append(error)
            if error and verbose:
                print(f"{name}\n    {error.replace(str(include), '')}", flush=True)
    print(f"{results.count(None)} of {len(results)} functions evaluate")


if __name__ == "__main__":
    main(*(argument for argument in sys.argv[1:] if argument != "-v"), verbose="-v" in sys.argv)
