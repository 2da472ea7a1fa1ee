def gemm(a, b, c, M, N, K):
    for m in range(M):
        for n in range(N):
            c[m * N + n] = sum(a[m * K + k] * b[n * K + k] for k in range(K))
