/* What stands in for NVIDIA's kernel module: the cards that this process can reach. */
#ifndef DROVER_KERNEL_H
#define DROVER_KERNEL_H

#include <stdbool.h>
#include <stdio.h>

#define MOST_CARDS 16
#define SLICES_A_CARD 7

/* Or a MIG slice of one, which has its own UUID, name and memory. */
struct card {
    char uuid[48];
    char name[64];
    unsigned minor, bus, numa_node, pci_device;
    unsigned memory_mib, reserved_mib, watts;
    int capability_major, capability_minor;
    unsigned index; /* On the node, whichever cards this process can reach. */
    unsigned links;
    bool sliced;
    unsigned instance, sevenths; /* Of a slice. */
};

struct kernel {
    char driver_version[32];
    int cuda_version;
    unsigned count;
    struct card cards[MOST_CARDS];
    unsigned slice_count;
    struct card slices[MOST_CARDS * SLICES_A_CARD];
    unsigned buses[MOST_CARDS]; /* Of all the node's cards, by index. */
};

/* False if no driver is loaded. A card or slice is left out unless its device node is present. */
__attribute__((visibility("hidden"))) bool kernel_read(struct kernel *kernel);

/* CUDA sees only the first slice of a process that has any. */
__attribute__((visibility("hidden"))) void kernel_keep_to_slice(struct kernel *kernel);

/* One of the files that describe the node's hardware, or NULL. */
__attribute__((visibility("hidden"))) FILE *kernel_open(const char *name);

#endif
