// Reductions, norms and attention in plain HIP. Each is right, unless a Fault is planted in it.
#include <hip/hip_runtime.h>

enum Fault
{
    None, ShortButterfly, NoBarrier, ZeroPadding, WrongCount, NoRescale, MaskOffByOne, WrongHead,
    UnguardedMerge, LostCrossTerm, StaleMaximum, WrongPage, HalfMaximum, LastScore
};

static int tiles(int n, int tile) { return (n + tile - 1) / tile; }

template <Fault F = None>
__device__ float wave_sum(float x)
{
    for(int step = 32; step > (F == ShortButterfly); step /= 2)
        x += __shfl_xor(x, step);
    return x;
}

__device__ float wave_max(float x)
{
    for(int step = 32; step; step /= 2)
        x = fmaxf(x, __shfl_xor(x, step));
    return x;
}

template <Fault F>
__global__ void tree_max_kernel(const float* in, float* out, int n)
{
    __shared__ float best[128];
    const int t = threadIdx.x;
    float own   = -INFINITY;
    for(int first = 0; first < n; first += 128)
        own = fmaxf(own, first + t < n ? in[int(blockIdx.x) * n + first + t] : F == ZeroPadding ? 0.f : -INFINITY);
    best[t] = own;
#pragma unroll
    for(int step = 64; step; step /= 2)
    {
        if(F != NoBarrier || step != 64)
            __syncthreads();
        if(t < step)
            best[t] = fmaxf(best[t], best[t + step]);
    }
    if(t == 0)
        out[blockIdx.x] = best[0];
}

// The mean, and then the squares around it.
template <Fault F>
__global__ void norm_kernel(const float* in, float* out, int n)
{
    in += int(blockIdx.x) * n;
    float sum = 0, squares = 0;
    for(int i = threadIdx.x; i < n; i += 64)
        sum += in[i];
    const float mean = wave_sum<F>(sum) / (n + (F == WrongCount));
    for(int i = threadIdx.x; i < n; i += 64)
        squares += (in[i] - mean) * (in[i] - mean);
    const float scale = rsqrtf(wave_sum(squares) / n + 1e-5f);
    for(int i = threadIdx.x; i < n; i += 64)
        out[int(blockIdx.x) * n + i] = (in[i] - mean) * scale;
}

template <Fault F>
__global__ void welford_kernel(const float* in, float* out, int n)
{
    in += int(blockIdx.x) * n;
    float mean = 0, squares = 0;
    int count  = 0;
    for(int i = threadIdx.x; i < n; i += 64)
    {
        const float gap = in[i] - mean;
        mean += gap / ++count;
        squares += gap * (in[i] - mean);
    }
    for(int step = 32; step; step /= 2)
    {
        const int more    = __shfl_xor(count, step);
        const float gap   = __shfl_xor(mean, step) - mean;
        const float share = F != UnguardedMerge && count + more == 0 ? 0.f : float(more) / (count + more);
        squares += __shfl_xor(squares, step) + (F == LostCrossTerm ? 0.f : gap * gap * count * share);
        mean += gap * share;
        count += more;
    }
    const float scale = rsqrtf(squares / (count + (F == WrongCount)) + 1e-5f);
    for(int i = threadIdx.x; i < n; i += 64)
        out[int(blockIdx.x) * n + i] = (in[i] - mean) * scale;
}

template <Fault F>
__global__ void softmax_kernel(const float* in, float* out, int n)
{
    in += int(blockIdx.x) * n;
    float best = -3.402823466e38f, sum = 0;
    for(int i = threadIdx.x; i < n; i += 64)
        best = fmaxf(best, in[i]);
    const float shift = F == StaleMaximum ? best : wave_max(best) * (F == HalfMaximum ? 0.5f : 1.f);
    for(int i = threadIdx.x; i < n; i += 64)
        sum += expf(in[i] - shift);
    sum = wave_sum(sum);
    for(int i = threadIdx.x; i < n; i += 64)
        out[int(blockIdx.x) * n + i] = expf(in[i] - shift) / sum;
}

