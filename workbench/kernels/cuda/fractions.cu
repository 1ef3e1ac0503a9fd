// The continued fractions of `special.py`, a thread for each, which stops as soon as its own has converged.

struct Dual {  // a number and its slope
    T value, slope;
    __device__ Dual(T value, T slope = 0) : value(value), slope(slope) {}
};

__device__ inline Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
__device__ inline Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
__device__ inline Dual operator*(Dual a, Dual b) { return {a.value * b.value, a.slope * b.value + a.value * b.slope}; }
__device__ inline Dual operator/(Dual a, Dual b) {
    return {a.value / b.value, (a.slope - a.value / b.value * b.slope) / b.value};
}

__device__ inline Dual term(int n, Dual a, T x, Dual bx, bool upper) {
    T m = n / 2;
    if (upper) return n * (a - n) / (bx + 1 - a + (2 * n - 2)) / (bx + 1 - a + 2 * n);
    if (n % 2 == 0) return m * (bx - m * x) / (a + (n - 1)) / (a + n);
    return 0 - (m > 0 ? (a + m) / (a + 2 * m) : Dual(1)) * (bx + (a + m) * x) / (a + n);
}

KERNEL fraction(const T* a, const T* x, const T* bx, const T* a_slope, const T* bx_slope, T* values, T* log_slopes,
                bool upper, int count) {
    int i = this_cell();
    if (i >= count) return;
    Dual p = {a[i], a_slope[i]}, q = {bx[i], bx_slope[i]}, change = term(1, p, x[i], q, upper);
    Dual ratio = 1, total = 1 + change;
    bool moving = true;
    for (int n = 2; moving && n < 50000; n++) {
        Dual shrink = term(n, p, x[i], q, upper) * ratio;
        ratio = 1 / (1 + shrink);
        change = 0 - change * shrink * ratio;
        total = total + change;
        if (n % 8 != 1) continue;
        moving = fabs(change.value) > 1e-17 * fabs(total.value) || fabs(change.slope) > 1e-17 * fabs(total.slope);
    }
    values[i] = moving ? INF * 0 : total.value;
    log_slopes[i] = total.slope / values[i];
}
