/* Reads the files that drover.local.hardware.ascend writes. */
#include "kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTION "/run/drover-hardware/ascend"
#define DESCRIPTION_VERSION 1

enum { DRV_ERROR_NO_DEVICE = 1, DRV_ERROR_INVALID_DEVICE = 2, DRV_ERROR_RESOURCE_OCCUPIED = 87 };

typedef struct {
    char text[PATH_MAX];
} path_t;

/* DROVER_HARDWARE_ROOT names a folder to look under in place of "/", for use outside a node. */
static path_t rooted(const char *name)
{
    const char *root = getenv("DROVER_HARDWARE_ROOT");
    path_t path;
    snprintf(path.text, sizeof path.text, "%s%s", root ? root : "", name);
    return path;
}

static bool exists(const char *name)
{
    return access(rooted(name).text, F_OK) == 0;
}

static bool has_chip_node(unsigned number)
{
    char name[32];
    snprintf(name, sizeof name, "/dev/davinci%u", number);
    return exists(name);
}

static bool read_chip(FILE *file, struct chip *chip)
{
    *chip = (struct chip){0};
    if (fscanf(file,
               " chip card %d device %d physical %u bus %x board %x cores %u hbm %u ddr %u die %x address %15s"
               " superpod %d server %u superdevice %u name %31s product %31[^\n]",
               &chip->card, &chip->device, &chip->physical, &chip->bus, &chip->board, &chip->cores, &chip->hbm_mib,
               &chip->ddr_mib, &chip->die, chip->address, &chip->super_pod, &chip->server, &chip->super_device,
               chip->name, chip->product) != 15)
        return false;
    struct slice slice;
    while (fscanf(file, " slice %u cores %u memory %u template %15s", &slice.id, &slice.cores, &slice.memory_mib,
                  slice.template) == 4)
        if (chip->slice_count < MOST_SLICES)
            chip->slices[chip->slice_count++] = slice;
    return true;
}

/* A container that was given a slice sees a smaller chip. */
static bool reach(struct chip *chip)
{
    if (has_chip_node(chip->physical))
        return true;
    for (const struct slice *slice = chip->slices; slice < chip->slices + chip->slice_count; slice++)
        if (has_chip_node(slice->id)) {
            char name[sizeof chip->name];
            snprintf(name, sizeof name, "%.4s%s", chip->name, slice->template);
            strcpy(chip->name, name);
            chip->cores = slice->cores;
            *(chip->hbm_mib ? &chip->hbm_mib : &chip->ddr_mib) = slice->memory_mib;
            return true;
        }
    return false;
}

static void add_code(struct chip *chip, unsigned code)
{
    for (unsigned i = 0; i < chip->code_count; i++)
        if (chip->codes[i] == code)
            return;
    if (chip->code_count < MOST_CODES)
        chip->codes[chip->code_count++] = code;
}

static void apply(const struct fault *fault, void *context)
{
    struct kernel *kernel = context;
    for (struct chip *chip = kernel->chips; chip < kernel->chips + kernel->count; chip++) {
        if (chip->physical != fault->physical)
            continue;
        if (strcmp(fault->what, "code") == 0)
            add_code(chip, fault->value);
        else if (strcmp(fault->what, "net") == 0)
            chip->network = (int)fault->value;
        else if (strcmp(fault->what, "lost") == 0)
            chip->lost = true;
        else if (strcmp(fault->what, "clear") == 0)
            chip->lost = false, chip->network = 0, chip->code_count = 0;
    }
}

bool kernel_read(struct kernel *kernel)
{
    FILE *file = exists("/dev/davinci_manager") ? fopen(rooted(DESCRIPTION).text, "re") : NULL;
    if (!file)
        return false;
    int version;
    bool loaded = fscanf(file, "version %d driver %31s", &version, kernel->version) == 2 &&
                  version == DESCRIPTION_VERSION;
    kernel->count = 0;
    while (loaded && kernel->count < MOST_CHIPS && read_chip(file, &kernel->chips[kernel->count]))
        kernel->count += reach(&kernel->chips[kernel->count]);
    fclose(file);
    kernel_faults(0, apply, kernel);
    return loaded;
}

unsigned kernel_faults(unsigned skip, void (*visit)(const struct fault *, void *), void *context)
{
    FILE *file = fopen(rooted(DESCRIPTION "-faults").text, "re");
    if (!file)
        return 0;
    unsigned count = 0;
    for (struct fault fault; fscanf(file, "%u %7s %x", &fault.physical, fault.what, &fault.value) == 3;)
        if (count++ >= skip)
            visit(&fault, context);
    fclose(file);
    return count;
}

/* A process uses a chip by locking one byte of a file that all can read, so its use ends when it does.
 * The byte's offset holds, from the top: the chip, the container, the process. */
enum { CHIP_SHIFT = 56, CONTAINER_SHIFT = 24 };

static int users_file(void)
{
    static int file = -1; /* Closing it would drop this process's locks. */
    if (file < 0)
        file = open(rooted(DESCRIPTION "-users").text, O_RDONLY | O_CLOEXEC);
    return file;
}

static off_t chip_start(unsigned physical)
{
    return (off_t)physical << CHIP_SHIFT;
}

/* Each container has a /dev of its own. */
static off_t container_start(const struct chip *chip)
{
    struct stat dev = {0};
    stat(rooted("/dev").text, &dev);
    unsigned container = (unsigned)(dev.st_dev * 1000003 + dev.st_ino);
    return chip_start(chip->physical) | (off_t)container << CONTAINER_SHIFT;
}

static unsigned find_users(off_t from, off_t to, int *pids, unsigned found)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = from, .l_len = to - from};
    if (from >= to || found == MOST_USERS || fcntl(users_file(), F_GETLK, &lock) || lock.l_type == F_UNLCK)
        return found;
    pids[found++] = lock.l_pid;
    return find_users(lock.l_start + 1, to, pids, find_users(from, lock.l_start, pids, found));
}

unsigned kernel_users(const struct chip *chip, int pids[MOST_USERS])
{
    return find_users(chip_start(chip->physical), chip_start(chip->physical + 1), pids, 0);
}

bool kernel_occupied(const struct chip *chip)
{
    if (chip->slice_count || exists("/dev/ipmi0"))
        return false;
    int pids[MOST_USERS];
    off_t ours = container_start(chip);
    return find_users(chip_start(chip->physical), ours, pids, 0) ||
           find_users(ours + (1 << CONTAINER_SHIFT), chip_start(chip->physical + 1), pids, 0);
}

int drvDeviceOpen(void **info, unsigned logic_id)
{
    (void)info;
    struct kernel kernel;
    if (!kernel_read(&kernel))
        return DRV_ERROR_NO_DEVICE;
    if (logic_id >= kernel.count || kernel.chips[logic_id].lost)
        return DRV_ERROR_INVALID_DEVICE;
    const struct chip *chip = &kernel.chips[logic_id];
    struct flock lock = {.l_type = F_RDLCK, .l_start = container_start(chip) | getpid(), .l_len = 1};
    return kernel_occupied(chip) || fcntl(users_file(), F_SETLK, &lock) ? DRV_ERROR_RESOURCE_OCCUPIED : 0;
}
