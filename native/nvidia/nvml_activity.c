/* The stand-in NVML's account of a card's memory and time, which the stand-in libcuda.so.1 uses up. */
#include "nvml_activity.h"

#include "activity.h"
#include "kernel.h"

#define NOT_MIG 0xFFFFFFFFu
#define SECOND 1000000000ull
#define LONGEST_WINDOW (10 * SECOND)

static unsigned users_of(nvmlDevice_t device, uint64_t since, uint64_t *now, struct user users[MOST_USERS])
{
    struct activity *activity = activity_of(device->uuid);
    *now = activity_clock();
    return activity ? activity_users(activity, since, now, users) : 0;
}

static unsigned percent_of(uint64_t busy, uint64_t window)
{
    return busy >= window ? 100 : (unsigned)((busy * 100 + window / 2) / window);
}

unsigned long long used_bytes(nvmlDevice_t device)
{
    struct activity *activity = activity_of(device->uuid);
    return activity ? activity_bytes(activity) : 0;
}

unsigned busy_percent(nvmlDevice_t device)
{
    struct user users[MOST_USERS];
    uint64_t since = activity_clock() - SECOND, now, busy = 0;
    for (unsigned count = users_of(device, since, &now, users); count;)
        busy += users[--count].busy_ns;
    return percent_of(busy, now - since);
}

nvmlReturn_t list_processes(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *processes)
{
    struct user users[MOST_USERS];
    uint64_t now;
    unsigned room = processes ? *count : 0, all = users_of(device, UINT64_MAX, &now, users);
    *count = 0;
    for (struct user *user = users; user < users + all; user++)
        if (user->pid && (*count)++ < room)
            processes[*count - 1] = (nvmlProcessInfo_t){user->pid, user->bytes, NOT_MIG, NOT_MIG};
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

/* One sample for each process that has worked since then. With no buffer, it tells how large one may need to be. */
nvmlReturn_t sample_processes(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples, unsigned *count,
                              unsigned long long since_us)
{
    struct user users[MOST_USERS];
    uint64_t now = activity_clock(), since = since_us * 1000;
    since = since > now - LONGEST_WINDOW && since < now ? since : now - (since_us ? LONGEST_WINDOW : SECOND);
    unsigned room = samples ? *count : 0, all = users_of(device, since, &now, users);
    *count = 0;
    for (struct user *user = users; user < users + all; user++)
        if (user->pid && user->busy_ns && (*count)++ < room)
            samples[*count - 1] = (nvmlProcessUtilizationSample_t){
                .pid = user->pid, .timeStamp = now / 1000, .smUtil = percent_of(user->busy_ns, now - since)};
    if (*count <= room)
        return *count ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
    *count = MOST_USERS;
    return NVML_ERROR_INSUFFICIENT_SIZE;
}
