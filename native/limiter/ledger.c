/* A process has a seat, and holds the lock on that seat's byte. The kernel drops the lock however the process ends, and
 * so its memory is returned. The lock on byte 0 is the turn to add up the seats and to take more. */
#include "ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "loader.h"

#define SEATS 1024
#define NO_SEAT (-1)
#define TURN (-1)
#define NAP_NS 50000000
#define NAPS 12 /* Enough for the agent to look twice. */

struct ledger {
    struct pace paces[MOST_SHARES];
    uint64_t seats_used;
    _Atomic uint64_t bytes[SEATS][MOST_SHARES];
    _Atomic uint64_t unbooked[SEATS][MOST_SHARES]; /* From the agent. */
};

static struct ledger *_Atomic ledger;
static int file = -1; /* Never closed: that would drop the process's locks. */
static atomic_int own_seat = NO_SEAT;
static pthread_mutex_t threads = PTHREAD_MUTEX_INITIALIZER;

static void in_child(void)
{
    threads = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    own_seat = NO_SEAT;
}

static void map_file(void)
{
    char path[PATH_MAX];
    path_beside_limiter("ledger", path, sizeof path);
    errno = 0;
    file = open(path, O_RDWR | O_CLOEXEC);
    void *mapped = file >= 0 && lseek(file, 0, SEEK_END) == sizeof *ledger
                       ? mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (mapped != MAP_FAILED) {
        pthread_atfork(NULL, NULL, in_child);
        ledger = mapped;
        return;
    }
    complain("cannot use %s: %s. Create the pod again.", path, errno ? strerror(errno) : "it has the wrong size");
    if (file >= 0)
        close(file);
}

bool ledger_open(void)
{
    if (!ledger) {
        pthread_mutex_lock(&threads);
        if (!ledger)
            map_file();
        pthread_mutex_unlock(&threads);
    }
    return ledger;
}

static bool set_lock(int command, short type, int seat)
{
    return fcntl(file, command, &(struct flock){.l_type = type, .l_start = seat + 1, .l_len = 1}) == 0;
}

static bool take_turn(void)
{
    if (!ledger_open())
        return false;
    pthread_mutex_lock(&threads);
    /* The kernel sees a deadlock where other threads of two processes wait for locks of their own. */
    while (!set_lock(F_SETLKW, F_WRLCK, TURN)) {
        if (errno != EINTR && errno != EDEADLK) {
            complain("cannot lock the ledger: %s.", strerror(errno));
            pthread_mutex_unlock(&threads);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return true;
}

static void end_turn(void)
{
    set_lock(F_SETLK, F_UNLCK, TURN);
    pthread_mutex_unlock(&threads);
}

static bool sit_down(void)
{
    for (int seat = 0; seat < SEATS && own_seat == NO_SEAT; seat++) {
        if (!set_lock(F_SETLK, F_WRLCK, seat))
            continue;
        for (int share = 0; share < MOST_SHARES; share++)
            ledger->bytes[seat][share] = ledger->unbooked[seat][share] = 0;
        if (ledger->seats_used <= (uint64_t)seat)
            ledger->seats_used = seat + 1;
        own_seat = seat;
    }
    if (own_seat == NO_SEAT)
        complain("no more than %d processes of a container can use its share.", SEATS);
    return own_seat != NO_SEAT;
}

static bool has_ended(int seat)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = seat + 1, .l_len = 1};
    return seat != own_seat && fcntl(file, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

struct total {
    uint64_t booked, all;
};

static struct total add_up(int share, bool sweep)
{
    struct total total = {0, 0};
    for (int seat = 0; seat < SEATS && (uint64_t)seat < ledger->seats_used; seat++) {
        _Atomic uint64_t *bytes = &ledger->bytes[seat][share], *unbooked = &ledger->unbooked[seat][share];
        if (sweep && (*bytes || *unbooked) && has_ended(seat))
            *bytes = *unbooked = 0;
        total.booked += *bytes;
        total.all += *bytes + *unbooked;
    }
    return total;
}

enum answer { RESERVED, REFUSED, UNSURE };

static enum answer try_to_reserve(int share, uint64_t bytes, bool pooled)
{
    uint64_t limit = limits()->shares[share].bytes;
    if (bytes > limit || !take_turn())
        return REFUSED;
    enum answer answer = REFUSED;
    if (sit_down()) {
        struct total total = add_up(share, false);
        total = total.all > limit - bytes ? add_up(share, true) : total;
        answer = total.booked > limit - bytes ? REFUSED : pooled || total.all <= limit - bytes ? RESERVED : UNSURE;
    }
    if (answer == RESERVED)
        ledger->bytes[own_seat][share] += bytes;
    end_turn();
    return answer;
}

/* The driver may just have let go of what the agent saw, so a refusal for that alone waits for a new reading. */
bool ledger_reserve(int share, uint64_t bytes, bool pooled)
{
    enum answer answer = try_to_reserve(share, bytes, pooled);
    for (int nap = 0; answer == UNSURE && nap < NAPS; nap++) {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        answer = try_to_reserve(share, bytes, pooled);
    }
    return answer == RESERVED;
}

void ledger_refund(int share, uint64_t bytes)
{
    if (own_seat != NO_SEAT)
        ledger->bytes[own_seat][share] -= bytes;
}

uint64_t ledger_used(int share)
{
    uint64_t limit = limits()->shares[share].bytes;
    if (!take_turn())
        return limit;
    uint64_t used = add_up(share, true).all;
    end_turn();
    return used < limit ? used : limit;
}

struct pace *ledger_pace(int share) { return ledger ? &ledger->paces[share] : NULL; }
