/* Makes `kill -10` end a container's first process, as it ends any other that has no handler for it.
 *
 * The kernel spares that process every signal whose action is the default. So there the default is done by a handler,
 * which the program is never shown: it finds SIG_DFL, and any action that it sets takes over.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "loader.h"

typedef int (*sigaction_t)(int, const struct sigaction *, struct sigaction *);
int __sigaction(int, const struct sigaction *, struct sigaction *);

/* Looked up at the start, since dlsym must not be called from a handler. */
static sigaction_t _Atomic next_sigaction = __sigaction;

static void act_by_default(int number)
{
    struct sigaction now;
    next_sigaction(number, NULL, &now);
    if (now.sa_handler != act_by_default)
        return; /* The program's handler has passed the signal on to the one that `signal` returned. */
    if (getpid() == 1)
        _exit(128 + number);
    next_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL); /* A forked child. */
    raise(number);
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction ours = {.sa_handler = act_by_default};
    bool by_default = number == SIGUSR1 && action && action->sa_handler == SIG_DFL && getpid() == 1;
    int result = next_sigaction(number, by_default ? &ours : action, old);
    if (result == 0 && old && old->sa_handler == act_by_default)
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

__attribute__((constructor)) static void start(void)
{
    struct sigaction now;
    if (system_dlsym())
        next_sigaction = system_dlsym()(RTLD_NEXT, "sigaction") ?: __sigaction;
    if (getpid() == 1 && next_sigaction(SIGUSR1, NULL, &now) == 0 && now.sa_handler == SIG_DFL)
        next_sigaction(SIGUSR1, &(struct sigaction){.sa_handler = act_by_default}, NULL);
}
