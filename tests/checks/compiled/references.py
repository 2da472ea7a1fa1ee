"""What the launches of kernels.cpp must compute."""


def copy(in_, out, N):
    for i in range(N):
        out[i] = in_[i]


def rows(in_, out, M, N, ld):
    assert ld >= N
    for m in range(M):
        for n in range(N):
            out[m * N + n] = in_[m * ld + n]


def shifted(in_, out, N, pad):
    assert pad <= 9
    for i in range(N):
        out[i] = in_[i + pad]


def shifted_or_not(in_, out, N, pad):
    assert 0 <= pad <= 9
    for i in range(N):
        out[i] = in_[i + pad]


def tenth(in_, out):
    for i in range(64):
        out[i] = 0.1 * in_[i]


def hundredfold(in_, out):
    for i in range(64):
        out[i] = 100 * in_[i]


def reverse(in_, out, B):
    for b in range(B):
        for i in range(128):
            out[b * 128 + i] = in_[b * 128 + 127 - i]


def reverse_64(in_, out):
    for i in range(64):
        out[i] = in_[63 - i]


def gather(table, ids, out, N, R):
    assert len(table) >= R and all(0 <= ids[i] < R for i in range(N))
    for i in range(N):
        out[i] = table[ids[i]]


def unreadable(in_, out, N):
    while N:
        N -= 1
        out[N] = in_[N]


def transpose(in_, out, H, W):
    for h in range(H):
        for w in range(W):
            out[w * H + h] = in_[h * W + w]


def gemm(a, b, c, M, N, K):
    for m in range(M):
        for n in range(N):
            c[m * N + n] = sum(a[m * K + k] * b[n * K + k] for k in range(K))


def gemm_added(a, b, c, M, N, K):
    for m in range(M):
        for n in range(N):
            c[m * N + n] += sum(a[m * K + k] * b[n * K + k] for k in range(K))


def axpy(x, y, out, N):
    for i in range(N):
        out[i] = 2 * x[i] + y[i]


def row_sums(in_, out, M, N):
    for m in range(M):
        out[m] = sum(in_[m * N + n] for n in range(N))


def biased(in_, bias, out, M, N):
    for m in range(M):
        for n in range(N):
            out[m * N + n] = in_[m * N + n] + bias[n]
