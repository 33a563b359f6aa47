#include "limits_file.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader.h"

#define VERSION 1
#define SPILL_VARIABLE "CGPU_MEM_ALLOCATOR_TYPE"
#define QUOTES " \t\r\n\"'“”‘’"

void complain(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "drover-limiter: %s\n", text);
}

static bool read_line(const char *line, struct limits *read)
{
    struct share share;
    unsigned mib;
    if (sscanf(line, "share %47s memory %u compute %u", share.uuid, &mib, &share.percent) == 3) {
        if (read->count == MOST_SHARES)
            return false;
        share.bytes = (uint64_t)mib << 20;
        read->shares[read->count++] = share;
        read->paced |= share.percent > 0;
        return true;
    }
    if (same_text(line, "spill\n"))
        return read->spill = true;
    return sscanf(line, "driver %1023[^\n]", read->driver_folder) == 1 ||
           sscanf(line, "mps %95s", read->mps_folder) == 1;
}

static void read_file(struct limits *read)
{
    char path[PATH_MAX], line[sizeof read->driver_folder + 16];
    path_beside_limiter("limits", path, sizeof path);
    FILE *file = fopen(path, "re");
    if (!file) {
        complain("cannot read %s: %s.", path, strerror(errno));
        return;
    }
    int version;
    read->readable = fscanf(file, "version %d\n", &version) == 1 && version == VERSION;
    while (read->readable && fgets(line, sizeof line, file))
        read->readable = read_line(line, read);
    fclose(file);
    if (!read->readable)
        complain("%s is not a file of limits of version %d. Create the pod again.", path, VERSION);
    read->paced &= !*read->mps_folder;
}

/* The file has only what the pod's spec gives literally. Manifests copied from web pages have it in curly quotes. */
static void read_environment(struct limits *read)
{
    const char *value = getenv(SPILL_VARIABLE), *digit = value ? value + strspn(value, QUOTES) : "";
    if (!*digit)
        return;
    bool understood = (*digit == '0' || *digit == '1') && !digit[1 + strspn(digit + 1, QUOTES)];
    if (!understood)
        complain(SPILL_VARIABLE " is neither 0 nor 1, so it counts as 0.");
    read->spill = understood && *digit == '1';
}

const struct limits *limits(void)
{
    static struct limits read;
    static atomic_bool done;
    static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;
    if (done)
        return &read;
    pthread_mutex_lock(&reading);
    if (!done) {
        read_file(&read);
        read_environment(&read);
        done = true;
    }
    pthread_mutex_unlock(&reading);
    return &read;
}

int share_named(const char *uuid)
{
    for (int share = 0; share < limits()->count; share++)
        if (strcmp(limits()->shares[share].uuid, uuid) == 0)
            return share;
    return NO_SHARE;
}
