// The tiled-inference kernels. They use no header, so NVRTC can compile them, and so can a host compiler,
// which is how they are tested without a GPU. Compile with no fused multiply-add: an IoU on the threshold
// must fall on the same side as numpy's.
//
// A slot is one input of the network: a tile, or a sheet of patches. Slot s has the jobs from first_job[s]
// up to first_job[s + 1]. Whatever changes from frame to frame is read from memory, and not passed as an
// argument, so that a frame's launches can be replayed as a CUDA graph.

// A frame in BGR, BGRx, NV12 or I420: where each of its three channels lies.
struct Picture {
    const unsigned char *memory;
    int offset[3], row_bytes[3], pixel_bytes[3];
    int is_yuv, black, luma, v_to_red, u_to_green, v_to_green, u_to_blue;  // factors have 20 bits of fraction
};
// A window of the frame, and the rectangle of the slot that it fills.
struct Job { int x, y, width, height, left, top, placed_width, placed_height; };
struct Row { float x1, y1, x2, y2, score, class_id; };
struct Key { float score; int index; };
struct Box { Row row; float job; };
struct Summary { float boxes, cutoff; };

#define PAD_LEVEL 114
#define ONE 2048  // blending weights are 11-bit fixed point, as in OpenCV

// The two source pixels that an output pixel lies between, and the second one's weight.
struct Tap { int first, second, weight; };
struct Colour { int level[3]; };

static __device__ Tap tap(int placed, int placed_length, int start, int length) {
    float at = (placed + 0.5f) * ((float)length / placed_length) - 0.5f;
    at = fminf(fmaxf(at, 0.0f), length - 1.0f);
    int first = (int)at;
    return Tap{start + first, start + first + (first < length - 1), (int)rintf((at - first) * ONE)};
}

static __device__ int to_level(int fixed) { return fixed < 0 ? 0 : fixed >= 255 << 20 ? 255 : fixed >> 20; }

static __device__ Colour bgr_at(const Picture &picture, int x, int y) {
    Colour read;
    for (int c = 0; c < 3; ++c) {
        int half = picture.is_yuv && c;  // four pixels share their colour
        read.level[c] = picture.memory[picture.offset[c] + (y >> half) * picture.row_bytes[c] +
                                       (x >> half) * picture.pixel_bytes[c]];
    }
    if (!picture.is_yuv) return read;
    int grey = (read.level[0] - picture.black) * picture.luma + (1 << 19);
    int u = read.level[1] - 128, v = read.level[2] - 128;
    return Colour{{to_level(grey + u * picture.u_to_blue),
                   to_level(grey - u * picture.u_to_green - v * picture.v_to_green),
                   to_level(grey + v * picture.v_to_red)}};
}

// Converts, crops, resizes and pads every slot. One thread a pixel; the grid's z is the slot.
extern "C" __global__ void cut_slots(const Picture *__restrict__ frame, const int *__restrict__ first_job,
                                     const Job *__restrict__ jobs, unsigned char *__restrict__ slots,
                                     int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    unsigned char *out = slots + (((long long)blockIdx.z * height + y) * width + x) * 3;
    for (int index = first_job[blockIdx.z]; index < first_job[blockIdx.z + 1]; ++index) {
        Job job = jobs[index];
        if (x < job.left || y < job.top || x >= job.left + job.placed_width || y >= job.top + job.placed_height)
            continue;
        Picture picture = *frame;
        Tap across = tap(x - job.left, job.placed_width, job.x, job.width);
        Tap down = tap(y - job.top, job.placed_height, job.y, job.height);
        Colour a = bgr_at(picture, across.first, down.first), b = bgr_at(picture, across.second, down.first);
        Colour c = bgr_at(picture, across.first, down.second), d = bgr_at(picture, across.second, down.second);
        for (int i = 0; i < 3; ++i) {
            int high = (a.level[i] * (ONE - across.weight) + b.level[i] * across.weight) >> 4;
            int low = (c.level[i] * (ONE - across.weight) + d.level[i] * across.weight) >> 4;
            out[i] = (((high * (ONE - down.weight)) >> 16) + ((low * down.weight) >> 16) + 2) >> 2;
        }
        return;
    }
    out[0] = out[1] = out[2] = PAD_LEVEL;
}

// Lists the candidates above `conf`, in any order. One thread a candidate; the grid's y is the slot.
// `counts` must be zero, and `keep_boxes` leaves it so.
extern "C" __global__ void compact_candidates(const Row *__restrict__ candidates, int per_slot, float conf,
                                              Key *__restrict__ keys, int *counts) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= per_slot) return;
    long long first = (long long)blockIdx.y * per_slot;
    float score = candidates[first + index].score;
    if (score > conf) keys[first + atomicAdd(counts + blockIdx.y, 1)] = Key{score, index};
}

// Sorts them: each counts those of the list that beat it, which is its place. The grid is as above.
extern "C" __global__ void rank_candidates(const Row *__restrict__ candidates, int per_slot,
                                           const Key *__restrict__ keys, Row *__restrict__ ranked,
                                           int max_boxes, const int *__restrict__ counts) {
    int nth = blockIdx.x * blockDim.x + threadIdx.x, count = counts[blockIdx.y], place = 0;
    if (nth >= count) return;
    long long first = (long long)blockIdx.y * per_slot;
    Key own = keys[first + nth];
    for (int other = 0; other < count; ++other) {
        Key key = keys[first + other];
        place += key.score > own.score || (key.score == own.score && key.index < own.index);
    }
    if (place < max_boxes) ranked[blockIdx.y * max_boxes + place] = candidates[first + own.index];
}

static __device__ float area(Row row) { return (row.x2 - row.x1) * (row.y2 - row.y1); }

