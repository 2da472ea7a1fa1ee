// The less common functions of the stand-in HIP headers, on values that the compiler cannot fold.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

__global__ void rare(const float* in, double* out)
{
    const float x = in[0], nan = in[1], infinite = in[2];
    const unsigned word = __float_as_uint(x);
    const __half2 pair  = __floats2half2_rn(x, -1);
    const float2 scaled = -(2 * make_float2(x, 1));
    int power;
    float whole;
    const double results[] = {
        __saturatef(x), __saturatef(nan), frexpf(x, &power), double(power), modff(x, &whole), whole, ldexp(double(x), 3),
        double(__brevll(word) >> 32), double(__sad(-3, int(x), 10)), double(__funnelshift_l(word, 1, 36)),
        double(__funnelshift_r(word, 1, 8)), double(__float2uint_rn(x)), __uint2float_rn(word), __hneg2(pair).y,
        __hmax2(pair, __hneg2(pair)).y, __hmin2(pair, __hneg2(pair)).x, h2exp(pair).y, double(__hisinf(infinite)),
        double(__half2int_rn(x)), __short_as_half(__half_as_short(x) + 1), scaled.x, scaled.y};
    for(const double each : results)
        *out++ = each;
}

void launch(const float* in, double* out) { rare<<<1, 1>>>(in, out); }
