// Makes kernels.cu a host library. Each launch_<kernel> runs every thread of a grid, last to first, so
// that a kernel which counts on their order fails.
#include <math.h>
#include <string>
#include <type_traits>
#include <utility>

struct Index { unsigned x, y, z; };
static Index blockIdx, threadIdx, blockDim;
static int atomicAdd(int *at, int value) { return (*at += value) - value; }
#define __global__
#define __device__
#include "kernels.cu"

template <class... A, size_t... I>
static void call(void (*kernel)(A...), void **arguments, std::index_sequence<I...>) {
    kernel(*static_cast<A *>(arguments[I])...);
}

template <class... A> static void launch(void (*kernel)(A...), Index grid, Index block, void **arguments) {
    blockDim = block;
    for (unsigned b = grid.x * grid.y * grid.z; b--;)
        for (unsigned t = block.x * block.y * block.z; t--;) {
            blockIdx = {b % grid.x, b / grid.x % grid.y, b / grid.x / grid.y};
            threadIdx = {t % block.x, t / block.x % block.y, t / block.x / block.y};
            call(kernel, arguments, std::index_sequence_for<A...>{});
        }
}

// The parameters' kinds, as numpy names them.
template <class... A> static const char *kinds(void (*)(A...)) {
    static std::string text{(std::is_pointer_v<A> ? 'u' : std::is_same_v<A, float> ? 'f' : 'i')...};
    return text.c_str();
}

#define OFFER(kernel)                                                                                     \
    extern "C" void launch_##kernel(Index *shape, void **all) { launch(kernel, shape[0], shape[1], all); } \
    extern "C" const char *kinds_##kernel() { return kinds(kernel); }
OFFER(cut_tiles)
OFFER(rank_candidates)
OFFER(mark_overlaps)
OFFER(keep_boxes)
