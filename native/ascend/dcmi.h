/* The part of Huawei's device management interface that the stand-in offers. Layouts are those of the real one. */
#ifndef DROVER_DCMI_H
#define DROVER_DCMI_H

#include <stdint.h>

enum {
    DCMI_BAD_ARGUMENT = -8001,
    DCMI_INTERNAL = -8005,
    DCMI_BAD_DEVICE_ID = -8007,
    DCMI_NO_SUCH_DEVICE = -8008,
    DCMI_OCCUPIED = -8020,
    DCMI_UNSUPPORTED = -8255,
};

enum { UNIT_NPU, UNIT_MCU };
enum { RATE_AI_CORE = 2, RATE_HBM = 6, RATE_VECTOR_CORE = 12, RATE_OVERALL = 13 };
enum { EVENT_RECOVERED, EVENT_OCCURRED, EVENT_ONE_OFF };
#define HEALTH_ABSENT 0xFFFFFFFFu

struct chip_info {
    char type[32], name[32], version[32];
    uint32_t cores;
};

struct chip_info_v2 {
    struct chip_info first;
    char npu_name[32];
};

struct board_info {
    uint32_t board, pcb, bom, slot;
};

struct pcie_info {
    uint32_t vendor, subvendor, device_id, subdevice;
    int32_t domain;
    uint32_t bus, device, function;
    char reserved[32];
};

struct hbm_info {
    uint64_t size_mib;
    uint32_t megahertz;
    uint64_t used_mib;
    int32_t celsius;
    uint32_t bandwidth_percent;
};

struct memory_info {
    uint64_t size_mib, available_mib;
    uint32_t megahertz;
    uint64_t hugepage_kib, hugepages, free_hugepages;
    uint32_t percent;
    char reserved[60];
};

struct ecc_info {
    int32_t enabled;
    uint32_t single_bit, double_bit, totals_and_pages[6];
};

struct ip_address {
    uint8_t bytes[16];
    int32_t is_v6;
};

struct process_info {
    int32_t pid;
    uint64_t bytes;
};

struct super_pod_info {
    uint32_t super_device, scale, super_pod, server, reserved[8];
};

struct resources {
    uint64_t base[8];
    float cores;
    char engines[20];
    uint64_t memory_mib;
    char queues[28];
    uint32_t core_percent;
    uint64_t total_kib, free_kib;
    char media[72];
};

struct slice_list {
    uint32_t count, ids[32], groups, group_bitmap;
    struct resources resources;
};

struct slice_info {
    uint32_t id;
    struct {
        char template[16];
        uint32_t status, in_container, function, group;
        uint64_t container;
        struct resources resources;
    } answer;
};

struct event_filter {
    uint64_t flags;
    uint32_t code;
    uint8_t severity, node_type, reserved[32];
};

struct event {
    int32_t type;
    struct {
        uint32_t code;
        uint16_t logic_id;
        uint8_t nodes[4], severity, assertion;
        int32_t serials[2];
        uint64_t raised;
        char name[256], more[32], reserved[32];
    } fault;
};

#define HAS_SIZE(name, bytes) _Static_assert(sizeof(struct name) == bytes, #name " differs from the real one")
HAS_SIZE(chip_info, 100);
HAS_SIZE(chip_info_v2, 132);
HAS_SIZE(pcie_info, 64);
HAS_SIZE(hbm_info, 32);
HAS_SIZE(memory_info, 112);
HAS_SIZE(ecc_info, 36);
HAS_SIZE(ip_address, 20);
HAS_SIZE(process_info, 16);
HAS_SIZE(super_pod_info, 48);
HAS_SIZE(slice_list, 360);
HAS_SIZE(slice_info, 264);
HAS_SIZE(event_filter, 48);
HAS_SIZE(event, 360);

int dcmi_init(void);
int dcmi_get_driver_version(char *version, unsigned size);
int dcmi_get_card_list(int *count, int *cards, int size);
int dcmi_get_device_num_in_card(int card, int *count);
int dcmi_get_device_type(int card, int device, int *type);
int dcmi_get_device_logic_id(int *logic_id, int card, int device);
int dcmi_get_device_phyid_from_logicid(unsigned logic_id, unsigned *physical);
int dcmi_get_device_chip_info(int card, int device, struct chip_info *info);
int dcmi_get_device_board_info(int card, int device, struct board_info *info);
int dcmi_get_device_pcie_info_v2(int card, int device, struct pcie_info *info);
int dcmi_get_device_health(int card, int device, unsigned *health);
int dcmi_get_device_errorcode_v2(int card, int device, int *count, unsigned *codes, unsigned size);
int dcmi_get_device_network_health(int card, int device, int *state);
int dcmi_get_device_ip(int card, int device, int type, int port, struct ip_address *address, struct ip_address *mask);
int dcmi_get_device_hbm_info(int card, int device, struct hbm_info *info);
int dcmi_get_device_memory_info_v3(int card, int device, struct memory_info *info);
int dcmi_get_device_utilization_rate(int card, int device, int what, unsigned *percent);
int dcmi_get_device_temperature(int card, int device, int *celsius);
int dcmi_get_device_power_info(int card, int device, int *deciwatts);
int dcmi_get_device_resource_info(int card, int device, struct process_info *processes, int *count);

#endif
