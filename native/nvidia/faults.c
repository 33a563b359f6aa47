/* The stand-in NVML's events and health. Both come from the log that `drover cluster fault` appends to. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nvml_state.h"

#define LOG "nvidia-faults"
#define POLL_MS 20
#define NO_INSTANCE 0xffffffffu
#define FIRST_CAPABILITY_WITH_REMAPPING 8

enum { XID_DOUBLE_BIT = 48, XID_ROW_REMAPPED = 63, XID_REMAP_FAILED = 64, XID_OFF_THE_BUS = 79 };
enum { RECOVERY_NONE, RECOVERY_RESET };

struct entry {
    unsigned card, xid;
    char what[8];
};

struct condition {
    bool lost, remap_pending, remap_failed;
    unsigned recovery;
    unsigned long long double_bit_errors;
};

struct event_set {
    long read_to;
    nvmlDevice_t cards[MOST_CARDS]; /* By the node's index. */
};

/* A line that is still being written does not count yet. */
static bool read_entry(FILE *log, struct entry *entry)
{
    char line[64];
    entry->xid = 0;
    return log && fgets(line, sizeof line, log) && strchr(line, '\n') &&
           sscanf(line, "%u %7s %u", &entry->card, entry->what, &entry->xid) >= 2;
}

static bool needs_reset(unsigned xid)
{
    static const unsigned xids[] = {46, 48, 62, 64, 74, 95, 109, 110, 119, 120, 136, 140, 143, 155, 156, 158};
    for (size_t i = 0; i < sizeof xids / sizeof *xids; i++)
        if (xid == xids[i])
            return true;
    return false;
}

static struct condition condition_of(nvmlDevice_t device)
{
    struct condition now = {0};
    FILE *log = kernel_open(LOG);
    for (struct entry entry; read_entry(log, &entry);) {
        if (entry.card != device->index)
            continue;
        if (strcmp(entry.what, "clear") == 0)
            now = (struct condition){0};
        now.lost |= strcmp(entry.what, "lost") == 0 || entry.xid == XID_OFF_THE_BUS;
        now.remap_pending |= entry.xid == XID_ROW_REMAPPED;
        now.remap_failed |= entry.xid == XID_REMAP_FAILED;
        now.double_bit_errors += entry.xid == XID_DOUBLE_BIT;
        if (needs_reset(entry.xid))
            now.recovery = RECOVERY_RESET;
    }
    if (log)
        fclose(log);
    return now;
}

bool is_lost(nvmlDevice_t device)
{
    return condition_of(device).lost;
}

/* What lasts */

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values)
{
    REQUIRE_CARD(device, values);
    for (nvmlFieldValue_t *field = values; field < values + count; field++) {
        field->result = NVML_ERROR_NOT_SUPPORTED;
        if (field->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) {
            field->result = NVML_SUCCESS;
            field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
            field->value = condition_of(device).recovery;
        }
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrected, unsigned *uncorrected,
                                       unsigned *pending, unsigned *failed)
{
    REQUIRE_CARD(device, corrected && uncorrected && pending && failed);
    if (device->capability_major < FIRST_CAPABILITY_WITH_REMAPPING)
        return NVML_ERROR_NOT_SUPPORTED;
    struct condition now = condition_of(device);
    *corrected = 0;
    *uncorrected = *pending = now.remap_pending;
    *failed = now.remap_failed;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, int uncorrected, int counter, unsigned long long *count)
{
    (void)counter;
    REQUIRE_CARD(device, count);
    *count = uncorrected ? condition_of(device).double_bit_errors : 0;
    return NVML_SUCCESS;
}

/* What happens */

nvmlReturn_t nvmlEventSetCreate(struct event_set **set)
{
    REQUIRE(set);
    if (!(*set = calloc(1, sizeof **set)))
        return NVML_ERROR_MEMORY;
    FILE *log = kernel_open(LOG);
    for (struct entry entry; read_entry(log, &entry);)
        (*set)->read_to = ftell(log);
    if (log)
        fclose(log);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(struct event_set *set)
{
    REQUIRE(set);
    free(set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(nvmlDevice_t device, unsigned long long *types)
{
    REQUIRE_CARD(device, types);
    *types = nvmlEventTypeXidCriticalError;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, struct event_set *set)
{
    REQUIRE_CARD(device, set);
    if (types & ~nvmlEventTypeXidCriticalError)
        return NVML_ERROR_NOT_SUPPORTED;
    if (types)
        set->cards[device->index] = device;
    return NVML_SUCCESS;
}

static bool next_event(struct event_set *set, nvmlEventData_t *data)
{
    FILE *log = kernel_open(LOG);
    if (!log)
        return false;
    bool found = false;
    fseek(log, set->read_to, SEEK_SET);
    for (struct entry entry; !found && read_entry(log, &entry); set->read_to = ftell(log))
        if ((found = entry.xid && entry.card < MOST_CARDS && set->cards[entry.card]))
            *data = (nvmlEventData_t){set->cards[entry.card], nvmlEventTypeXidCriticalError, entry.xid, NO_INSTANCE,
                                      NO_INSTANCE};
    fclose(log);
    return found;
}

nvmlReturn_t nvmlEventSetWait_v2(struct event_set *set, nvmlEventData_t *data, unsigned ms)
{
    REQUIRE(set && data);
    for (unsigned long long waited = 0; !next_event(set, data); waited += POLL_MS) {
        if (waited >= ms)
            return NVML_ERROR_TIMEOUT;
        usleep(POLL_MS * 1000);
    }
    return NVML_SUCCESS;
}
