// The tiled-inference kernels. They use no header, shared memory or barrier, so NVRTC can compile them, and
// so can a host compiler, which is how they are tested without a GPU. Compile with no fused multiply-add:
// an IoU on the threshold must fall on the same side as numpy's.

// One tile: its window in the frame, and the rectangle of the network's input that it fills.
struct Job { int x, y, width, height, left, top, placed_width, placed_height; };
struct Row { float x1, y1, x2, y2, score, class_id; };

#define PAD_LEVEL 114
#define ONE 2048  // blending weights are 11-bit fixed point, as in OpenCV

// The two source pixels that an output pixel lies between, and the second one's weight.
struct Tap { int first, second, weight; };

static __device__ Tap tap(int placed, int placed_length, int length) {
    float at = (placed + 0.5f) * ((float)length / placed_length) - 0.5f;
    at = fminf(fmaxf(at, 0.0f), length - 1.0f);
    int first = (int)at;
    return Tap{first, first + (first < length - 1), (int)rintf((at - first) * ONE)};
}

// Crops, resizes and pads every tile. One thread a pixel; the grid's z is the tile.
extern "C" __global__ void cut_tiles(const unsigned char *__restrict__ frame, int frame_width,
                                     const Job *__restrict__ jobs, unsigned char *__restrict__ tiles,
                                     int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    Job job = jobs[blockIdx.z];
    unsigned char *out = tiles + (((long long)blockIdx.z * height + y) * width + x) * 3;
    x -= job.left;
    y -= job.top;
    if (x < 0 || y < 0 || x >= job.placed_width || y >= job.placed_height) {
        out[0] = out[1] = out[2] = PAD_LEVEL;
        return;
    }
    Tap across = tap(x, job.placed_width, job.width), down = tap(y, job.placed_height, job.height);
    const unsigned char *upper = frame + ((job.y + down.first) * frame_width + job.x) * 3;
    const unsigned char *lower = frame + ((job.y + down.second) * frame_width + job.x) * 3;
    for (int channel = 0; channel < 3; ++channel) {
        int a = across.first * 3 + channel, b = across.second * 3 + channel;
        int high = (upper[a] * (ONE - across.weight) + upper[b] * across.weight) >> 4;
        int low = (lower[a] * (ONE - across.weight) + lower[b] * across.weight) >> 4;
        out[channel] = (((high * (ONE - down.weight)) >> 16) + ((low * down.weight) >> 16) + 2) >> 2;
    }
}

// Thresholds and sorts: a candidate above `conf` counts those that beat it, which is its place.
// One thread a candidate; the grid's y is the tile. `counts` must be zero, and `keep_boxes` leaves it so.
extern "C" __global__ void rank_candidates(const Row *__restrict__ candidates, int per_tile, float conf,
                                           Row *__restrict__ ranked, int max_boxes, int *counts) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    const Row *rows = candidates + (long long)blockIdx.y * per_tile;
    if (index >= per_tile || !(rows[index].score > conf)) return;
    float score = rows[index].score;
    int place = 0;
    for (int other = 0; other < per_tile; ++other)
        place += rows[other].score > score || (rows[other].score == score && other < index);
    if (place < max_boxes) ranked[blockIdx.y * max_boxes + place] = rows[index];
    atomicAdd(counts + blockIdx.y, 1);
}

static __device__ float area(Row row) { return (row.x2 - row.x1) * (row.y2 - row.y1); }

static __device__ float iou(Row a, Row b) {
    float shared = fmaxf(fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1), 0.0f) *
                   fmaxf(fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1), 0.0f);
    return shared / fmaxf(area(a) + area(b) - shared, 1e-30f);
}

// For each ranked box, a bit for every later box of its class that it would suppress.
// One thread a box (x) and a word of 32 others (y); the grid's z is the tile. `most` is a multiple of 32.
extern "C" __global__ void mark_overlaps(const Row *__restrict__ ranked, int max_boxes,
                                         const int *__restrict__ counts, float threshold,
                                         unsigned *__restrict__ marks) {
    int index = blockIdx.x * blockDim.x + threadIdx.x, word = blockIdx.y * blockDim.y + threadIdx.y;
    int count = counts[blockIdx.z] < max_boxes ? counts[blockIdx.z] : max_boxes;
    if (index >= count || word * 32 >= count) return;
    const Row *rows = ranked + blockIdx.z * max_boxes;
    Row row = rows[index];
    unsigned bits = 0;
    for (int other = word * 32; other < word * 32 + 32 && other < count; ++other)
        if (other > index && rows[other].class_id == row.class_id && iou(row, rows[other]) >= threshold)
            bits |= 1u << (other % 32);
    marks[((long long)blockIdx.z * max_boxes + index) * (max_boxes / 32) + word] = bits;
}

static __device__ float to_frame(float value, int margin, int placed_length, int start, int length) {
    return fminf(fmaxf((value - margin) * length / placed_length, 0.0f), (float)length) + start;
}

// Sweeps the marks, best box first, and moves the survivors to frame pixels. One block of one thread a tile.
// A tile's result is 1 + `most` rows: the first holds the number of boxes, and whether any may be missing.
extern "C" __global__ void keep_boxes(const Row *__restrict__ ranked, int max_boxes, int *counts,
                                      const unsigned *__restrict__ marks, const float *__restrict__ cutoffs,
                                      float conf, const Job *__restrict__ jobs, Row *__restrict__ results) {
    int tile = blockIdx.x, count = counts[tile] < max_boxes ? counts[tile] : max_boxes, kept = 0;
    Job job = jobs[tile];
    Row *out = results + (long long)tile * (max_boxes + 1);
    unsigned suppressed[MAX_BOXES / 32];
    for (int word = 0; word * 32 < count; ++word) suppressed[word] = 0;
    for (int index = 0; index < count; ++index) {
        if (suppressed[index / 32] >> (index % 32) & 1) continue;
        const unsigned *own = marks + ((long long)tile * max_boxes + index) * (max_boxes / 32);
        for (int word = index / 32; word * 32 < count; ++word) suppressed[word] |= own[word];
        Row row = ranked[tile * max_boxes + index];
        row.x1 = to_frame(row.x1, job.left, job.placed_width, job.x, job.width);
        row.x2 = to_frame(row.x2, job.left, job.placed_width, job.x, job.width);
        row.y1 = to_frame(row.y1, job.top, job.placed_height, job.y, job.height);
        row.y2 = to_frame(row.y2, job.top, job.placed_height, job.y, job.height);
        if (row.x2 > row.x1 && row.y2 > row.y1) out[++kept] = row;
    }
    out[0] = Row{(float)kept, (float)(counts[tile] > max_boxes || cutoffs[tile] > conf), 0, 0, 0, 0};
    counts[tile] = 0;
}
