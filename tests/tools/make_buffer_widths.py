"""Writes buffer_widths.jsonl.gz: what CK emits for a global window's load, store and atomic add.

python -m tests.tools.make_buffer_widths INCLUDE_FOLDER_OF_CK_2024
"""

import itertools
import re
import sys

from tests.reference.clang import Refusal, compile_cases, save

TYPES = (
    *("bool", "int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t"),
    *("fp16_t", "bf16_t", "float", "double", "fp8_t", "bf8_t", "pk_int4_t", "pk_fp4_t"),
)
ADDED_TYPES = ("int32_t", "uint32_t", "fp16_t", "bf16_t", "float", "double", "fp8_t", "bf8_t")
WIDTHS = (1, 2, 3, 4, 6, 8, 16, 32, 64, 128)
OPERATIONS = ("load", "store", "update")

# Each lane has one vector. Its registers come from, or go to, plain memory, so that nothing is optimised out.
PRELUDE = """
template <typename T, int N> __device__ auto window(T* p, int rows) {
    using E = tile_distribution_encoding<sequence<>, tuple<sequence<64>, sequence<N>>,
        tuple<sequence<1>>, tuple<sequence<0>>, sequence<2>, sequence<0>>;
    auto d = make_naive_tensor_descriptor(
        make_tuple(rows, number<N>{}), make_tuple(number<N>{}, number<1>{}), number<N>{}, number<1>{});
    auto buffer = make_buffer_view<address_space_enum::global>(p, d.get_element_space_size());
    tensor_view<decltype(buffer), decltype(d), memory_operation_enum::atomic_add> view{buffer, d};
    auto lengths = make_tuple(number<64>{}, number<N>{});
    return make_tile_window(view, lengths, {0, 0}, make_static_tile_distribution(E{}));
}
template <typename T, int N> __device__ auto tile(void* registers) {
    using D = decltype(window<T, N>(nullptr, 0).get_tile_distribution());
    return *static_cast<static_distributed_tensor<T, D>*>(registers);
}
template <typename T, int N> __device__ void do_load(T* p, int rows, void* registers) {
    auto loaded = load_tile(window<T, N>(p, rows));
    __builtin_memcpy(registers, &loaded, sizeof loaded);
}
template <typename T, int N> __device__ void do_store(T* p, int rows, void* registers) {
    auto w = window<T, N>(p, rows);
    store_tile(w, tile<T, N>(registers));
}
template <typename T, int N> __device__ void do_update(T* p, int rows, void* registers) {
    auto w = window<T, N>(p, rows);
    update_tile(w, tile<T, N>(registers));
}
"""

# What clang 20 and ROCm 7 switch on in CK's config.hpp.
ROCM_7 = ("CK_TILE_USE_BUFFER_ADDRESSING_BUILTIN=1", "CK_TILE_USE_LLVM_BUILTIN_BF16=1")
_BUFFER_CALL = re.compile(r"@llvm\.amdgcn\.raw\.(?:ptr\.)?buffer\.[\w.]*?\.(?:v(\d+))?(?:i|f|bf)(\d+)\(")
_FLAT_ATOMIC = re.compile(r"(?:atomicrmw \w+|cmpxchg) ptr[^,]*, (?:<(\d+) x )?(\w+)")
_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "i16": 16, "i32": 32, "i64": 64}


def emitted(body):
    """The bits that one lane moves by buffer instructions, and by atomics on a raw pointer."""
    return {
        "buffer_bits": sum(int(count or 1) * int(bits) for count, bits in _BUFFER_CALL.findall(body)),
        "flat_bits": sum(int(count or 1) * _BITS[kind] for count, kind in _FLAT_ATOMIC.findall(body)),
    }


def measure(keys, target, rocm=6, ck_2024=None):
    """One record for each (type, operation, width). `ck_2024` is that version's include folder."""
    cases = [
        f"({kind}* p, int rows, void* r) {{ do_{op}<{kind}, {n}>(p, rows, r); }}" for kind, op, n in keys
    ]
    results = compile_cases(PRELUDE, cases, target, ROCM_7 if rocm == 7 else (), ck_2024)
    dialect = "2024" if ck_2024 else "develop"
    for (kind, op, width), result in zip(keys, results):
        key = {"dialect": dialect, "target": target, "rocm": rocm, "type": kind, "op": op, "width": width}
        outcome = {"error": result.place} if isinstance(result, Refusal) else emitted(result)
        yield {"id": "-".join(map(str, key.values()))} | key | outcome


def batches(ck_2024):
    """The arguments of each call of `measure`."""
    updates = list(itertools.product(ADDED_TYPES, ["update"], (1, 2, 4, 8, 16)))
    # Only for atomic adds does CK ask which GPU it is.
    for target in ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"):
        if target != "gfx942":
            yield updates, target, 6, None
        if target != "gfx950":  # which came after CK of 2024
            yield updates, target, 6, ck_2024
    for rocm in (6, 7):
        yield list(itertools.product(TYPES, OPERATIONS, WIDTHS)), "gfx942", rocm, None


if __name__ == "__main__":
    save("buffer_widths", [record for batch in batches(sys.argv[1]) for record in measure(*batch)])
