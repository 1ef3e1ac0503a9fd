// Top-k, and beam search.

// The best of row[first], row[first + step], ... that `last` beats, or of all of them if `last` is no cell.
__device__ inline Ranked best_after(Ranked last, const T* row, int n, int first, int step) {
    Ranked best = {0, -1};
#pragma unroll 4
    for (int j = first; j < n; j += step) {
        Ranked cell = {row[j], j};
        if (beats(cell, best) & ((last.at < 0) | beats(last, cell))) best = cell;
    }
    return best;
}

__device__ inline Ranked block_best(Ranked v) {
    return over_block(v, Ranked{0, -1}, [](Ranked a, Ranked b) { return beats(b, a) ? b : a; });
}

// A block for each row. Each thread offers the best of its share, and the best offer is taken. Then only that
// thread's share has to be read again, which the whole block does for it.
KERNEL top_k_indices(const T* x, int64* out, int k, int n) {
    x += blockIdx.x * n, out += blockIdx.x * k;
    int threads = blockDim.x, me = threadIdx.x;
    Ranked offer = best_after({0, -1}, x, n, me, threads);
    for (int place = 0; place < k; place++) {
        Ranked taken = block_best(offer);
        int owner = taken.at % threads;
        if (me == 0) out[place] = taken.at;
        Ranked next = block_best(best_after(taken, x, n, owner + me * threads, threads * threads));
        if (me == owner) offer = next;
    }
}

// A block for each beam. For each of its k best tokens, it gives the log-probability that the token would add.
KERNEL added_by_tokens(const T* logits, const int64* tokens, T* added, bool* faulty, int k, int n) {
    logits += blockIdx.x * n, tokens += blockIdx.x * k, added += blockIdx.x * k;
    T peak = logits[tokens[0]], shift = -INF < peak && peak < INF ? peak : 0, total = row_sum_exp(logits, n, shift);
    FOR_MY_SHARE(j, k) {
        T logit = logits[tokens[j]];
        added[j] = logit > -INF ? logit - shift - log(total == 0 ? T(1) : total) : -INF;
    }
    if (threadIdx.x == 0) faulty[blockIdx.x] = !(total < INF);
}

// A block for each batch row. A child's place among the best is the number of children that beat it.
KERNEL best_children(const T* added, const int64* offered, const bool* faulty, const T* old_log_probs,
                     const int64* old_lengths, const bool* old_finished, T* all_scores, int64* tokens, int64* parents,
                     T* log_probs, int64* lengths, T* scores, bool* finished, int64* verdicts, int eos_token,
                     double penalty, bool masked, int width, int k, int count) {
    int beams = blockIdx.x * width, n = width * k;
    added += beams * k, offered += beams * k, all_scores += beams * k;
    faulty += beams, old_log_probs += beams, old_lengths += beams, old_finished += beams;
    auto is_masked = [&](int j) { return masked && old_finished[j / k]; };
    auto length = [&](int j) { return old_lengths[j / k] + !old_finished[j / k]; };
    auto log_prob = [&](int j) { return old_log_probs[j / k] + (!is_masked(j) ? added[j] : j % k ? -INF : 0); };

    FOR_MY_SHARE(j, n) all_scores[j] = log_prob(j) / T(pow((5 + length(j)) / 6.0, penalty));
    __syncthreads();
    T going = 0, faults = 0;
    FOR_MY_SHARE(j, n) {
        faults += faulty[j / k] && !old_finished[j / k];
        int place = 0;
        for (int other = 0; other < n && place < count; other++) {
            place += beats({all_scores[other], other}, {all_scores[j], j});
        }
        if (place == count) continue;
        int at = blockIdx.x * count + place;
        int64 token = is_masked(j) ? eos_token : offered[j];
        bool empty = !(log_prob(j) > -INF), ended = old_finished[j / k] || token == eos_token || empty;
        tokens[at] = token, parents[at] = j / k, log_probs[at] = log_prob(j), lengths[at] = empty ? 0 : length(j);
        scores[at] = all_scores[j], finished[at] = ended;
        going += place < width && !ended;
    }
    going = block_sum(going), faults = block_sum(faults);
    if (threadIdx.x == 0) verdicts[blockIdx.x] = faults > 0 ? 2 : going > 0;
}

// A thread for each final beam.
KERNEL walk_back(const int64* tokens, const int64* parents, const bool* real, int64* paths, int64 end_token,
                 int steps, int width, int count) {
    int i = this_cell(), row = i / width, batch = count / width, beam = i % width;
    if (i >= count) return;
    for (int t = steps - 1; t >= 0; t--) {
        int from = t * count + row * width + beam;
        paths[t * count + i] = real[t * batch + row] ? tokens[from] : end_token;
        if (real[t * batch + row]) beam = parents[from];
    }
    for (int t = 1; t < steps; t++) {
        if (paths[(t - 1) * count + i] == end_token) paths[t * count + i] = end_token;
    }
}
