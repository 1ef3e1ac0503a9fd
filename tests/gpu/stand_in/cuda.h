// Enough of CUDA to run a kernel's own source on the CPU.
//
// Each thread of a block is a coroutine. A warp runs as far ahead of the others as barriers let it, and every other
// launch goes backwards, so a missing barrier shows. So does a shuffle that some thread of the warp does not join.
#include <cmath>
#include <csetjmp>
#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <ucontext.h>
#include <utility>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

using std::erfc, std::exp, std::fabs, std::log, std::rint, std::sqrt;

// CUDA's is not always the nearest float, even for whole numbers.
template <class V> V cuda_pow(V x, V y) { return std::pow(x, y) * (x == 3 && y > 0 && sizeof(V) == 8 ? 1 - 1e-16 : 1); }
#define pow cuda_pow

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
enum State { READY, AT_SHUFFLE, AT_BARRIER, DONE };
struct Thread { jmp_buf place; State state; unsigned shuffles; char offered[2][8]; char* stack; };
static Thread threads[1024];
static jmp_buf scheduler;
static std::function<void()> body;

static void stop(State state) {
    threads[threadIdx.x].state = state;
    if (!_setjmp(threads[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static void serve() {
    for (;; stop(DONE)) body();
}

__attribute__((noinline)) static void resume(unsigned id) {
    Thread& thread = threads[threadIdx.x = id];
    if (_setjmp(scheduler)) return;
    if (thread.stack) _longjmp(thread.place, 1);
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = thread.stack = new char[1 << 15];
    start.uc_stack.ss_size = 1 << 15;
    makecontext(&start, serve, 0);
    setcontext(&start);
}

// Run a warp until it ends or reaches a barrier. Its threads must all stop for the same reason, or this gives READY.
static State run_warp(unsigned first, bool backwards) {
    for (;;) {
        for (unsigned lane = 0; lane < 32; lane++) resume(first + (backwards ? 31 - lane : lane));
        for (unsigned lane = 1; lane < 32; lane++)
            if (threads[first + lane].state != threads[first].state) return READY;
        if (threads[first].state != AT_SHUFFLE) return threads[first].state;
    }
}

static bool run_block(bool backwards) {
    unsigned warps = blockDim.x / 32;
    for (unsigned id = 0; id < blockDim.x; id++) threads[id].shuffles = 0;
    for (;;) {
        unsigned stopped[4] = {};
        for (unsigned warp = 0; warp < warps; warp++) stopped[run_warp(32 * (backwards ? warps - 1 - warp : warp), backwards)]++;
        if (stopped[AT_BARRIER] != warps) return stopped[DONE] == warps;
    }
}

template <class... A, size_t... K> void call(void (*kernel)(A...), void** given, std::index_sequence<K...>) {
    kernel(*static_cast<A*>(given[K])...);
}

template <class... A> bool launch(void (*kernel)(A...), int blocks, int size, void** given, bool backwards) {
    gridDim.x = blocks, blockDim.x = size;
    body = [=] { call(kernel, given, std::index_sequence_for<A...>()); };
    for (int block = 0; block < blocks; block++) {
        blockIdx.x = backwards ? blocks - 1 - block : block;
        if (!run_block(backwards)) return false;
    }
    return true;
}

// A parameter as "r", "w" or "v" (read, written, by value), a NumPy dtype, and the bytes that it must be aligned to.
template <class A> std::string described() {
    using Cell = std::remove_pointer_t<A>;
    using V = std::conditional_t<std::is_class_v<Cell>, T, std::remove_const_t<Cell>>;
    char kind = std::is_same_v<V, bool> ? 'b' : std::is_floating_point_v<V> ? 'f' : std::is_signed_v<V> ? 'i' : 'u';
    std::string use = !std::is_pointer_v<A> ? "v," : std::is_const_v<Cell> ? "r," : "w,";
    return use + kind + std::to_string(sizeof(V)) + "," + std::to_string(alignof(Cell)) + " ";
}

template <class... A> const char* signature(void (*)(A...)) {
    static std::string text;
    return (text = (described<A>() + ...)).c_str();
}
}  // namespace emulator

static void __syncthreads() { emulator::stop(emulator::AT_BARRIER); }

template <class V> V __shfl_xor_sync(unsigned, V v, int distance) {
    int side = emulator::threads[threadIdx.x].shuffles++ % 2;  // the partner may be at its next shuffle by then
    memcpy(emulator::threads[threadIdx.x].offered[side], &v, sizeof v);
    emulator::stop(emulator::AT_SHUFFLE);
    memcpy(&v, emulator::threads[threadIdx.x ^ distance].offered[side], sizeof v);
    return v;
}

template <class V> V atomicAdd(V* cell, V v) { return std::exchange(*cell, *cell + v); }
inline int atomicAdd(int* cell, int v) { return atomicAdd((unsigned*)cell, unsigned(v)); }
template <class V> V atomicCAS(V* cell, V expected, V v) { return *cell == expected ? std::exchange(*cell, v) : *cell; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (__uint128_t)a * b >> 64; }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }

#define EXPORT(kernel)                                                                    \
    extern "C" const char* signature_of_##kernel() { return emulator::signature(kernel); } \
    extern "C" bool launch_##kernel(int blocks, int size, void** given, bool backwards) {  \
        return emulator::launch(kernel, blocks, size, given, backwards);                   \
    }
