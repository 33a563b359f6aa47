/* A stand-in for ipmitool on a server with Huawei's management controller. It only lists the current alarms. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

enum { ALARM_BYTES = 15, ALARMS_IN_AN_ANSWER = 2, MAJOR = 2 };

struct alarms {
    unsigned count;
    struct fault each[MOST_CODES];
};

static void note(const struct fault *fault, void *context)
{
    struct alarms *alarms = context;
    if (strcmp(fault->what, "node") == 0 && alarms->count < MOST_CODES)
        alarms->each[alarms->count++] = *fault;
    for (unsigned i = alarms->count; i-- && strcmp(fault->what, "clear") == 0;)
        if (alarms->each[i].physical == fault->physical)
            alarms->each[i] = alarms->each[--alarms->count];
}

int main(int argc, char **argv)
{
    static const unsigned char request[] = {0x30, 0x94, 0xDB, 0x07, 0x00, 0x40, 0x00};
    bool known = argc == 13 && strcmp(argv[1], "raw") == 0;
    for (unsigned i = 0; known && i < sizeof request; i++)
        known = strtoul(argv[2 + i], NULL, 0) == request[i];
    if (!known) {
        fputs("Unable to send RAW command: Invalid command\n", stderr);
        return 1;
    }
    struct alarms alarms = {0};
    kernel_faults(0, note, &alarms);
    unsigned first = (unsigned)(strtoul(argv[9], NULL, 0) | strtoul(argv[10], NULL, 0) << 8);
    unsigned count = first < alarms.count ? alarms.count - first : 0;
    count = count < ALARMS_IN_AN_ANSWER ? count : ALARMS_IN_AN_ANSWER;

    printf(" db 07 00 %02x 00 %02x %02x\n", alarms.count, count, ALARM_BYTES);
    for (unsigned i = first; i < first + count; i++) {
        unsigned code = alarms.each[i].value; /* Its top byte is the kind of part. */
        unsigned char bytes[ALARM_BYTES] = {code, code >> 8, code >> 16, code >> 24, [8] = MAJOR, code >> 24, 1};
        for (unsigned j = 0; j < ALARM_BYTES; j++)
            printf(" %02x", bytes[j]);
        putchar('\n');
    }
    return 0;
}
