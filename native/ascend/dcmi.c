/* A stand-in for libdcmi.so. With OLD_DRIVER it lacks the calls that came later. */
#include "dcmi.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "kernel.h"

enum { MIB_OF_A_USER = 1024, IDLE_HBM_MIB = 3386, IDLE_DDR_MIB = 1412, MULTI_BIT_ERROR = 0x80E01801 };

static bool initialised;

static int find(int card, int device, struct chip *chip, int *logic_id)
{
    struct kernel kernel;
    if (!initialised || !kernel_read(&kernel))
        return DCMI_INTERNAL;
    for (unsigned i = 0; i < kernel.count; i++)
        if (kernel.chips[i].card == card && kernel.chips[i].device == device) {
            *chip = kernel.chips[i];
            *logic_id = (int)i;
            return chip->lost ? DCMI_NO_SUCH_DEVICE : 0;
        }
    return DCMI_BAD_DEVICE_ID;
}

/* Declares `chip`, or returns the error. */
#define FIND_CHIP                                         \
    struct chip chip;                                     \
    int logic, error = find(card, device, &chip, &logic); \
    if (error)                                            \
        return error

static unsigned users(const struct chip *chip)
{
    int pids[MOST_USERS];
    return kernel_users(chip, pids);
}

static bool has_code(const struct chip *chip, unsigned code)
{
    for (unsigned i = 0; i < chip->code_count; i++)
        if (chip->codes[i] == code)
            return true;
    return false;
}

static bool has_port(const struct chip *chip)
{
    return strcmp(chip->address, "-") != 0;
}

static unsigned used_mib(const struct chip *chip, unsigned idle, unsigned size)
{
    unsigned used = idle + MIB_OF_A_USER * users(chip);
    return used < size ? used : size;
}

int dcmi_init(void)
{
    struct kernel kernel;
    if (!kernel_read(&kernel))
        return DCMI_INTERNAL;
    for (unsigned i = 0; i < kernel.count; i++)
        if (kernel_occupied(&kernel.chips[i]))
            return DCMI_OCCUPIED;
    initialised = true;
    return 0;
}

int dcmi_get_driver_version(char *version, unsigned size)
{
    struct kernel kernel;
    if (!initialised || !kernel_read(&kernel))
        return DCMI_INTERNAL;
    return snprintf(version, size, "%s", kernel.version) < (int)size ? 0 : DCMI_BAD_ARGUMENT;
}

int dcmi_get_card_list(int *count, int *cards, int size)
{
    struct kernel kernel;
    if (!initialised || !kernel_read(&kernel))
        return DCMI_INTERNAL;
    *count = 0;
    for (unsigned i = 0; i < kernel.count; i++) {
        if (*count && cards[*count - 1] == kernel.chips[i].card)
            continue;
        if (*count >= size)
            return DCMI_BAD_ARGUMENT;
        cards[(*count)++] = kernel.chips[i].card;
    }
    return 0;
}

/* A card of several chips has its management controller after them. */
static int count_units(int card, int *count, bool *has_controller)
{
    struct kernel kernel;
    if (!initialised || !kernel_read(&kernel))
        return DCMI_INTERNAL;
    int chips = 0;
    for (unsigned i = 0; i < kernel.count; i++)
        if (kernel.chips[i].card == card)
            chips++, *count = kernel.chips[i].device + 1;
    *has_controller = chips == 2 && *count == 2;
    *count += *has_controller;
    return chips ? 0 : DCMI_BAD_ARGUMENT;
}

int dcmi_get_device_num_in_card(int card, int *count)
{
    bool has_controller;
    return count_units(card, count, &has_controller);
}

int dcmi_get_device_type(int card, int device, int *type)
{
    int count = 0;
    bool has_controller;
    if (count_units(card, &count, &has_controller) == 0 && has_controller && device == count - 1)
        return *type = UNIT_MCU, 0;
    FIND_CHIP;
    *type = UNIT_NPU;
    return 0;
}

int dcmi_get_device_logic_id(int *logic_id, int card, int device)
{
    FIND_CHIP;
    *logic_id = logic;
    return 0;
}

int dcmi_get_device_phyid_from_logicid(unsigned logic_id, unsigned *physical)
{
    struct kernel kernel;
    if (!initialised || !kernel_read(&kernel))
        return DCMI_INTERNAL;
    if (logic_id >= kernel.count)
        return DCMI_BAD_DEVICE_ID;
    *physical = kernel.chips[logic_id].physical;
    return 0;
}

