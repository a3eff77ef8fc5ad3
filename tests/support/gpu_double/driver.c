/* A double of libcuda with two GPUs, as strict as a real one may be. Queued work is done only when someone waits for
   it, and every call needs a context on its own thread. At exit it reports on standard error. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_DEVICE = 101, INVALID_CONTEXT = 201, GPUS = 2, MOST = 4096 };
typedef struct { void *to; const void *from; size_t bytes; void (*call)(void); } Work;
typedef struct { Work queue[MOST]; int length; } Stream;
typedef struct { Stream *stream; int length; } Event;

static __thread intptr_t contexts[64];
static __thread int depth;
static _Atomic(void *) pinned[MOST];
static atomic_int held, pinned_blocks, pinned_uploads, other_uploads, last_gpu = -1;

#define IN_CONTEXT if (!depth) return INVALID_CONTEXT

int cuInit(unsigned flags) { return getenv("DOUBLE_INIT_STATUS") ? atoi(getenv("DOUBLE_INIT_STATUS")) : 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuGetErrorString(int status, const char **text) { *text = status == INVALID_CONTEXT ? "no context" : "?"; return 0; }
int cuDeviceGetCount(int *count) { *count = GPUS; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return number < GPUS ? 0 : INVALID_DEVICE; }
int cuDeviceGetName(char *name, int room, int device) { snprintf(name, room, "Double %d", device); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 8ul << 30; return 0; }
int cuDeviceGetAttribute(int *value, int key, int device) { int sm = getenv("DOUBLE_IS_HOPPER") ? 90 : 86; *value = key == 75 ? sm / 10 : key == 76 ? sm % 10 : 0; return 0; }

int cuDevicePrimaryCtxRetain(intptr_t *context, int device) { *context = device + 1; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxPushCurrent_v2(intptr_t context) { contexts[depth++] = context; return 0; }
int cuCtxPopCurrent_v2(intptr_t *context) { IN_CONTEXT; *context = contexts[--depth]; return 0; }
int cuCtxDetach(intptr_t context) { IN_CONTEXT; depth--; return 0; }

static int allocate(void **memory, size_t bytes) { IN_CONTEXT; held++; *memory = calloc(1, bytes); return 0; }
static int release(void *memory) { IN_CONTEXT; held--; free(memory); return 0; }
int cuMemAlloc_v2(void **memory, size_t bytes) { return allocate(memory, bytes); }
int cuMemFree_v2(void *memory) { return release(memory); }
int cuMemFreeHost(void *memory) { return release(memory); }
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    int status = allocate(memory, bytes);
    if (!status) pinned[pinned_blocks++ % MOST] = *memory;
    return status;
}
int cuStreamCreate(void **stream, unsigned flags) { return allocate(stream, sizeof(Stream)); }
int cuStreamDestroy_v2(void *stream) { return release(stream); }
int cuEventCreate(void **event, unsigned flags) { return allocate(event, sizeof(Event)); }
int cuEventDestroy_v2(void *event) { return release(event); }

static int enqueue(Stream *stream, Work work) {
    IN_CONTEXT;
    if (stream->length == MOST) abort();
    stream->queue[stream->length++] = work;
    last_gpu = contexts[depth - 1] - 1;
    return 0;
}
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, Stream *stream) {
    int is_pinned = 0;
    for (int block = 0; block < MOST; block++) is_pinned |= pinned[block] == from;
    if (is_pinned) pinned_uploads++; else other_uploads++;
    return enqueue(stream, (Work){to, from, bytes});
}
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, Stream *stream) {
    return enqueue(stream, (Work){to, from, bytes});
}
int cuEventRecord(Event *event, Stream *stream) { IN_CONTEXT; *event = (Event){stream, stream->length}; return 0; }
int cuEventSynchronize(Event *event) {
    IN_CONTEXT;
    if (!event->stream) return 0;
    Work *queue = event->stream->queue;
    for (Work *work = queue; work < queue + event->length; work++)
        if (work->call) work->call(); else memcpy(work->to, work->from, work->bytes);
    event->stream->length -= event->length;
    memmove(queue, queue + event->length, event->stream->length * sizeof(Work));
    event->length = 0;
    return 0;
}

/* For the stand-in of TensorRT. */
int double_has_context(void) { return depth > 0; }
int double_launch(Stream *stream, void (*call)(void)) { return enqueue(stream, (Work){.call = call}); }

__attribute__((destructor)) static void report(void) {
    if (last_gpu >= 0)
        fprintf(stderr, "driver: {\"gpu\": %d, \"held\": %d, \"pinned_blocks\": %d, \"pinned_uploads\": %d, "
                "\"other_uploads\": %d}\n", last_gpu, held, pinned_blocks, pinned_uploads, other_uploads);
}
