// Old CK, through its virtual interface: the softmax of each row of x (M x N).
#include "ck/ck.hpp"
#include "ck/tensor_operation/gpu/device/impl/device_softmax_impl.hpp"
#include "ck/tensor_operation/gpu/element/element_wise_operation.hpp"

using Copy    = ck::tensor_operation::element_wise::PassThrough;
using Softmax = ck::tensor_operation::device::DeviceSoftmaxImpl<float, float, float, Copy, Copy, 2, 1, 256, 4, 64, 1, 4, 1, 1, 1>;

void launch(const float* x, float* y, int M, int N)
{
    Softmax softmax;
    const auto argument = softmax.MakeArgumentPointer({M, N}, {N, 1}, {1}, 1.0, 0.0, x, y, {}, {});
    if(softmax.IsSupportedArgument(argument.get()))
        softmax.MakeInvokerPointer()->Run(argument.get(), StreamConfig{});
}
