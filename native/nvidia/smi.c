/* A stand-in for nvidia-smi. It knows the cards only through NVML, and exits with the real one's codes. */
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "fields.h"

enum { BAD_ARGUMENT = 2, NOT_FOUND = 6, NO_DRIVER = 9, CARD_LOST = 15 };
enum { MOST_FIELDS = 64, MOST_SELECTED = 64 };

struct request {
    bool list, version, csv, no_header, no_units;
    char *ids;
    const struct field *fields[MOST_FIELDS];
    unsigned field_count;
};

struct selection {
    nvmlDevice_t cards[MOST_SELECTED];
    unsigned count;
    bool lost;
};

static value_t get(nvmlDevice_t card, const char *field)
{
    return find_field(field)->read(card);
}

/* Arguments */

static void print_usage(void)
{
    puts("nvidia-smi for Drover's simulated cards. With no option, a table of them.\n\n"
         "  -L, --list-gpus\n"
         "  -i, --id=CARD,...       by index, UUID or bus ID\n"
         "      --query-gpu=FIELD,... --format=csv[,noheader][,nounits]\n"
         "      --version\n\n"
         "Fields:");
    for (const struct field *field = FIELDS; field->name; field++)
        printf("  %s\n", field->name);
}

static _Noreturn void refuse(const char *before, const char *text, const char *after)
{
    printf("%s%s%s\nSee nvidia-smi --help for what this stand-in can do.\n", before, text, after);
    exit(BAD_ARGUMENT);
}

static void read_fields(char *names, struct request *request)
{
    for (char *name = strtok(names, ", "); name; name = strtok(NULL, ", ")) {
        if (request->field_count == MOST_FIELDS)
            refuse("A query takes at most 64 fields.", "", "");
        if (!(request->fields[request->field_count++] = find_field(name)))
            refuse("Field \"", name, "\" is not a valid field to query.");
    }
    if (!request->field_count)
        refuse("--query-gpu needs a field.", "", "");
}

static void read_format(char *words, struct request *request)
{
    for (char *word = strtok(words, ", "); word; word = strtok(NULL, ", ")) {
        if (strcmp(word, "csv") == 0)
            request->csv = true;
        else if (strcmp(word, "noheader") == 0)
            request->no_header = true;
        else if (strcmp(word, "nounits") == 0)
            request->no_units = true;
        else
            refuse("\"", word, "\" is not a format option.");
    }
}

static struct request read_request(int argc, char **argv)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'},
        {"list-gpus", no_argument, NULL, 'L'},
        {"id", required_argument, NULL, 'i'},
        {"query-gpu", required_argument, NULL, 'Q'},
        {"format", required_argument, NULL, 'F'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    struct request request = {0};
    opterr = 0;
    for (int option, at = 1; (option = getopt_long(argc, argv, "+hLi:", options, NULL)) != -1; at = optind) {
        switch (option) {
        case 'h': print_usage(); exit(0);
        case 'L': request.list = true; break;
        case 'i': request.ids = optarg; break;
        case 'Q': read_fields(optarg, &request); break;
        case 'F': read_format(optarg, &request); break;
        case 'V': request.version = true; break;
        default: refuse("Option ", argv[at], " is not recognized, or lacks its value.");
        }
    }
    if (optind < argc)
        refuse("Option ", argv[optind], " is not recognized.");
    if (request.csv != (request.field_count > 0))
        refuse("--query-gpu and --format=csv go together.", "", "");
    return request;
}

/* Which cards */

static bool is_called(nvmlDevice_t card, const char *id)
{
    nvmlDevice_t on_bus;
    return strcmp(id, get(card, "index").text) == 0 || strcasecmp(id, get(card, "uuid").text) == 0 ||
           (nvmlDeviceGetHandleByPciBusId_v2(id, &on_bus) == NVML_SUCCESS && on_bus == card);
}

/* Adds every card if `id` is NULL. False if it added none. */
static bool add_cards(const char *id, struct selection *selection)
{
    unsigned before = selection->count;
    nvmlDevice_t card;
    unsigned count = 0;
    nvmlDeviceGetCount_v2(&count);
    for (unsigned index = 0; index < count; index++) {
        nvmlReturn_t result = nvmlDeviceGetHandleByIndex_v2(index, &card);
        if (result != NVML_SUCCESS && !id) {
            printf("Unable to determine the device handle for GPU%u: %s\n", index, nvmlErrorString(result));
            selection->lost = true;
        } else if (result == NVML_SUCCESS && selection->count < MOST_SELECTED && (!id || is_called(card, id))) {
            selection->cards[selection->count++] = card;
        }
    }
    return selection->count > before;
}