static __device__ float shared_area(Row a, Row b) {
    return fmaxf(fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1), 0.0f) * fmaxf(fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1), 0.0f);
}

static __device__ float iou(Row a, Row b) {
    float shared = shared_area(a, b);
    return shared / fmaxf(area(a) + area(b) - shared, 1e-30f);
}

// For each ranked box, a bit for every better box of its class that would suppress it.
// One thread a box (x) and a word of 32 others (y); the grid's z is the slot. 32 divides `max_boxes`.
extern "C" __global__ void mark_overlaps(const Row *__restrict__ ranked, int max_boxes,
                                         const int *__restrict__ counts, float threshold,
                                         unsigned *__restrict__ marks) {
    int index = blockIdx.x * blockDim.x + threadIdx.x, word = blockIdx.y * blockDim.y + threadIdx.y;
    if (index >= counts[blockIdx.z] || index >= max_boxes || word * 32 >= index) return;
    const Row *rows = ranked + blockIdx.z * max_boxes;
    Row row = rows[index];
    unsigned bits = 0;
    for (int other = word * 32; other < word * 32 + 32 && other < index; ++other)
        if (rows[other].class_id == row.class_id && iou(rows[other], row) >= threshold)
            bits |= 1u << (other % 32);
    marks[((long long)blockIdx.z * (max_boxes / 32) + word) * max_boxes + index] = bits;
}

static __device__ float to_frame(float value, int margin, int placed_length, int start, int length) {
    return fminf(fmaxf((value - margin) * length / placed_length, 0.0f), (float)length) + start;
}

// In frame pixels, clipped to the job that holds most of it.
static __device__ Box mapped_back(Row row, const Job *jobs, int first, int end) {
    int owner = first;
    float most = 0;
    for (int index = first; index < end; ++index) {
        Job job = jobs[index];
        float right = job.left + job.placed_width, bottom = job.top + job.placed_height;
        float held = shared_area(row, Row{(float)job.left, (float)job.top, right, bottom, 0, 0});
        if (held > most) most = held, owner = index;
    }
    Job job = jobs[owner];
    row.x1 = to_frame(row.x1, job.left, job.placed_width, job.x, job.width);
    row.x2 = to_frame(row.x2, job.left, job.placed_width, job.x, job.width);
    row.y1 = to_frame(row.y1, job.top, job.placed_height, job.y, job.height);
    row.y2 = to_frame(row.y2, job.top, job.placed_height, job.y, job.height);
    return Box{row, (float)owner};
}

// Suppresses, and writes the survivors straight into the host's memory. One block a slot, of any size.
//
// A box is dropped once a box that marks it is kept, and kept once all that mark it are dropped. Every box
// tries in every round, so the rounds are as many as the longest chain of overlaps, and not as the boxes.
// The slots' boxes follow each other in `boxes` in any order; `written` counts them.
extern "C" __global__ void keep_boxes(const Row *__restrict__ ranked, int max_boxes, int *counts,
                                      const unsigned *__restrict__ marks, const float *__restrict__ cutoffs,
                                      const int *__restrict__ first_job, const Job *__restrict__ jobs,
                                      int *written, Summary *summaries, Box *boxes) {
    __shared__ unsigned kept[MAX_BOXES / 32], dropped[MAX_BOXES / 32];
    __shared__ int start[MAX_BOXES / 32 + 1];
    volatile unsigned *kept_now = kept, *dropped_now = dropped;
    int slot = blockIdx.x, listed = counts[slot], count = listed < max_boxes ? listed : max_boxes;
    const Row *rows = ranked + slot * max_boxes;
    marks += (long long)slot * (max_boxes / 32) * max_boxes;
    for (int word = threadIdx.x; word * 32 < count; word += blockDim.x) kept[word] = dropped[word] = 0;
    __syncthreads();

    int is_waiting;
    do {
        is_waiting = 0;
        for (int index = threadIdx.x; index < count; index += blockDim.x) {
            unsigned bit = 1u << (index % 32), beaten = 0, open = 0;
            if ((kept_now[index / 32] | dropped_now[index / 32]) & bit) continue;
            for (int word = 0; word * 32 < index && !beaten; ++word) {
                unsigned rivals = marks[word * max_boxes + index];
                beaten = rivals & kept_now[word];
                open |= rivals & ~dropped_now[word];
            }
            if (beaten || !open) atomicOr((beaten ? dropped : kept) + index / 32, bit);
            else is_waiting = 1;
        }
    } while (__syncthreads_or(is_waiting));

    int first = first_job[slot], end = first_job[slot + 1];
    for (int index = threadIdx.x; index < count; index += blockDim.x) {
        if (!(kept_now[index / 32] >> (index % 32) & 1)) continue;
        Row row = mapped_back(rows[index], jobs, first, end).row;
        if (!(row.x2 > row.x1 && row.y2 > row.y1)) atomicAnd(kept + index / 32, ~(1u << (index % 32)));
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        int total = 0;
        for (int word = 0; word * 32 < count; total += __popc(kept[word++])) start[word] = total;
        start[MAX_BOXES / 32] = atomicAdd(written, total);
        summaries[slot] = Summary{(float)total, fmaxf(cutoffs[slot], listed > count ? rows[count - 1].score : 0)};
        counts[slot] = 0;
    }
    __syncthreads();
    for (int index = threadIdx.x; index < count; index += blockDim.x) {
        unsigned word = kept[index / 32], bit = 1u << (index % 32);
        if (word & bit)
            boxes[start[MAX_BOXES / 32] + start[index / 32] + __popc(word & (bit - 1))] =
                mapped_back(rows[index], jobs, first, end);
    }
}
