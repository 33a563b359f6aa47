/* Reads the description of the node's cards that drover.local.hardware writes. */
#include "kernel.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "/run/drover-hardware/"
#define DESCRIPTION "nvidia"
#define DESCRIPTION_VERSION 2

/* DROVER_HARDWARE_ROOT names a folder to look under in place of "/", for use outside a node. */
static const char *root(void)
{
    const char *folder = getenv("DROVER_HARDWARE_ROOT");
    return folder ? folder : "";
}

static bool has_device(const char *name, int number)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, number < 0 ? "%s/dev/%s" : "%s/dev/%s%d", root(), name, number);
    return access(path, F_OK) == 0;
}

static bool read_header(FILE *file, struct kernel *kernel)
{
    int version;
    if (fscanf(file, "version %d", &version) != 1)
        return false;
    if (version != DESCRIPTION_VERSION) {
        fprintf(stderr, FOLDER DESCRIPTION " has version %d, and this library reads only %d.\n", version,
                DESCRIPTION_VERSION);
        return false;
    }
    return fscanf(file, " driver %31s cuda %d", kernel->driver_version, &kernel->cuda_version) == 2;
}

static bool read_card(FILE *file, struct card *card)
{
    return fscanf(file,
                  " card %47s minor %u bus %x numa %u device %x memory %u reserved %u"
                  " capability %d.%d watts %u links %u name %63[^\n]",
                  card->uuid, &card->minor, &card->bus, &card->numa_node, &card->pci_device,
                  &card->memory_mib, &card->reserved_mib, &card->capability_major,
                  &card->capability_minor, &card->watts, &card->links, card->name) == 12;
}

/* They follow their card. */
static void read_slices(FILE *file, struct card *card, bool reachable, struct kernel *kernel)
{
    struct card slice = *card;
    slice.reserved_mib = 0;
    for (int n = 0, cap; n < SLICES_A_CARD &&
                         fscanf(file, " slice %47s instance %u cap %d sevenths %u memory %u name %63[^\n]", slice.uuid,
                                &slice.instance, &cap, &slice.sevenths, &slice.memory_mib, slice.name) == 6;
         n++) {
        card->sliced = true;
        if (reachable && has_device("nvidia-caps/nvidia-cap", cap) && has_device("nvidia-caps/nvidia-cap", cap + 1))
            kernel->slices[kernel->slice_count++] = slice;
    }
}

FILE *kernel_open(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" FOLDER "%s", root(), name);
    return fopen(path, "re");
}

bool kernel_read(struct kernel *kernel)
{
    FILE *file = has_device("nvidiactl", -1) ? kernel_open(DESCRIPTION) : NULL;
    if (!file)
        return false;

    memset(kernel, 0, sizeof *kernel);
    bool loaded = read_header(file, kernel);
    for (unsigned index = 0; loaded && index < MOST_CARDS; index++) {
        struct card card = {.index = index};
        if (!read_card(file, &card))
            break;
        bool reachable = has_device("nvidia", (int)card.minor);
        read_slices(file, &card, reachable, kernel);
        kernel->buses[index] = card.bus;
        if (reachable)
            kernel->cards[kernel->count++] = card;
    }
    fclose(file);
    return loaded;
}

void kernel_keep_to_slice(struct kernel *kernel)
{
    if (kernel->slice_count) {
        kernel->cards[0] = kernel->slices[0];
        kernel->count = 1;
    }
}
