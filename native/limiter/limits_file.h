/* The container's shares, from the file `limits` that the agent mounts beside the limiter.
 *
 * They are in a file because ssh and mpirun start processes without the container's environment.
 */
#ifndef DROVER_LIMITS_FILE_H
#define DROVER_LIMITS_FILE_H

#include <stdbool.h>
#include <stdint.h>

#define MOST_SHARES 16
#define NO_SHARE (-1)

struct share {
    char uuid[48];
    uint64_t bytes;
    unsigned percent; /* 0 for no limit. */
};

struct limits {
    bool readable;
    bool spill; /* Memory beyond a share is to come from the host. */
    bool paced; /* Some share has its launches held back. */
    char driver_folder[1024];
    char mps_folder[96];
    int count;
    struct share shares[MOST_SHARES];
};

const struct limits *limits(void);

/* The place in `shares` of a card, or NO_SHARE. */
int share_named(const char *uuid);

/* A line on the program's standard error. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);

#endif
