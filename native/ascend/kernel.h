/* What stands in for Huawei's kernel modules: the chips that this process can reach, their faults and their users.
 * It is built as libascend_hal.so, which libdcmi.so needs and must find, as the real one needs its own neighbours. */
#ifndef DROVER_ASCEND_KERNEL_H
#define DROVER_ASCEND_KERNEL_H

#include <stdbool.h>

#define MOST_CHIPS 16
#define MOST_SLICES 8
#define MOST_CODES 32
#define MOST_USERS 32
#define LINK_DOWN 0x81078603u

struct slice {
    unsigned id, cores, memory_mib;
    char template[16];
};

struct chip {
    int card, device;
    unsigned physical, bus, board, cores, hbm_mib, ddr_mib, die, super_device, server;
    int super_pod; /* Negative outside one. */
    char address[16], name[32], product[32];
    unsigned slice_count;
    struct slice slices[MOST_SLICES];

    bool lost;
    int network; /* As dcmi_get_device_network_health gives it. */
    unsigned code_count, codes[MOST_CODES];
};

/* A chip's place in `chips` is its logic ID. */
struct kernel {
    char version[32];
    unsigned count;
    struct chip chips[MOST_CHIPS];
};

/* One line of the log that `drover cluster fault` appends to. */
struct fault {
    unsigned physical, value;
    char what[8];
};

/* False if no driver is loaded. A chip is left out unless its device node, or that of a slice, is present. */
bool kernel_read(struct kernel *kernel);

/* Calls `visit` for each fault after the first `skip`, and returns how many the log has. */
unsigned kernel_faults(unsigned skip, void (*visit)(const struct fault *, void *), void *context);

/* Fills `pids` with the processes that have the chip open, and returns how many there are. */
unsigned kernel_users(const struct chip *chip, int pids[MOST_USERS]);

/* Whether another container has the chip open. The node itself, and a privileged container, may always look. */
bool kernel_occupied(const struct chip *chip);

/* What CANN calls for a program that takes a chip. The chip is that container's until the process ends. */
int drvDeviceOpen(void **info, unsigned logic_id);

#endif