static bool select_cards(char *ids, struct selection *selection)
{
    if (!ids)
        return add_cards(NULL, selection);
    for (char *id = strtok(ids, ","); id; id = strtok(NULL, ","))
        if (!add_cards(id, selection))
            return false;
    return selection->count > 0;
}

/* Output */

static value_t cuda_version(void)
{
    value_t value;
    int version = 0;
    nvmlSystemGetCudaDriverVersion_v2(&version);
    snprintf(value.text, sizeof value.text, "%d.%d", version / 1000, version % 1000 / 10);
    return value;
}

static void print_version(void)
{
    value_t driver = get(NULL, "driver_version");
    printf("NVIDIA-SMI version  : %s\nNVML version        : %s\nDRIVER version      : %s\n"
           "CUDA Version        : %s\n",
           driver.text, driver.text, driver.text, cuda_version().text);
}

static void print_list(const struct selection *selection)
{
    for (unsigned i = 0; i < selection->count; i++) {
        nvmlDevice_t card = selection->cards[i];
        printf("GPU %s: %s (UUID: %s)\n", get(card, "index").text, get(card, "name").text,
               get(card, "uuid").text);
        nvmlDevice_t slice;
        for (unsigned n = 0; nvmlDeviceGetMigDeviceHandleByIndex(card, n, &slice) == NVML_SUCCESS; n++) {
            value_t name = get(slice, "name");
            printf("  %-15s Device %2u: (UUID: %s)\n", strstr(name.text, "MIG "), n, get(slice, "uuid").text);
        }
    }
}

static void print_csv(const struct request *request, const struct selection *selection)
{
    unsigned last = request->field_count - 1;
    for (unsigned f = 0; f <= last && !request->no_header; f++) {
        const struct field *field = request->fields[f];
        fputs(field->name, stdout);
        if (field->unit)
            printf(" [%s]", field->unit);
        fputs(f == last ? "\n" : ", ", stdout);
    }
    for (unsigned i = 0; i < selection->count; i++) {
        for (unsigned f = 0; f <= last; f++) {
            const struct field *field = request->fields[f];
            value_t value = field->read(selection->cards[i]);
            fputs(value.text, stdout);
            if (field->unit && !request->no_units && strcmp(value.text, NOT_AVAILABLE) != 0)
                printf(" %s", field->unit);
            fputs(f == last ? "\n" : ", ", stdout);
        }
    }
}

static void print_table(const struct selection *selection)
{
    const char *rule = "+-----------------------------------------+------------------------+----------------------+";
    value_t driver = get(NULL, "driver_version");
    puts("+-----------------------------------------------------------------------------------------+");
    printf("| NVIDIA-SMI %-22s Driver Version: %-14s CUDA Version: %-8s |\n", driver.text, driver.text,
           cuda_version().text);
    puts(rule);
    puts("| GPU  Name (simulated)                   | Bus-Id                 |           Compute M. |");
    puts("|      Temp   Perf          Pwr:Usage/Cap |           Memory-Usage |             GPU-Util |");
    puts("|=========================================+========================+======================|");
    for (unsigned i = 0; i < selection->count; i++) {
        nvmlDevice_t card = selection->cards[i];
        printf("| %3s  %-34s | %-22s | %20s |\n", get(card, "index").text, get(card, "name").text,
               get(card, "pci.bus_id").text, get(card, "compute_mode").text);
        printf("|      %3sC   %4s %14.0fW / %3.0fW | %7sMiB / %6sMiB | %19s%% |\n",
               get(card, "temperature.gpu").text, get(card, "pstate").text,
               atof(get(card, "power.draw").text), atof(get(card, "power.limit").text),
               get(card, "memory.used").text, get(card, "memory.total").text,
               get(card, "utilization.gpu").text);
        puts(rule);
    }
}

int main(int argc, char **argv)
{
    struct request request = read_request(argc, argv);
    nvmlReturn_t started = nvmlInit_v2();
    if (started != NVML_SUCCESS) {
        printf("Failed to initialize NVML: %s\n", nvmlErrorString(started));
        return NO_DRIVER;
    }

    int code = 0;
    struct selection selection = {0};
    if (request.version) {
        print_version();
    } else if (!select_cards(request.ids, &selection)) {
        puts("No devices were found");
        code = NOT_FOUND;
    } else if (request.list) {
        print_list(&selection);
    } else if (request.csv) {
        print_csv(&request, &selection);
    } else {
        print_table(&selection);
    }
    nvmlShutdown();
    return selection.lost ? CARD_LOST : code;
}
