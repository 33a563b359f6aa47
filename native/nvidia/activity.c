#define _GNU_SOURCE
#include "activity.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER "/run/drover-activity"
#define MOST_OPEN 128
#define MARKS 256
#define MARK_NS 50000000ull
#define SWEEP_NS 20000000ull

/* A process holds the lock on the byte of its seat's number for as long as it lives. */
struct seat {
    bool taken;
    unsigned percent;
    uint64_t bytes, submitted, done;
    uint64_t done_at_mark[MARKS];
};

struct shared {
    uint64_t advanced, swept, marks, mark_times[MARKS];
    unsigned seats_used;
    struct seat seats[MOST_USERS];
};

struct activity {
    char uuid[64];
    int file;
    struct shared *shared;
    struct seat *own;
};

static struct activity opened[MOST_OPEN];
static unsigned open_count;
static pthread_mutex_t threads = PTHREAD_MUTEX_INITIALIZER;

#define EACH_SEAT(shared, seat)                                                                   \
    for (struct seat *seat = (shared)->seats; seat < (shared)->seats + (shared)->seats_used; seat++) \
        if (seat->taken)

uint64_t activity_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* The file */

static void before_fork(void) { pthread_mutex_lock(&threads); }
static void after_fork(void) { pthread_mutex_unlock(&threads); }

/* A child that kept the files open would share its parent's turn at them. */
static void in_child(void)
{
    for (; open_count; open_count--) {
        munmap(opened[open_count - 1].shared, sizeof(struct shared));
        close(opened[open_count - 1].file);
    }
    after_fork();
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(before_fork, after_fork, in_child); }

static struct activity *open_file(const char *uuid)
{
    const char *root = getenv("DROVER_HARDWARE_ROOT");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" FOLDER "/%s", root ? root : "", uuid);
    int file = open_count < MOST_OPEN ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (file < 0)
        return NULL;
    fchmod(file, 0666); /* Whatever its maker's umask. */
    void *shared = ftruncate(file, sizeof(struct shared)) == 0
                       ? mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (shared == MAP_FAILED) {
        close(file);
        return NULL;
    }
    struct activity *activity = &opened[open_count++];
    *activity = (struct activity){.file = file, .shared = shared};
    snprintf(activity->uuid, sizeof activity->uuid, "%s", uuid);
    return activity;
}

struct activity *activity_of(const char *uuid)
{
    pthread_mutex_lock(&threads);
    struct activity *found = NULL;
    for (unsigned i = 0; i < open_count && !found; i++)
        if (strcmp(opened[i].uuid, uuid) == 0)
            found = &opened[i];
    found = found ? found : open_file(uuid);
    pthread_mutex_unlock(&threads);
    return found;
}

static struct flock lock_on(struct activity *activity, struct seat *seat, short type)
{
    return (struct flock){.l_type = type, .l_start = seat - activity->shared->seats, .l_len = 1};
}

