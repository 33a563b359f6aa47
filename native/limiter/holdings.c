#include "holdings.h"

#include <pthread.h>
#include <stdlib.h>

#include "ledger.h"

#define BUCKET_BITS 12
#define SMALL_UNIT 512ull
#define PAGE (2ull << 20)

static struct entry {
    struct holding holding;
    bool doomed;
    struct entry *next;
} *buckets[1 << BUCKET_BITS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define EACH_BUCKET(bucket) for (struct entry **bucket = buckets; bucket < buckets + (1 << BUCKET_BITS); bucket++)

/* The driver packs small allocations into pages, and gives large ones pages of their own. */
uint64_t footprint(uint64_t size)
{
    uint64_t unit = size > PAGE / 2 ? PAGE : SMALL_UNIT;
    return size > UINT64_MAX - unit ? UINT64_MAX : (size + unit - 1) / unit * unit;
}

struct holding in_current_context(enum kind kind, uint64_t size)
{
    struct holding holding = {.kind = kind, .share = current_share(), .bytes = footprint(size)};
    DRIVER(cuCtxGetCurrent, &holding.context);
    return holding;
}

static bool is_charged(const struct holding *holding) { return holding->share != NO_SHARE && holding->bytes; }

bool charge(const struct holding *holding)
{
    return !is_charged(holding) || ledger_reserve(holding->share, holding->bytes, holding->pooled);
}

void refund(const struct holding *holding)
{
    if (is_charged(holding))
        ledger_refund(holding->share, holding->bytes);
}

static struct entry **link_to(enum kind kind, uint64_t handle)
{
    struct entry **link = &buckets[handle * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
    while (*link && ((*link)->holding.kind != kind || (*link)->holding.handle != handle))
        link = &(*link)->next;
    return link;
}

static void unlink_entry(struct entry **link)
{
    struct entry *entry = *link;
    *link = entry->next;
    free(entry);
}

/* Without memory for an entry, the charge stays until the process ends. */
void keep(const struct holding *holding)
{
    pthread_mutex_lock(&lock);
    struct entry **link = link_to(holding->kind, holding->handle);
    if (*link) /* The driver has given the handle out again, so what had it is gone. */
        refund(&(*link)->holding);
    if (*link || (*link = calloc(1, sizeof **link)))
        **link = (struct entry){.holding = *holding, .next = (*link)->next};
    pthread_mutex_unlock(&lock);
}

static struct holding look_up(enum kind kind, uint64_t handle, bool remove)
{
    pthread_mutex_lock(&lock);
    struct entry **link = link_to(kind, handle);
    struct holding holding = *link ? (*link)->holding : (struct holding){.share = NO_SHARE};
    if (*link && remove)
        unlink_entry(link);
    pthread_mutex_unlock(&lock);
    return holding;
}

struct holding find(enum kind kind, uint64_t handle) { return look_up(kind, handle, false); }
struct holding withdraw(enum kind kind, uint64_t handle) { return look_up(kind, handle, true); }

CUresult settle(struct holding *holding, CUresult result, uint64_t handle)
{
    holding->handle = handle;
    if (result == CUDA_SUCCESS && handle)
        keep(holding);
    else
        refund(holding);
    return result;
}

CUresult conclude(const struct holding *holding, CUresult result)
{
    if (result == CUDA_SUCCESS)
        refund(holding);
    else if (holding->handle)
        keep(holding);
    return result;
}

void doom(CUcontext context)
{
    pthread_mutex_lock(&lock);
    EACH_BUCKET(bucket)
        for (struct entry *entry = *bucket; entry; entry = entry->next)
            entry->doomed = context && entry->holding.context == context;
    pthread_mutex_unlock(&lock);
}

void reap(bool destroyed)
{
    pthread_mutex_lock(&lock);
    EACH_BUCKET(bucket)
        for (struct entry **link = bucket; destroyed && *link;) {
            if ((*link)->doomed) {
                refund(&(*link)->holding);
                unlink_entry(link);
            } else {
                link = &(*link)->next;
            }
        }
    pthread_mutex_unlock(&lock);
}

bool is_spilled(uint64_t address)
{
    bool spilled = false;
    pthread_mutex_lock(&lock);
    EACH_BUCKET(bucket)
        for (struct entry *entry = *bucket; entry; entry = entry->next)
            spilled |= entry->holding.spilled && address - entry->holding.handle < entry->holding.bytes;
    pthread_mutex_unlock(&lock);
    return spilled;
}
