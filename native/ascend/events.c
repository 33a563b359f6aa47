/* DCMI's fault events: a thread of the library's own calls back, as in the real one. */
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "dcmi.h"
#include "kernel.h"

enum { PAUSE_MICROSECONDS = 200000, MINOR = 1, MAJOR = 2 };

static void (*listener)(struct event *);
static unsigned told;

static void tell(const struct fault *fault, void *context)
{
    (void)context;
    bool once = strcmp(fault->what, "once") == 0;
    struct kernel kernel;
    if ((!once && strcmp(fault->what, "code") != 0) || !kernel_read(&kernel))
        return;
    for (unsigned i = 0; i < kernel.count; i++)
        if (kernel.chips[i].physical == fault->physical) {
            struct event event = {.fault = {.code = fault->value, .logic_id = (uint16_t)i}};
            event.fault.severity = fault->value == LINK_DOWN ? MINOR : MAJOR;
            event.fault.assertion = once ? EVENT_ONE_OFF : EVENT_OCCURRED;
            event.fault.raised = (uint64_t)time(NULL);
            listener(&event);
        }
}

static void *watch(void *context)
{
    for (;; usleep(PAUSE_MICROSECONDS))
        told = kernel_faults(told, tell, context);
    return NULL;
}

int dcmi_subscribe_fault_event(int card, int device, struct event_filter filter, void (*callback)(struct event *))
{
    if (card != -1 || device != -1 || filter.flags || listener)
        return DCMI_UNSUPPORTED;
    listener = callback;
    told = kernel_faults(-1u, tell, NULL);
    pthread_t thread;
    return pthread_create(&thread, NULL, watch, NULL) || pthread_detach(thread) ? DCMI_INTERNAL : 0;
}
