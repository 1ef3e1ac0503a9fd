// Sliding windows over [images, depth, height, width, channels]. An array with fewer axes has sizes of 1 in front.

struct Axis { int size, outputs, taps, stride, rate, before; };
struct Window { Axis z, y, x; int channels; };  // the channels are counted in Packs
struct Spot { int image, z, y, x, channel; };
struct alignas(sizeof(T) * LANES) Pack { T lanes[LANES]; };  // 16 bytes go in one load, and share one address

__device__ inline Spot spot_of(unsigned cell, unsigned depth, unsigned height, unsigned width, unsigned channels) {
    unsigned pixel = cell / channels, line = pixel / width, plane = line / height;
    return {int(plane / depth), int(plane % depth), int(line % height), int(pixel % width), int(cell % channels)};
}

// Call visit(cell) for each tap of the window of output cell i, in reading order. In the padding, cell is -1.
template <class Visit> __device__ inline void for_each_tap(const Window& w, int i, Visit visit) {
    Spot o = spot_of(i, w.z.outputs, w.y.outputs, w.x.outputs, w.channels);
    for (int a = 0, z = o.z * w.z.stride - w.z.before; a < w.z.taps; a++, z += w.z.rate)
        for (int b = 0, y = o.y * w.y.stride - w.y.before; b < w.y.taps; b++, y += w.y.rate)
            for (int c = 0, x = o.x * w.x.stride - w.x.before; c < w.x.taps; c++, x += w.x.rate) {
                bool inside = unsigned(z) < w.z.size && unsigned(y) < w.y.size && unsigned(x) < w.x.size;
                visit(inside ? (((o.image * w.z.size + z) * w.y.size + y) * w.x.size + x) * w.channels + o.channel : -1);
            }
}

// The patch matrix has a row for each output position, and a column for each tap and channel. It is stored as
// [rows / run, columns, run], so a run of 1 stores it by rows, and a run of all the rows by columns.
__device__ inline int columns_of(const Window& w) { return w.z.taps * w.y.taps * w.x.taps * w.channels; }

KERNEL unfold(const Pack* x, Pack* patches, const int* window, int run, int count) {
    int i = this_cell();
    if (i >= count) return;
    const Window w = *(const Window*)window;
    int row = i / w.channels;
    patches += (row / run * columns_of(w) + i % w.channels) * run + row % run;
    for_each_tap(w, i, [&](int cell) {
        *patches = cell < 0 ? Pack{} : x[cell];
        patches += w.channels * run;
    });
}

// The output whose tap reads this position of the input, or -1.
__device__ inline int reader(const Axis& axis, int position, int tap) {
    int start = position + axis.before - tap * axis.rate;
    if (start < 0) return -1;
    int output = axis.stride == 1 ? start : start / axis.stride;
    return output * axis.stride == start && output < axis.outputs ? output : -1;
}

// The adjoint of unfold. Each input cell collects from the patches that read it, so no two threads add to one cell.
KERNEL fold(const Pack* patches, Pack* out, const int* window, int row_step, int column_step, int count) {
    int i = this_cell();
    if (i >= count) return;
    const Window w = *(const Window*)window;
    Spot at = spot_of(i, w.z.size, w.y.size, w.x.size, w.channels);
    Pack total = {};
    for (int a = 0; a < w.z.taps; a++) {
        int z = reader(w.z, at.z, a);
        for (int b = 0; z >= 0 && b < w.y.taps; b++) {
            int y = reader(w.y, at.y, b);
            for (int c = 0; y >= 0 && c < w.x.taps; c++) {
                int x = reader(w.x, at.x, c);
                if (x < 0) continue;
                int row = ((at.image * w.z.outputs + z) * w.y.outputs + y) * w.x.outputs + x;
                int column = ((a * w.y.taps + b) * w.x.taps + c) * w.channels + at.channel;
                Pack share = patches[row * row_step + column * column_step];
                for (int lane = 0; lane < LANES; lane++) total.lanes[lane] += share.lanes[lane];
            }
        }
    }
    out[i] = total;
}

__device__ inline Ranked best_in_window(const T* x, const int* window, int i) {
    const Window w = *(const Window*)window;
    Ranked best = {-INF, -1};
    for_each_tap(w, i, [&](int cell) {
        if (cell >= 0 && beats({x[cell], cell}, best)) best = {x[cell], cell};
    });
    return best;
}

KERNEL max_pool(const T* x, T* out, const int* window, int count) {
    int i = this_cell();
    if (i < count) out[i] = best_in_window(x, window, i).value;
}

KERNEL max_pool_gradient(const T* g, const T* x, T* total, const int* window, int count) {
    int i = this_cell();
    if (i >= count) return;
    int cell = best_in_window(x, window, i).at;
    if (cell >= 0) atomicAdd(total + cell, g[i]);
}
