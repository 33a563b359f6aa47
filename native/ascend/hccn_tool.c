/* A stand-in for hccn_tool, which tells of a chip's own network port. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

static int answer(const struct chip *chip, const char *question)
{
    bool down = false;
    for (unsigned i = 0; i < chip->code_count; i++)
        down |= chip->codes[i] == LINK_DOWN;
    if (strcmp(question, "-ip") == 0)
        printf("ipaddr:%s\nnetmask:255.255.0.0\n", chip->address);
    else if (strcmp(question, "-link") == 0)
        printf("link status: %s\n", down ? "DOWN" : "UP");
    else if (strcmp(question, "-net_health") == 0)
        printf("net health status: %s\n", down || chip->network ? "Fault" : "Success");
    else if (strcmp(question, "-bandwidth") == 0)
        puts("Bandwidth TX: 0.00 MB/sec\nBandwidth RX: 0.00 MB/sec");
    else
        return 1;
    return 0;
}

int main(int argc, char **argv)
{
    struct kernel kernel;
    if (argc == 5 && strcmp(argv[1], "-i") == 0 && strcmp(argv[4], "-g") == 0 && kernel_read(&kernel))
        for (const struct chip *chip = kernel.chips; chip < kernel.chips + kernel.count; chip++)
            if ((int)chip->physical == atoi(argv[2]) && !chip->lost && *chip->address != '-' && !answer(chip, argv[3]))
                return 0;
    fputs("Usage: hccn_tool -i CHIP -ip|-link|-net_health|-bandwidth -g, for a chip that has a network port\n", stderr);
    return 1;
}
