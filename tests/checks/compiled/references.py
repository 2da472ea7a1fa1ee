"""What the launches of kernels.cpp must compute."""

from math import exp, sqrt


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


def row_max(in_, out, M, N):
    for m in range(M):
        out[m] = max(in_[m * N + n] for n in range(N))


def norm(in_, out, M, N):
    for m in range(M):
        mean = sum(in_[m * N + j] for j in range(N)) / N
        variance = sum((in_[m * N + j] - mean) ** 2 for j in range(N)) / N
        for n in range(N):
            out[m * N + n] = (in_[m * N + n] - mean) / sqrt(variance + 1e-5)


def softmax(in_, out, M, N):
    for m in range(M):
        best = max(in_[m * N + j] for j in range(N))
        total = sum(exp(in_[m * N + j] - best) for j in range(N))
        for n in range(N):
            out[m * N + n] = exp(in_[m * N + n] - best) / total


def attention(q, k, v, out, H, H_kv, Sq, Sk):
    assert H % H_kv == 0
    for h in range(H):
        for i in range(Sq):
            row, first = h * Sq + i, h // (H // H_kv) * Sk
            weights = [
                exp(sum(q[row * 4 + d] * k[(first + j) * 4 + d] for d in range(4)) / 2) for j in range(Sk)
            ]
            for e in range(4):
                out[row * 4 + e] = sum(weights[j] * v[(first + j) * 4 + e] for j in range(Sk)) / sum(weights)


def causal(q, k, v, out, H, H_kv, Sq, Sk):
    assert H % H_kv == 0 and len(k) >= H_kv * Sk * 4
    for h in range(H):
        for i in range(Sq):
            row, first = h * Sq + i, h // (H // H_kv) * Sk
            weights = [
                exp(sum(q[row * 4 + d] * k[(first + j) * 4 + d] for d in range(4)) / 2) if j <= i else 0
                for j in range(Sk)
            ]
            for e in range(4):
                out[row * 4 + e] = sum(weights[j] * v[(first + j) * 4 + e] for j in range(Sk)) / sum(weights)


def paged(q, k, v, pages, out, P, Sq, Sk):
    assert len(k) >= P * 64 and len(v) >= P * 64
    assert all(0 <= pages[p] < P for p in range((Sk + 15) // 16))
    for i in range(Sq):
        keys = [pages[j // 16] * 16 + j % 16 for j in range(Sk)]
        weights = [exp(sum(q[i * 4 + d] * k[keys[j] * 4 + d] for d in range(4)) / 2) for j in range(Sk)]
        for e in range(4):
            out[i * 4 + e] = sum(weights[j] * v[keys[j] * 4 + e] for j in range(Sk)) / sum(weights)


def gather_rows(table, ids, out, M, R, N):
    assert len(table) >= R * N
    assert all(0 <= ids[m] < R for m in range(M))
    for m in range(M):
        for n in range(N):
            out[m * N + n] = table[ids[m] * N + n]


def cropped(in_, out, A, B, W, A0, A1, B0, B1, C0):
    for a in range(A):
        for b in range(B):
            for w in range(W):
                out[(a * B + b) * W + w] = in_[(a + A0) * A1 + (b + B0) * B1 + C0 + w]
