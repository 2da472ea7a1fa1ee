"""What the C++ examples must compute."""


def row_sums(x, out, M, N):
    for m in range(M):
        out[m] = sum(x[m * N + n] for n in range(N))


def scaled(x, y, M, N, ld, factor):
    for m in range(M):
        for n in range(N):
            y[m * ld + n] = factor * x[m * ld + n]


def transposed(in_, out, H, W):
    for h in range(H):
        for w in range(W):
            out[w * H + h] = in_[h * W + w]


def add(a, b, out, M, N, ld):
    assert ld >= N
    for m in range(M):
        for n in range(N):
            out[m * N + n] = a[m * ld + n] + b[m * ld + n]
