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
// A candidate has `row_floats` numbers: a Row and, if it is oriented, the x and y of its four corners.
struct Row { float x1, y1, x2, y2, score, class_id; };
struct Key { float score; int index; };
struct Summary { float boxes, cutoff; };

#define ROW_FLOATS 6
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

static __device__ Row row_at(const float *at) { return Row{at[0], at[1], at[2], at[3], at[4], at[5]}; }

// Lists the candidates above `conf`, in any order. One thread a candidate; the grid's y is the slot.
// `counts` must be zero, and `keep_boxes` leaves it so.
extern "C" __global__ void compact_candidates(const float *__restrict__ candidates, int per_slot,
                                              int row_floats, float conf, Key *__restrict__ keys, int *counts) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= per_slot) return;
    long long first = (long long)blockIdx.y * per_slot;
    float score = row_at(candidates + (first + index) * row_floats).score;
    if (score > conf) keys[first + atomicAdd(counts + blockIdx.y, 1)] = Key{score, index};
}

// Sorts them: each counts those of the list that beat it, which is its place. The grid is as above.
extern "C" __global__ void rank_candidates(const float *__restrict__ candidates, int per_slot, int row_floats,
                                           const Key *__restrict__ keys, float *__restrict__ ranked,
                                           int max_boxes, const int *__restrict__ counts) {
    int nth = blockIdx.x * blockDim.x + threadIdx.x, count = counts[blockIdx.y], place = 0;
    if (nth >= count) return;
    long long first = (long long)blockIdx.y * per_slot;
    Key own = keys[first + nth];
    for (int other = 0; other < count; ++other) {
        Key key = keys[first + other];
        place += key.score > own.score || (key.score == own.score && key.index < own.index);
    }
    if (place >= max_boxes) return;
    for (int i = 0; i < row_floats; ++i)
        ranked[(blockIdx.y * max_boxes + place) * row_floats + i] = candidates[(first + own.index) * row_floats + i];
}

static __device__ float area(Row row) { return (row.x2 - row.x1) * (row.y2 - row.y1); }

static __device__ float shared_area(Row a, Row b) {
    return fmaxf(fminf(a.x2, b.x2) - fmaxf(a.x1, b.x1), 0.0f) * fmaxf(fminf(a.y2, b.y2) - fmaxf(a.y1, b.y1), 0.0f);
}

static __device__ float iou(Row a, Row b) {
    float shared = shared_area(a, b);
    return shared / fmaxf(area(a) + area(b) - shared, 1e-30f);
}

// The Gaussian with a rectangle's centre and second moments.
struct Gaussian { float x, y, xx, yy, xy, area; };

static __device__ Gaussian gaussian_of(const float *corners) {
    float ux = corners[2] - corners[0], uy = corners[3] - corners[1];
    float vx = corners[6] - corners[0], vy = corners[7] - corners[1];
    return Gaussian{corners[0] + (ux + vx) / 2, corners[1] + (uy + vy) / 2, (ux * ux + vx * vx) / 12,
                    (uy * uy + vy * vy) / 12,   (ux * uy + vx * vy) / 12,   fabsf(ux * vy - uy * vx)};
}

static __device__ float probiou(Gaussian a, Gaussian b) {
    float xx = a.xx + b.xx, yy = a.yy + b.yy, xy = a.xy + b.xy, dx = a.x - b.x, dy = a.y - b.y;
    float determinant = fmaxf(xx * yy - xy * xy, 2.5e-8f);
    float distance = (yy * dx * dx + xx * dy * dy - 2 * xy * dx * dy) / (4 * determinant);
    return 1 - sqrtf(fmaxf(1 - expf(-distance) * sqrtf(a.area * b.area / (36 * determinant)), 0.0f));
}

static __device__ float overlap(const float *a, const float *b, int row_floats) {
    float of_hulls = iou(row_at(a), row_at(b));
    if (row_floats == ROW_FLOATS || of_hulls == 0) return of_hulls;
    return probiou(gaussian_of(a + ROW_FLOATS), gaussian_of(b + ROW_FLOATS));
}

// For each ranked box, a bit for every better box of its class that would suppress it.
// One thread a box (x) and a word of 32 others (y); the grid's z is the slot. 32 divides `max_boxes`.
extern "C" __global__ void mark_overlaps(const float *__restrict__ ranked, int max_boxes,
                                         const int *__restrict__ counts, int row_floats, float threshold,
                                         unsigned *__restrict__ marks) {
    int index = blockIdx.x * blockDim.x + threadIdx.x, word = blockIdx.y * blockDim.y + threadIdx.y;
    if (index >= counts[blockIdx.z] || index >= max_boxes || word * 32 >= index) return;
    const float *rows = ranked + blockIdx.z * max_boxes * row_floats, *row = rows + index * row_floats;
    unsigned bits = 0;
    for (int other = word * 32; other < word * 32 + 32 && other < index; ++other) {
        const float *better = rows + other * row_floats;
        if (row_at(better).class_id == row_at(row).class_id && overlap(better, row, row_floats) >= threshold)
            bits |= 1u << (other % 32);
    }
    marks[((long long)blockIdx.z * (max_boxes / 32) + word) * max_boxes + index] = bits;
}

