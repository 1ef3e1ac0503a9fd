// What every kernel may use. `launching.py` defines T, the type of the values, and LANES, how many make a Pack.
// Arrays are contiguous and have fewer than 2^30 cells, so an int can index them.

#define KERNEL extern "C" __global__ void __launch_bounds__(1024)
#define INF T(__int_as_float(0x7f800000))

typedef long long int64;
typedef unsigned long long uint64;

// A kernel has either a thread for each cell, or a block of threads for each row.
__device__ inline int this_cell() { return blockIdx.x * blockDim.x + threadIdx.x; }
#define FOR_MY_SHARE(j, n) for (int j = threadIdx.x; j < (n); j += int(blockDim.x))  // an int's loop unrolls

// As NumPy's maximum, and unlike CUDA's, this gives NaN if either is NaN.
template <class V> __device__ inline V larger(V a, V b) { return a > b || a != a ? a : b; }

// What to subtract before an exp: the largest value, unless that is -inf.
template <class V> __device__ inline V shift_for(V peak) { return peak == -INF ? V(0) : peak; }

// A value and its position. NaN is the best, and on a tie the lower position. Position -1 stands for no cell at all.
struct Ranked { T value; int at; };

// With no branch in it, a loop can have several loads on their way at once.
__device__ inline bool beats(Ranked a, Ranked b) {
    bool a_nan = a.value != a.value, b_nan = b.value != b.value;
    bool better = (a.value > b.value) | (a_nan & !b_nan), tie = (a.value == b.value) | (a_nan & b_nan);
    return (a.at >= 0) & ((b.at < 0) | better | (tie & (a.at < b.at)));
}

// The 32 threads of a warp can read one another's registers.
__device__ inline T from_partner(T v, int distance) { return __shfl_xor_sync(0xffffffff, v, distance); }
__device__ inline Ranked from_partner(Ranked v, int distance) {
    return {from_partner(v.value, distance), __shfl_xor_sync(0xffffffff, v.at, distance)};
}

template <class V, class Combine> __device__ V over_warp(V v, Combine combine) {
    for (int distance = 16; distance > 0; distance /= 2) v = combine(v, from_partner(v, distance));
    return v;
}

// Combine one value from each thread of the block. All must call this, and all get the result.
template <class V, class Combine> __device__ V over_block(V v, V nothing, Combine combine) {
    v = over_warp(v, combine);
    if (blockDim.x == 32) return v;
    __shared__ V of_warp[32];
    unsigned lane = threadIdx.x % 32;
    __syncthreads();  // the last call's values may still be being read
    if (lane == 0) of_warp[threadIdx.x / 32] = v;
    __syncthreads();
    return over_warp(lane < blockDim.x / 32 ? of_warp[lane] : nothing, combine);
}

__device__ inline T block_sum(T v) { return over_block(v, T(0), [](T a, T b) { return a + b; }); }

__device__ inline T row_peak(const T* row, int n) {
    T peak = -INF;
    FOR_MY_SHARE(j, n) peak = larger(peak, row[j]);
    return over_block(peak, -INF, [](T a, T b) { return larger(a, b); });
}

template <class V> __device__ V row_sum_exp(const V* row, int n, V shift) {
    V total = 0;
    FOR_MY_SHARE(j, n) total += exp(row[j] - shift);
    return block_sum(total);
}