// A thread for each query, with heads of four elements. Keys and values lie in pages of 16, if there is a table.
template <Fault F, bool Causal, bool Paged>
__global__ void attention_kernel(const float* q, const float* k, const float* v, const int* pages, float* out,
                                 int group, int queries, int keys)
{
    const int i = blockIdx.x * 64 + threadIdx.x, head = blockIdx.y;
    if(i >= queries)
        return;
    const int row = head * queries + i, first = (F == WrongHead ? head % (gridDim.y / group) : head / group) * keys;
    float best = -INFINITY, total = 0, sums[4] = {};
#pragma nounroll
    for(int j = 0; j < keys; ++j)
    {
        const int key = Paged ? pages[F == WrongPage ? j / 32 : j / 16] * 16 + j % 16 : first + j;
        float score   = 0;
        for(int d = 0; d < 4; ++d)
            score += q[row * 4 + d] * k[key * 4 + d];
        score = Causal && j > i + (F == MaskOffByOne) ? -INFINITY : score * 0.5f;
        const float next = F == LastScore ? score : fmaxf(best, score), weight = expf(score - next), rescale = expf(best - next);
        total = total * rescale + weight;
        for(int e = 0; e < 4; ++e)
            sums[e] = sums[e] * (F == NoRescale ? 1.f : rescale) + weight * v[key * 4 + e];
        best = next;
    }
    for(int e = 0; e < 4; ++e)
        out[row * 4 + e] = sums[e] / total;
}

#define ROWS(name, kernel, threads, fault) \
    void name(const float* in, float* out, int M, int N) { kernel<fault><<<M, threads>>>(in, out, N); }

ROWS(row_max, tree_max_kernel, 128, None)
ROWS(row_max_zero_padding, tree_max_kernel, 128, ZeroPadding)
ROWS(row_max_no_barrier, tree_max_kernel, 128, NoBarrier)
ROWS(norm, norm_kernel, 64, None)
ROWS(norm_short_butterfly, norm_kernel, 64, ShortButterfly)
ROWS(norm_wrong_count, norm_kernel, 64, WrongCount)
ROWS(welford, welford_kernel, 64, None)
ROWS(welford_unguarded_merge, welford_kernel, 64, UnguardedMerge)
ROWS(welford_lost_cross_term, welford_kernel, 64, LostCrossTerm)
ROWS(welford_wrong_count, welford_kernel, 64, WrongCount)
ROWS(softmax, softmax_kernel, 64, None)
ROWS(softmax_stale_maximum, softmax_kernel, 64, StaleMaximum)
ROWS(softmax_half_maximum, softmax_kernel, 64, HalfMaximum)

#define HEADS(name, causal, fault)                                                                          \
    void name(const float* q, const float* k, const float* v, float* out, int H, int H_kv, int Sq, int Sk) \
    {                                                                                                       \
        attention_kernel<fault, causal, false><<<dim3(tiles(Sq, 64), H), 64>>>(q, k, v, nullptr, out, H / H_kv, Sq, Sk); \
    }

HEADS(attention, false, None)
HEADS(attention_no_rescale, false, NoRescale)
HEADS(attention_wrong_head, false, WrongHead)
HEADS(attention_last_score, false, LastScore)
HEADS(causal, true, None)
HEADS(causal_mask_off_by_one, true, MaskOffByOne)

#define PAGED(name, fault)                                                                                       \
    void name(const float* q, const float* k, const float* v, const int* pages, float* out, int P, int Sq, int Sk) \
    {                                                                                                            \
        attention_kernel<fault, false, true><<<tiles(Sq, 64), 64>>>(q, k, v, pages, out, 1, Sq, Sk);             \
    }

PAGED(paged, None)
PAGED(paged_wrong_page, WrongPage)