static __device__ float to_frame(float value, int margin, int placed_length, int start, int length) {
    return (value - margin) * length / placed_length + start;
}

// The job that holds most of a box.
static __device__ int owner_of(Row row, const Job *jobs, int first, int end) {
    int owner = first;
    float most = 0;
    for (int index = first; index < end; ++index) {
        Job job = jobs[index];
        float right = job.left + job.placed_width, bottom = job.top + job.placed_height;
        float held = shared_area(row, Row{(float)job.left, (float)job.top, right, bottom, 0, 0});
        if (held > most) most = held, owner = index;
    }
    return owner;
}

// A row's number `i` in frame pixels. The upright box is clipped to its job, and the corners are not.
static __device__ float mapped_back(const float *row, int i, Job job) {
    if (i >= 4 && i < ROW_FLOATS) return row[i];
    int start = i % 2 ? job.y : job.x, length = i % 2 ? job.height : job.width;
    float value = i % 2 ? to_frame(row[i], job.top, job.placed_height, start, length)
                        : to_frame(row[i], job.left, job.placed_width, start, length);
    return i < 4 ? fminf(fmaxf(value, (float)start), (float)(start + length)) : value;
}

// Suppresses, and writes the survivors straight into the host's memory. One block a slot, of any size.
//
// A box is dropped once a box that marks it is kept, and kept once all that mark it are dropped. Every box
// tries in every round, so the rounds are as many as the longest chain of overlaps, and not as the boxes.
// An oriented box is dropped by any mark. The slots' boxes follow each other in `boxes` in any order, each as
// its row and its job; `written` counts them.
extern "C" __global__ void keep_boxes(const float *__restrict__ ranked, int max_boxes, int *counts, int row_floats,
                                      const unsigned *__restrict__ marks, const float *__restrict__ cutoffs,
                                      const int *__restrict__ first_job, const Job *__restrict__ jobs,
                                      int *written, Summary *summaries, float *boxes) {
    __shared__ unsigned kept[MAX_BOXES / 32], dropped[MAX_BOXES / 32];
    __shared__ int start[MAX_BOXES / 32 + 1];
    volatile unsigned *kept_now = kept, *dropped_now = dropped;
    int slot = blockIdx.x, listed = counts[slot], count = listed < max_boxes ? listed : max_boxes;
    const float *rows = ranked + slot * max_boxes * row_floats;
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
                beaten = row_floats == ROW_FLOATS ? rivals & kept_now[word] : rivals;
                open |= rivals & ~dropped_now[word];
            }
            if (beaten || !open) atomicOr((beaten ? dropped : kept) + index / 32, bit);
            else is_waiting = 1;
        }
    } while (__syncthreads_or(is_waiting));

    int first = first_job[slot], end = first_job[slot + 1];
    for (int index = threadIdx.x; index < count; index += blockDim.x) {
        if (!(kept_now[index / 32] >> (index % 32) & 1)) continue;
        const float *row = rows + index * row_floats;
        Job job = jobs[owner_of(row_at(row), jobs, first, end)];
        if (!(mapped_back(row, 2, job) > mapped_back(row, 0, job) && mapped_back(row, 3, job) > mapped_back(row, 1, job)))
            atomicAnd(kept + index / 32, ~(1u << (index % 32)));
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        int total = 0;
        for (int word = 0; word * 32 < count; total += __popc(kept[word++])) start[word] = total;
        start[MAX_BOXES / 32] = atomicAdd(written, total);
        float last = listed > count ? row_at(rows + (count - 1) * row_floats).score : 0;
        summaries[slot] = Summary{(float)total, fmaxf(cutoffs[slot], last)};
        counts[slot] = 0;
    }
    __syncthreads();
    for (int index = threadIdx.x; index < count; index += blockDim.x) {
        unsigned word = kept[index / 32], bit = 1u << (index % 32);
        if (!(word & bit)) continue;
        const float *row = rows + index * row_floats;
        float *box = boxes + (start[MAX_BOXES / 32] + start[index / 32] + __popc(word & (bit - 1))) * (row_floats + 1);
        int owner = owner_of(row_at(row), jobs, first, end);
        for (int i = 0; i < row_floats; ++i) box[i] = mapped_back(row, i, jobs[owner]);
        box[row_floats] = owner;
    }
}
