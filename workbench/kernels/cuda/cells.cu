// A thread for each cell.

__device__ inline T gelu_gate(T x, bool approximate) {
    if (!approximate) return erfc(x * T(-0.7071067811865476)) / 2;
    return 1 / (1 + exp(x * (T(-1.5957691216057308) + T(-0.07135481627260025) * x * x)));
}

KERNEL gelu(const T* x, T* out, bool approximate, int count) {
    int i = this_cell();
    if (i < count) out[i] = x[i] * gelu_gate(x[i], approximate);
}

KERNEL gelu_gradient(const T* g, const T* xs, T* out, bool approximate, int count) {
    int i = this_cell();
    if (i >= count) return;
    T x = xs[i], gate = gelu_gate(x, approximate);
    T gate_slope = approximate ? (1 - gate) * gate * (T(1.5957691216057308) + T(0.21406444881780073) * (x * x))
                               : exp(x * x * T(-0.5)) * T(0.3989422804014327);
    out[i] = g[i] * (gate + x * gate_slope);
}

// Dropout's mask: the very numbers that NumPy's PCG64 would draw. Its state steps by state * MULTIPLIER + increment,
// modulo 2^128, so a thread can leap to its own place in the stream by squaring that step again and again.
struct Wide { uint64 high, low; };

__device__ inline Wide operator+(Wide a, Wide b) { return {a.high + b.high + (a.low + b.low < a.low), a.low + b.low}; }
__device__ inline Wide operator*(Wide a, Wide b) {
    return {a.high * b.low + a.low * b.high + __umul64hi(a.low, b.low), a.low * b.low};
}

KERNEL survivors(bool* kept, float rate, uint64 state_high, uint64 state_low, uint64 step_high, uint64 step_low,
                 int each, int pairs) {
    const Wide MULTIPLIER = {0x2360ed051fc65da4ull, 0x4385df649fccf645ull}, increment = {step_high, step_low};
    int first = this_cell() * each;
    Wide state = {state_high, state_low}, times = MULTIPLIER, plus = increment;
    for (int left = first; left > 0; left /= 2) {
        if (left % 2) state = state * times + plus;
        plus = plus * times + plus;
        times = times * times;
    }
    for (int pair = first; pair < first + each && pair < pairs; pair++) {
        state = state * MULTIPLIER + increment;
        uint64 mixed = state.high ^ state.low, turn = state.high >> 58;
        uint64 bits = mixed >> turn | mixed << (-turn & 63);  // each half gives a float its 24 bits
        kept[2 * pair] = (unsigned(bits) >> 8) / 16777216.0f >= rate;
        kept[2 * pair + 1] = unsigned(bits >> 40) / 16777216.0f >= rate;
    }
}

// out[i] = x[i] + x[i + count] + x[i + 2 count] + ..., which folds the rows of x onto the first few.
KERNEL fold_rows(const T* x, T* out, int size, int count) {
    int i = this_cell();
    if (i >= count) return;
    T total = 0;
    for (int at = i; at < size; at += count) total += x[at];
    out[i] = total;
}

// CUDA's pow may miss by the last bit even where the answer is plain: its pow(3.0, 1.0) is 2.9999999999999996.
KERNEL power(const T* xs, const T* ys, T* out, int y_step, int count) {
    int i = this_cell();
    if (i >= count) return;
    T x = xs[i], y = ys[i * y_step];
    if (y == 1 || y == 2) out[i] = y == 1 ? x : x * x;
    else if (y == 3 || y == 4) out[i] = double(x) * x * (y == 3 ? x : double(x) * x);
    else if (y == -1) out[i] = 1 / x;
    else if (y == T(0.5) && x > 0) out[i] = sqrt(x);
    else if (y > 0 && y == rint(y) && x == rint(x)) out[i] = rint(pow(double(x), double(y)));
    else out[i] = pow(x, y);
}
