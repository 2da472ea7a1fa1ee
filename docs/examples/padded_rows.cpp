// Two statements as they might be pasted from a kernel. CK is promised vectors of 8 along each row.
const auto rows = make_naive_tensor_descriptor(
    make_tuple(kargs.M, kargs.K), make_tuple(kargs.K, 1), number<8>{}, number<1>{});

const auto padded = pad_tensor_view(rows, make_tuple(number<128>{}, number<32>{}), sequence<false, true>{});