int dcmi_get_device_chip_info(int card, int device, struct chip_info *info)
{
    FIND_CHIP;
    *info = (struct chip_info){.type = "Ascend", .version = "V1", .cores = chip.cores};
    strcpy(info->name, chip.name);
    return 0;
}

int dcmi_get_device_board_info(int card, int device, struct board_info *info)
{
    FIND_CHIP;
    *info = (struct board_info){.board = chip.board, .bom = 1, .slot = (unsigned)card};
    return 0;
}

int dcmi_get_device_pcie_info_v2(int card, int device, struct pcie_info *info)
{
    FIND_CHIP;
    *info = (struct pcie_info){.vendor = 0x19E5, .subvendor = 0x0200, .subdevice = 0x0100, .bus = chip.bus};
    info->device_id = !chip.hbm_mib ? 0xD500 : chip.ddr_mib ? 0xD801 : 0xD802;
    return 0;
}

int dcmi_get_device_health(int card, int device, unsigned *health)
{
    struct chip chip;
    int logic, error = find(card, device, &chip, &logic);
    if (error == DCMI_NO_SUCH_DEVICE)
        return *health = HEALTH_ABSENT, 0;
    if (!error)
        *health = chip.code_count > has_code(&chip, LINK_DOWN) ? 2 : chip.code_count;
    return error;
}

int dcmi_get_device_errorcode_v2(int card, int device, int *count, unsigned *codes, unsigned size)
{
    FIND_CHIP;
    if (size < chip.code_count)
        return DCMI_BAD_ARGUMENT;
    memcpy(codes, chip.codes, chip.code_count * sizeof *codes);
    *count = (int)chip.code_count;
    return 0;
}

int dcmi_get_device_network_health(int card, int device, int *state)
{
    enum { UNREACHABLE = 3 };
    FIND_CHIP;
    *state = has_code(&chip, LINK_DOWN) ? UNREACHABLE : chip.network;
    return has_port(&chip) ? 0 : DCMI_UNSUPPORTED;
}

int dcmi_get_device_ip(int card, int device, int type, int port, struct ip_address *address, struct ip_address *mask)
{
    enum { ROCE = 1 };
    FIND_CHIP;
    *address = (struct ip_address){0};
    *mask = (struct ip_address){.bytes = {255, 255}};
    return type == ROCE && port == 0 && inet_pton(AF_INET, chip.address, address->bytes) ? 0 : DCMI_UNSUPPORTED;
}

int dcmi_get_device_hbm_info(int card, int device, struct hbm_info *info)
{
    FIND_CHIP;
    unsigned used = used_mib(&chip, chip.ddr_mib ? 8 : IDLE_HBM_MIB, chip.hbm_mib);
    *info = (struct hbm_info){.size_mib = chip.hbm_mib, .megahertz = 1600, .used_mib = used, .celsius = 36};
    return chip.hbm_mib ? 0 : DCMI_UNSUPPORTED;
}

int dcmi_get_device_memory_info_v3(int card, int device, struct memory_info *info)
{
    FIND_CHIP;
    if (!chip.ddr_mib)
        return DCMI_UNSUPPORTED;
    unsigned used = chip.hbm_mib ? IDLE_DDR_MIB : used_mib(&chip, IDLE_DDR_MIB, chip.ddr_mib);
    *info = (struct memory_info){.size_mib = chip.ddr_mib, .available_mib = chip.ddr_mib - used, .hugepage_kib = 2048};
    info->percent = 100 * used / chip.ddr_mib;
    return 0;
}

int dcmi_get_device_utilization_rate(int card, int device, int what, unsigned *percent)
{
    FIND_CHIP;
    if (what == RATE_HBM && chip.hbm_mib)
        return *percent = 100 * used_mib(&chip, chip.ddr_mib ? 8 : IDLE_HBM_MIB, chip.hbm_mib) / chip.hbm_mib, 0;
    if (what == RATE_AI_CORE || what == RATE_VECTOR_CORE || what == RATE_OVERALL)
        return *percent = users(&chip) ? 90 : 0, 0;
    return DCMI_UNSUPPORTED;
}

