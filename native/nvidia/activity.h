/* What a card is doing: the memory and the time that each process on the node takes of it.
 *
 * It is kept in one file a card, which every container maps. What a process held is free again when it ends.
 */
#ifndef DROVER_ACTIVITY_H
#define DROVER_ACTIVITY_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define MOST_USERS 128

struct activity;

struct user {
    int pid; /* As the caller's namespace numbers it: 0 for one that it cannot see. */
    uint64_t bytes;
    uint64_t busy_ns;
};

/* Nanoseconds since 1970, the clock of NVML's samples. */
uint64_t activity_clock(void);

/* NULL if the node keeps no such files. It stays open. */
struct activity *activity_of(const char *uuid);

/* Makes the caller a user, whose work never gets more than `percent` of the card. False if there are too many. */
bool activity_join(struct activity *, unsigned percent);
void activity_leave(struct activity *);

/* False if all users together would have more than `capacity`. */
bool activity_take(struct activity *, uint64_t bytes, uint64_t capacity);
void activity_give(struct activity *, uint64_t bytes);

/* Queues work that takes an idle card so long. It has ended once `activity_done` reaches the result. */
uint64_t activity_submit(struct activity *, uint64_t ns);
uint64_t activity_done(struct activity *);

/* Fills `users`, with their time on the card between `since` and `*now`, and returns how many there are. */
unsigned activity_users(struct activity *, uint64_t since, uint64_t *now, struct user users[MOST_USERS]);
uint64_t activity_bytes(struct activity *);

#pragma GCC visibility pop

#endif
