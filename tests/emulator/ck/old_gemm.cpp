// Old CK: c (M x N) = a (M x K) times the transpose of b (N x K). With k_batch > 1 the host clears c first.
#include "ck/ck.hpp"
#include "ck/tensor_operation/gpu/device/impl/device_gemm_xdl_cshuffle_v3.hpp"
#include "ck/tensor_operation/gpu/element/element_wise_operation.hpp"

namespace device = ck::tensor_operation::device;
using T     = ck::half_t;
using Row   = ck::tensor_layout::gemm::RowMajor;
using Col   = ck::tensor_layout::gemm::ColumnMajor;
using Copy  = ck::tensor_operation::element_wise::PassThrough;
using Order = ck::Sequence<1, 0, 2>;
using Loads = ck::Sequence<4, 64, 1>;
using Gemm  = device::DeviceGemm_Xdl_CShuffleV3<
    Row, Col, Row, T, T, T, float, T, Copy, Copy, Copy, device::GemmSpecialization::MNKPadding,
    256, 64, 64, 32, 8, 8, 32, 32, 1, 1, Loads, Order, Order, 2, 8, 8, 0, Loads, Order, Order, 2, 8, 8, 0,
    1, 1, ck::Sequence<1, 32, 1, 8>, 8, ck::BlockGemmPipelineScheduler::Intrawave, ck::BlockGemmPipelineVersion::v1>;

bool supported(const T* a, const T* b, T* c, int M, int N, int K, int k_batch)
{
    return Gemm::IsSupportedArgument(Gemm::MakeArgument(a, b, c, M, N, K, K, K, N, k_batch, {}, {}, {}));
}

void launch(const T* a, const T* b, T* c, int M, int N, int K, int k_batch)
{
    Gemm::MakeInvoker().Run(Gemm::MakeArgument(a, b, c, M, N, K, K, K, N, k_batch, {}, {}, {}), StreamConfig{});
}
