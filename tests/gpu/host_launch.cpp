// Makes kernels.cu a host library. Each launch_<kernel> runs every thread of a grid, last to first, so
// that a kernel which counts on their order fails. Where a block has barriers, its threads are coroutines.
#include <math.h>
#include <stdlib.h>
#include <ucontext.h>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

struct Index { unsigned x, y, z; };
static Index blockIdx, threadIdx, blockDim;
static int atomicAdd(int *at, int value) { return (*at += value) - value; }
static void atomicOr(unsigned *at, unsigned bits) { *at |= bits; }
static void atomicAnd(unsigned *at, unsigned bits) { *at &= bits; }
static int __popc(unsigned bits) { return __builtin_popcount(bits); }

struct Thread { ucontext_t context; char stack[1 << 15]; };
static std::vector<Thread> threads;
static std::function<void()> body;
static ucontext_t scheduler;
static unsigned running, ended;
static int votes, last_votes;

static int __syncthreads_or(int vote) {
    votes |= vote;
    swapcontext(&threads[running].context, &scheduler);
    return last_votes;
}
static void __syncthreads() { __syncthreads_or(0); }

#define __global__
#define __device__
#define __shared__ static
#include "kernels.cu"

static Index nth(unsigned n, Index shape) { return {n % shape.x, n / shape.x % shape.y, n / shape.x / shape.y}; }

static void run_between_barriers(unsigned count) {
    if (threads.size() < count) threads.resize(count);
    for (unsigned t = 0; t < count; ++t) {
        ucontext_t &context = threads[t].context;
        getcontext(&context);
        context.uc_stack = {threads[t].stack, 0, sizeof threads[t].stack};
        context.uc_link = &scheduler;
        makecontext(&context, [] { body(), ++ended; }, 0);
    }
    for (ended = 0; !ended; last_votes = std::exchange(votes, 0))
        for (running = count; running--;) {
            threadIdx = nth(running, blockDim);
            swapcontext(&scheduler, &threads[running].context);
        }
    if (ended != count) abort();  // some wait at a barrier that others never reach: a GPU would hang
}

template <class... A, size_t... I>
static void call(void (*kernel)(A...), void **arguments, std::index_sequence<I...>) {
    kernel(*static_cast<A *>(arguments[I])...);
}

template <class... A>
static void launch(void (*kernel)(A...), Index grid, Index block, void **arguments, bool has_barriers) {
    auto run = [&] { call(kernel, arguments, std::index_sequence_for<A...>{}); };
    unsigned count = block.x * block.y * block.z;
    blockDim = block, body = run;
    for (unsigned b = grid.x * grid.y * grid.z; b--;) {
        blockIdx = nth(b, grid);
        if (has_barriers) run_between_barriers(count);
        else
            for (threadIdx.z = block.z; threadIdx.z--;)
                for (threadIdx.y = block.y; threadIdx.y--;)
                    for (threadIdx.x = block.x; threadIdx.x--;) run();
    }
}

// The parameters' kinds, as numpy names them.
template <class... A> static const char *kinds(void (*)(A...)) {
    static std::string text{(std::is_pointer_v<A> ? 'u' : std::is_same_v<A, float> ? 'f' : 'i')...};
    return text.c_str();
}

#define OFFER(kernel, has_barriers)                                 \
    extern "C" void launch_##kernel(Index *shape, void **all) {     \
        launch(kernel, shape[0], shape[1], all, has_barriers);      \
    }                                                               \
    extern "C" const char *kinds_##kernel() { return kinds(kernel); }
OFFER(cut_slots, false)
OFFER(compact_candidates, false)
OFFER(rank_candidates, false)
OFFER(mark_overlaps, false)
OFFER(keep_boxes, true)
