// A block for each row. A row is read several times, but after the first it comes from the cache.

struct Moments { T mean, variance; };

__device__ inline Moments moments(const T* row, int n, bool centre, T epsilon) {
    T sum = 0, squares = 0;
    if (centre) FOR_MY_SHARE(j, n) sum += row[j];
    T mean = centre ? block_sum(sum) / n : 0;
    FOR_MY_SHARE(j, n) squares += (row[j] - mean) * (row[j] - mean);
    return {mean, block_sum(squares) / n + epsilon};
}

KERNEL unit_rows(const T* x, T* out, bool centre, T epsilon, int n) {
    x += blockIdx.x * n, out += blockIdx.x * n;
    Moments m = moments(x, n, centre, epsilon);
    T scale = 1 / sqrt(m.variance);
    FOR_MY_SHARE(j, n) out[j] = (x[j] - m.mean) * scale;
}

KERNEL unit_rows_gradient(const T* g, const T* x, T* out, bool centre, T epsilon, int n) {
    g += blockIdx.x * n, x += blockIdx.x * n, out += blockIdx.x * n;
    Moments m = moments(x, n, centre, epsilon);
    T sum = 0, dot = 0;
    FOR_MY_SHARE(j, n) sum += g[j], dot += g[j] * (x[j] - m.mean);
    T mean = centre ? block_sum(sum) / n : 0, along = block_sum(dot) / (n * m.variance), scale = 1 / sqrt(m.variance);
    FOR_MY_SHARE(j, n) out[j] = (g[j] - (x[j] - m.mean) * along - mean) * scale;
}

KERNEL softmax_of_visible(T* scores, bool causal, int queries, int n) {
    scores += blockIdx.x * n;
    int seen = causal ? n - queries + 1 + int(blockIdx.x % queries) : n;
    T shift = shift_for(row_peak(scores, seen)), total = larger(row_sum_exp(scores, seen, shift), T(1));
    FOR_MY_SHARE(j, n) scores[j] = (j < seen ? exp(scores[j] - shift) : 0) / total;
}

KERNEL softmax_gradient(T* g, const T* weights, int n) {
    g += blockIdx.x * n, weights += blockIdx.x * n;
    T dot = 0;
    FOR_MY_SHARE(j, n) dot += g[j] * weights[j];
    dot = block_sum(dot);
    FOR_MY_SHARE(j, n) g[j] = (g[j] - dot) * weights[j];
}

KERNEL sum_exp(const T* x, const T* peaks, T* totals, int n) {
    T total = row_sum_exp(x + blockIdx.x * n, n, peaks[blockIdx.x]);
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

KERNEL cross_entropy(const T* logits, const int64* labels, T* losses, int n) {
    logits += blockIdx.x * n;
    T shift = shift_for(row_peak(logits, n)), total = row_sum_exp(logits, n, shift);
    if (threadIdx.x == 0) losses[blockIdx.x] = log(total) - (logits[labels[blockIdx.x]] - shift);
}

KERNEL softmax_minus_one_hot(const T* logits, const int64* labels, T* out, int n) {
    logits += blockIdx.x * n, out += blockIdx.x * n;
    int label = labels[blockIdx.x];
    T shift = shift_for(row_peak(logits, n)), total = larger(row_sum_exp(logits, n, shift), T(1)), others = 0;
    FOR_MY_SHARE(j, n) {
        T chance = exp(logits[j] - shift) / total;
        others += j == label ? chance * 0 : chance;  // a NaN stays one
        if (j != label) out[j] = chance;
    }
    others = block_sum(others);
    if (threadIdx.x == 0 && unsigned(label) < n) out[label] = -others;  // a graph may not have checked it
}