int dcmi_get_device_temperature(int card, int device, int *celsius)
{
    FIND_CHIP;
    *celsius = users(&chip) ? 52 : 38;
    return 0;
}

/* Only the first chip of a training card is metered. */
int dcmi_get_device_power_info(int card, int device, int *deciwatts)
{
    FIND_CHIP;
    *deciwatts = users(&chip) ? 2011 : 936;
    return chip.hbm_mib && device == 0 ? 0 : DCMI_UNSUPPORTED;
}

int dcmi_get_device_frequency(int card, int device, int what, unsigned *megahertz)
{
    enum { AI_CORE_NOW = 7 };
    FIND_CHIP;
    *megahertz = users(&chip) ? 1800 : 800;
    return what == AI_CORE_NOW ? 0 : DCMI_UNSUPPORTED;
}

int dcmi_get_device_ecc_info(int card, int device, int memory, struct ecc_info *info)
{
    enum { HBM = 2 };
    FIND_CHIP;
    *info = (struct ecc_info){.enabled = 1, .double_bit = has_code(&chip, MULTI_BIT_ERROR)};
    return memory == HBM && chip.hbm_mib ? 0 : DCMI_UNSUPPORTED;
}

int dcmi_get_device_resource_info(int card, int device, struct process_info *processes, int *count)
{
    FIND_CHIP;
    int pids[MOST_USERS];
    *count = (int)kernel_users(&chip, pids);
    for (int i = 0; i < *count; i++)
        processes[i] = (struct process_info){pids[i], (uint64_t)MIB_OF_A_USER << 20};
    return 0;
}

#ifndef OLD_DRIVER

int dcmi_get_device_chip_info_v2(int card, int device, struct chip_info_v2 *info)
{
    *info = (struct chip_info_v2){0};
    return dcmi_get_device_chip_info(card, device, &info->first);
}

int dcmi_get_product_type(int card, int device, char *product, int size)
{
    FIND_CHIP;
    snprintf(product, (size_t)size, "%s", chip.product);
    return chip.hbm_mib ? DCMI_UNSUPPORTED : 0;
}

int dcmi_get_device_die_v2(int card, int device, int which, unsigned die[5])
{
    FIND_CHIP;
    for (unsigned i = 0; i < 5; i++)
        die[i] = chip.die * (2 * (i + 5 * (unsigned)which) + 1);
    return 0;
}

static int describe_slice(const struct chip *chip, struct slice_info *info)
{
    for (const struct slice *slice = chip->slices; slice < chip->slices + chip->slice_count; slice++)
        if (slice->id == info->id) {
            *info = (struct slice_info){.id = slice->id};
            strcpy(info->answer.template, slice->template);
            info->answer.resources.cores = (float)slice->cores;
            info->answer.resources.memory_mib = slice->memory_mib;
            info->answer.resources.total_kib = info->answer.resources.free_kib = slice->memory_mib * 1024ull;
            return 0;
        }
    return DCMI_BAD_ARGUMENT;
}

int dcmi_get_device_info(int card, int device, int subject, unsigned question, void *answer, unsigned *size)
{
    enum { CHIP = 12, SUPER_POD = 1 };
    enum { SLICES = 52, ONE = 0, ALL = 1, ACTIVITY = 5 };
    FIND_CHIP;
    if (subject == CHIP && question == SUPER_POD && chip.super_pod >= 0) {
        if (*size != sizeof(struct super_pod_info))
            return DCMI_BAD_ARGUMENT;
        *(struct super_pod_info *)answer =
            (struct super_pod_info){chip.super_device, 384, (unsigned)chip.super_pod, chip.server, {0}};
        return 0;
    }
    if (subject == SLICES && question == ALL) {
        if (*size != sizeof(struct slice_list))
            return DCMI_BAD_ARGUMENT;
        struct slice_list *list = answer;
        *list = (struct slice_list){.count = chip.slice_count, .resources.cores = (float)chip.cores};
        for (unsigned i = 0; i < chip.slice_count; i++)
            list->ids[i] = chip.slices[i].id;
        return 0;
    }
    if (subject == SLICES && (question == ONE || question == ACTIVITY))
        return *size == sizeof(struct slice_info) ? describe_slice(&chip, answer) : DCMI_BAD_ARGUMENT;
    return DCMI_UNSUPPORTED;
}

#endif
