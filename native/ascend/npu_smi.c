/* A stand-in for npu-smi. Like the real one, it knows only what DCMI tells it. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dcmi.h"

#define USAGE "Usage: npu-smi info [-m | -l | -t topo | -t board|usages|health -i CARD [-c CHIP]]\n"
#define RULE "+---------------------------+---------------+----------------------------------------------------+"
#define DOUBLE_RULE "+===========================+===============+====================================================+"
#define OUTER_RULE "+------------------------------------------------------------------------------------------------+"

enum { MOST_UNITS = 64, MOST_PROCESSES = 32, MOST_CODES = 128 };

struct unit {
    int card, device, type, logic;
    unsigned physical, health, busy;
    char bus[16];
    struct chip_info info;
    struct hbm_info hbm;
    struct memory_info ddr;
};

static struct unit units[MOST_UNITS];
static int unit_count;
static char version[32];

#define EACH_UNIT(it) for (const struct unit *it = units; it < units + unit_count; it++)
#define EACH_CHIP(it) EACH_UNIT(it) if (it->type == UNIT_NPU)

static void add_unit(int card, int device)
{
    struct unit it = {.card = card, .device = device};
    if (unit_count == MOST_UNITS || dcmi_get_device_type(card, device, &it.type))
        return;
    if (it.type == UNIT_NPU) {
        struct pcie_info pcie = {0};
        dcmi_get_device_logic_id(&it.logic, card, device);
        dcmi_get_device_phyid_from_logicid((unsigned)it.logic, &it.physical);
        dcmi_get_device_chip_info(card, device, &it.info);
        dcmi_get_device_health(card, device, &it.health);
        dcmi_get_device_utilization_rate(card, device, RATE_AI_CORE, &it.busy);
        dcmi_get_device_hbm_info(card, device, &it.hbm);
        dcmi_get_device_memory_info_v3(card, device, &it.ddr);
        dcmi_get_device_pcie_info_v2(card, device, &pcie);
        snprintf(it.bus, sizeof it.bus, "0000:%02X:00.0", pcie.bus & 0xFF);
    }
    units[unit_count++] = it;
}

static bool is_a3(void)
{
    return strcmp(units[0].info.name, "Ascend910") == 0;
}

static const char *health(const struct unit *it)
{
    static const char *const names[] = {"OK", "Warning", "Alarm", "Critical"};
    return it->health < 4 ? names[it->health] : "UNKNOWN";
}

static void show_chip(const struct unit *it)
{
    int celsius = 0, deciwatts;
    char power[16], second[16] = "", hbm[48] = "";
    dcmi_get_device_temperature(it->card, it->device, &celsius);
    strcpy(power, is_a3() ? "-" : "NA");
    if (dcmi_get_device_power_info(it->card, it->device, &deciwatts) == 0)
        snprintf(power, sizeof power, "%.1f", deciwatts / 10.0);
    if (is_a3() || !it->hbm.size_mib)
        snprintf(second, sizeof second, "%u", is_a3() ? it->physical : (unsigned)it->logic);
    if (it->hbm.size_mib)
        snprintf(hbm, sizeof hbm, "%-5lu/ %lu", it->hbm.used_mib, it->hbm.size_mib);
    printf("| %-6d%-20s| %-14s| %-12s%-18d%-21s|\n", it->card, it->info.name, health(it), power, celsius, "0    / 0");
    printf("| %-6d%-20s| %-14s| %-12u%-5lu/ %-11lu%-21s|\n", it->device, second, it->bus, it->busy,
           it->ddr.size_mib - it->ddr.available_mib, it->ddr.size_mib, hbm);
}

static int show_processes_of(const struct unit *it)
{
    struct process_info processes[MOST_PROCESSES];
    int count = 0;
    dcmi_get_device_resource_info(it->card, it->device, processes, &count);
    for (int i = 0; i < count; i++) {
        char path[32], name[16] = "";
        snprintf(path, sizeof path, "/proc/%d/comm", processes[i].pid);
        FILE *file = fopen(path, "re");
        if (file && fscanf(file, "%15s", name) != 1)
            *name = 0;
        if (file)
            fclose(file);
        printf("| %-8d%-18d| %-14d| %-25s| %-24lu|\n", it->card, it->device, processes[i].pid, name,
               processes[i].bytes >> 20);
    }
    return count;
}

static bool ends_card(const struct unit *it)
{
    return it + 1 == units + unit_count || it[1].card != it->card || it[1].type != UNIT_NPU;
}

static void show_table(void)
{
    bool hbm = units[0].hbm.size_mib;
    printf(OUTER_RULE "\n| npu-smi %-25sVersion: %-53s|\n" RULE "\n", version, version);
    puts("| NPU   Name                | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|");
    printf("| Chip  %-20s| Bus-Id        | AICore(%%)   Memory-Usage(MB)  %-21s|\n" DOUBLE_RULE "\n",
           is_a3() ? "Phy-ID" : hbm ? "" : "Device", hbm ? "HBM-Usage(MB)" : "");
    EACH_CHIP(it) {
        show_chip(it);
        puts(ends_card(it) ? DOUBLE_RULE : RULE);
    }
    puts(RULE "\n| NPU     Chip              | Process id    | Process name             | Process memory(MB)      |");
    puts(DOUBLE_RULE);
    int processes = 0;
    EACH_CHIP(it) {
        processes += show_processes_of(it);
        if (!ends_card(it))
            continue;
        if (!processes)
            printf("| No running processes found in NPU %-61d|\n", it->card);
        puts(DOUBLE_RULE);
        processes = 0;
    }
}

static void show_mapping(void)
{
    printf("\t%-31s%-31s%-31s%s%s\n", "NPU ID", "Chip ID", "Chip Logic ID",
           is_a3() ? "Chip Phy-ID                    " : "", "Chip Name");
    EACH_UNIT(it) {
        printf("\t%-31d%-31d", it->card, it->device);
        for (int column = 0; column <= is_a3(); column++)
            it->type == UNIT_NPU ? printf("%-31u", column ? it->physical : (unsigned)it->logic) : printf("%-31s", "-");
        printf("%s%s\n", it->type == UNIT_NPU ? (is_a3() ? "" : "Ascend ") : "Mcu", it->info.name);
    }
}

#define FIELD(name, format, ...) printf("\t%-31s: " format "\n", name, __VA_ARGS__)

static int chips_on(int card)
{
    int count = 0;
    EACH_CHIP(it) count += it->card == card;
    return count;
}

static void show_list(void)
{
    int cards = 0;
    EACH_CHIP(it) cards += ends_card(it);
    FIELD("Total Count", "%d", cards);
    EACH_CHIP(it) if (ends_card(it)) {
        putchar('\n');
        FIELD("NPU ID", "%d", it->card);
        FIELD("Chip Count", "%d", chips_on(it->card));
    }
}

static void show_topology(void)
{
    unsigned ring = !units[0].hbm.size_mib ? 1 : is_a3() ? 16 : units[0].ddr.size_mib ? 4 : 8;
    printf("%-11s", "");
    EACH_CHIP(it) printf("NPU%-8u", it->physical);
    puts("CPU Affinity");
    EACH_CHIP(it) {
        printf("NPU%-8u", it->physical);
        EACH_CHIP(other)
            printf("%-11s", it == other ? "X" : it->physical / ring == other->physical / ring ? "HCCS" : "SYS");
        printf("%u-%u\n", it->physical / 2 % 4 * 48, it->physical / 2 % 4 * 48 + 23);
    }
}

static void show_board(const struct unit *it)
{
    struct board_info board = {0};
    dcmi_get_device_board_info(it->card, it->device, &board);
    FIELD("Chip Type", "%s", it->info.type);
    FIELD("Chip Name", "%s", it->info.name);
    FIELD("Chip Version", "%s", it->info.version);
    FIELD("Software Version", "%s", version);
    FIELD("Board ID", "0x%02x", board.board);
    FIELD("PCIe Bus Info", "%s", it->bus);
}

static void show_usages(const struct unit *it)
{
    FIELD("DDR Capacity(MB)", "%lu", it->ddr.size_mib);
    FIELD("DDR Usage Rate(%)", "%u", it->ddr.percent);
    if (it->hbm.size_mib) {
        FIELD("HBM Capacity(MB)", "%lu", it->hbm.size_mib);
        FIELD("HBM Usage Rate(%)", "%lu", 100 * it->hbm.used_mib / it->hbm.size_mib);
    }
    FIELD("Aicore Usage Rate(%)", "%u", it->busy);
}

static void show_health(const struct unit *it)
{
    unsigned codes[MOST_CODES];
    int count = 0;
    dcmi_get_device_errorcode_v2(it->card, it->device, &count, codes, MOST_CODES);
    FIELD("Health Status", "%s", health(it));
    printf("\t%-31s:%s", "Error Code", count ? "" : " NA");
    for (int i = 0; i < count; i++)
        printf(" %08X", codes[i]);
    putchar('\n');
}

static int refuse(const char *message)
{
    fputs(message, stderr);
    return 215;
}

static int show_subject(const char *subject, int card, int device)
{
    void (*show)(const struct unit *) = strcmp(subject, "board") == 0    ? show_board
                                        : strcmp(subject, "usages") == 0 ? show_usages
                                        : strcmp(subject, "health") == 0 ? show_health
                                                                         : NULL;
    if (!show || card < 0)
        return refuse(USAGE);
    int shown = 0;
    EACH_CHIP(it) if (it->card == card && (device < 0 || it->device == device)) {
        if (shown++)
            putchar('\n');
        FIELD("NPU ID", "%d", it->card);
        FIELD("Chip ID", "%d", it->device);
        show(it);
    }
    return shown ? 0 : refuse("Invalid card id or chip id.\n");
}

int main(int argc, char **argv)
{
    if (argc < 2 || (strcmp(argv[1], "info") != 0 && strcmp(argv[1], "-v") != 0))
        return refuse(USAGE);
    int error = dcmi_init(), cards[MOST_UNITS], card_count = 0;
    if (error) {
        const char *why = error == DCMI_OCCUPIED ? ", because the device is used" : "";
        fprintf(stderr, "dcmi module initialize failed%s. ret is %d\n", why, error);
        return 187;
    }
    dcmi_get_driver_version(version, sizeof version);
    if (strcmp(argv[1], "-v") == 0)
        return printf("npu-smi version: %s\n", version), 0;
    dcmi_get_card_list(&card_count, cards, MOST_UNITS);
    for (int i = 0; i < card_count; i++) {
        int count = 0;
        dcmi_get_device_num_in_card(cards[i], &count);
        for (int device = 0; device < count; device++)
            add_unit(cards[i], device);
    }

    if (argc == 2)
        return show_table(), 0;
    if (argc == 3 && strcmp(argv[2], "-m") == 0)
        return show_mapping(), 0;
    if (argc == 3 && strcmp(argv[2], "-l") == 0)
        return show_list(), 0;
    const char *subject = "";
    int card = -1, device = -1;
    for (int i = 2; i < argc; i += 2) {
        if (i + 1 < argc && strcmp(argv[i], "-t") == 0)
            subject = argv[i + 1];
        else if (i + 1 < argc && strcmp(argv[i], "-i") == 0)
            card = atoi(argv[i + 1]);
        else if (i + 1 < argc && strcmp(argv[i], "-c") == 0)
            device = atoi(argv[i + 1]);
        else
            return refuse(USAGE);
    }
    return strcmp(subject, "topo") == 0 ? (show_topology(), 0) : show_subject(subject, card, device);
}