/* -1 if it has ended. Unlike F_GETLK, this sees the caller's own locks too. */
static int holder(struct activity *activity, struct seat *seat)
{
    struct flock lock = lock_on(activity, seat, F_WRLCK);
    return fcntl(activity->file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : -1;
}

/* Time */

/* Users with work take turns, so each gets an equal part of the card, or under MPS its own percentage. */
static void advance(struct shared *shared, uint64_t now)
{
    uint64_t left = now > shared->advanced ? now - shared->advanced : 0;
    shared->advanced = now;
    while (left) {
        uint64_t wanted = 0, step = left;
        EACH_SEAT(shared, seat) wanted += seat->done < seat->submitted ? seat->percent : 0;
        if (!wanted)
            return;
        wanted = wanted < 100 ? 100 : wanted;
        EACH_SEAT(shared, seat) {
            uint64_t needs = ((seat->submitted - seat->done) * wanted + seat->percent - 1) / seat->percent;
            step = needs && needs < step ? needs : step;
        }
        EACH_SEAT(shared, seat) {
            uint64_t done = seat->done + step * seat->percent / wanted;
            seat->done = done < seat->submitted ? done : seat->submitted;
        }
        left -= step;
    }
}

static void mark(struct shared *shared)
{
    unsigned place = ++shared->marks % MARKS;
    shared->mark_times[place] = shared->advanced;
    EACH_SEAT(shared, seat) seat->done_at_mark[place] = seat->done;
}

/* By a straight line between the marks on either side. */
static uint64_t done_by(struct shared *shared, struct seat *seat, uint64_t time)
{
    unsigned later = shared->marks % MARKS;
    for (unsigned back = 1; back < MARKS && back < shared->marks && shared->mark_times[later] > time; back++) {
        unsigned earlier = (shared->marks - back) % MARKS;
        uint64_t start = shared->mark_times[earlier], before = seat->done_at_mark[earlier];
        if (start <= time)
            return before + (seat->done_at_mark[later] - before) * (double)(time - start) /
                                (shared->mark_times[later] - start);
        later = earlier;
    }
    return seat->done_at_mark[later];
}

/* Takes the caller's turn at the file, and brings it up to date. */
static struct shared *begin(struct activity *activity, bool sweep)
{
    struct shared *shared = activity->shared;
    pthread_mutex_lock(&threads);
    while (flock(activity->file, LOCK_EX) != 0 && errno == EINTR)
        continue;
    uint64_t now = activity_clock();
    if (sweep || now - shared->swept > SWEEP_NS) {
        EACH_SEAT(shared, seat) seat->taken = holder(activity, seat) >= 0;
        shared->swept = now;
    }
    advance(shared, now);
    if (now - shared->mark_times[shared->marks % MARKS] > MARK_NS)
        mark(shared);
    return shared;
}

static uint64_t end(struct activity *activity, uint64_t result)
{
    flock(activity->file, LOCK_UN);
    pthread_mutex_unlock(&threads);
    return result;
}

/* Users */

bool activity_join(struct activity *activity, unsigned percent)
{
    struct shared *shared = begin(activity, true);
    for (unsigned i = 0; i < MOST_USERS && !activity->own; i++) {
        struct flock lock = lock_on(activity, &shared->seats[i], F_WRLCK);
        if (!shared->seats[i].taken && fcntl(activity->file, F_SETLK, &lock) == 0) {
            activity->own = &shared->seats[i];
            *activity->own = (struct seat){.taken = true, .percent = percent};
            shared->seats_used = i < shared->seats_used ? shared->seats_used : i + 1;
        }
    }
    return end(activity, activity->own != NULL);
}

void activity_leave(struct activity *activity)
{
    begin(activity, false);
    struct flock lock = lock_on(activity, activity->own, F_UNLCK);
    fcntl(activity->file, F_SETLK, &lock);
    activity->own->taken = false;
    activity->own = NULL;
    end(activity, 0);
}

static uint64_t bytes_in(struct shared *shared)
{
    uint64_t bytes = 0;
    EACH_SEAT(shared, seat) bytes += seat->bytes;
    return bytes;
}

bool activity_take(struct activity *activity, uint64_t bytes, uint64_t capacity)
{
    uint64_t used = bytes_in(begin(activity, true));
    bool fits = bytes <= capacity && used <= capacity - bytes;
    activity->own->bytes += fits ? bytes : 0;
    return end(activity, fits);
}

void activity_give(struct activity *activity, uint64_t bytes)
{
    begin(activity, false);
    end(activity, activity->own->bytes -= bytes);
}

uint64_t activity_submit(struct activity *activity, uint64_t ns)
{
    begin(activity, false);
    return end(activity, activity->own->submitted += ns);
}

uint64_t activity_done(struct activity *activity)
{
    begin(activity, false);
    return end(activity, activity->own ? activity->own->done : UINT64_MAX);
}

uint64_t activity_bytes(struct activity *activity) { return end(activity, bytes_in(begin(activity, true))); }

unsigned activity_users(struct activity *activity, uint64_t since, uint64_t *now, struct user users[MOST_USERS])
{
    struct shared *shared = begin(activity, true);
    unsigned count = 0;
    if (shared->advanced - shared->mark_times[shared->marks % MARKS] > MARK_NS / 50)
        mark(shared);
    *now = shared->advanced;
    EACH_SEAT(shared, seat) {
        int pid = holder(activity, seat);
        if (pid >= 0)
            users[count++] = (struct user){pid, seat->bytes, seat->done - done_by(shared, seat, since)};
    }
    return end(activity, count);
}
