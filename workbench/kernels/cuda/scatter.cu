// A thread for each cell of some rows, which it combines with a cell of the row that has its id.

template <class V> __device__ inline void add_to(V* cell, V value) { atomicAdd(cell, value); }
__device__ inline void add_to(int64* cell, int64 value) { atomicAdd((uint64*)cell, uint64(value)); }  // the same bits

KERNEL add_rows(const T* rows, const int64* ids, T* total, int segments, int width, int count) {
    int i = this_cell();
    if (i >= count) return;
    int64 id = ids[i / width];
    T value = rows[i];
    bool valid = uint64(id) < segments;  // a graph may run a gradient without the op that checks its indices
    add_to(total + (valid ? id : 0) * width + i % width, valid ? value : T(0));
}

template <int BYTES> struct Unsigned { typedef unsigned Bits; };
template <> struct Unsigned<8> { typedef uint64 Bits; };
typedef Unsigned<sizeof(T)>::Bits Bits;
union Both { T value; Bits bits; };

// CUDA has no atomic maximum in which NaN wins, so a thread swaps its value in if the cell has not changed meanwhile.
// A stale reading only costs a try, since a cell never gets worse. After a few rows, most threads just read and lose.
KERNEL extreme_rows(const T* rows, const int64* ids, T* best, bool* has_rows, bool largest, int width, int count) {
    int i = this_cell();
    if (i >= count) return;
    int64 id = ids[i / width];
    Bits* cell = (Bits*)best + id * width + i % width;
    Both mine, held;
    mine.value = rows[i], held.bits = *cell;
    if (i % width == 0) has_rows[id] = true;
    while (held.value == held.value && !(largest ? mine.value <= held.value : mine.value >= held.value)) {
        Bits found = atomicCAS(cell, held.bits, mine.bits);
        if (found == held.bits) return;
        held.bits = found;
    }
}
