// A block for each sequence, with a thread for each tag, that loops over time. Scores are [tags, steps, batch].

__device__ inline int cell(int tag, int t, int steps) { return (tag * steps + t) * gridDim.x + blockIdx.x; }

// For each tag and step, the best score of the paths that end there or, if `soft`, the logsumexp of their scores.
__device__ inline void scan(const T* inputs, const T* moves, double* totals, int tags, int steps, bool soft) {
    FOR_MY_SHARE(j, tags) totals[cell(j, 0, steps)] = inputs[cell(j, 0, steps)];
    for (int t = 1; t < steps; t++) {
        __syncthreads();
        FOR_MY_SHARE(j, tags) {
            auto from = [&](int i) { return totals[cell(i, t - 1, steps)] + moves[i * tags + j]; };
            double peak = -INF, sum = 0;
            for (int i = 0; i < tags; i++) peak = larger(peak, from(i));
            for (int i = 0; soft && i < tags; i++) sum += exp(from(i) - shift_for(peak));
            totals[cell(j, t, steps)] = inputs[cell(j, t, steps)] + (soft ? log(sum) + shift_for(peak) : peak);
        }
    }
}

KERNEL forward_scores(const T* inputs, const T* moves, double* totals, int tags, int steps) {
    scan(inputs, moves, totals, tags, steps, true);
}

KERNEL best_tags(const T* inputs, const int64* lengths, const T* moves, double* best, int64* path, int tags, int steps) {
    scan(inputs, moves, best, tags, steps, false);
    __syncthreads();
    if (threadIdx.x > 0) return;
    int length = lengths[blockIdx.x], next = 0;
    for (int t = steps - 1; t >= 0; t--) {
        int chosen = 0;
        double top = -INF;
        for (int i = 0; t < length && i < tags && top == top; i++) {
            double score = best[cell(i, t, steps)] + (t + 1 < length ? moves[i * tags + next] : 0);
            if (!(score <= top)) chosen = i, top = score;
        }
        path[blockIdx.x * steps + t] = next = chosen;
    }
}

// `totals` start as the amounts. Shares are [tags, tags, steps - 1, batch].
KERNEL carry(T* totals, const T* shares, bool backwards, int tags, int steps) {
    for (int done = 1; done < steps; done++) {
        int t = backwards ? steps - 1 - done : done, source = backwards ? t + 1 : t - 1;
        FOR_MY_SHARE(j, tags) {
            T sum = 0;
            for (int i = 0; i < tags; i++) {
                int move = backwards ? cell(j * tags + i, t, steps - 1) : cell(i * tags + j, source, steps - 1);
                sum += shares[move] * totals[cell(i, source, steps)];
            }
            totals[cell(j, t, steps)] += sum;
        }
        __syncthreads();
    }
}
