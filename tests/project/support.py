def rows(stride="kK", name="MakeRows"):
    return f"""namespace ck_tile {{
template <index_t kM, index_t kK>
constexpr auto {name}()
{{
    return make_naive_tensor_descriptor(make_tuple(number<kM>{{}}, number<kK>{{}}),
                                        make_tuple(number<{stride}>{{}}, number<1>{{}}));
}}
}}
"""


def plain(stride=8, name="MakeLds", before=""):
    return f"""{before}
namespace ck_tile {{
constexpr auto {name}()
{{
    return make_naive_tensor_descriptor(make_tuple(number<8>{{}}, number<8>{{}}),
                                        make_tuple(number<{stride}>{{}}, number<1>{{}}));
}}
}}
"""


SWEPT = """
[[check]]
file = "policy.hpp"
function = ["MakeRows"]
require = ["injective"]
rows = [{ kM = 128, kK = 32 }, { kM = 256, kK = 64 }]
"""
NO_LAYOUT = "#pragma once\nnamespace ck_tile { struct RowMajor { static constexpr int order = 1; }; }\n"
