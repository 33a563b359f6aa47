/* cuInit. A process whose limits could not be kept does not get the card. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "driver.h"
#include "ledger.h"
#include "loader.h"

static void set_variable(const char *name, const char *value)
{
    if (!getenv(name) || !same_text(getenv(name), value))
        setenv(name, value, 1);
}

/* A socket of the wrong type is told that a daemon is there, and the daemon is not disturbed. */
static bool daemon_listens(const char *folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/control", folder);
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool listens = connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno == EPROTOTYPE;
    close(probe);
    return listens;
}

/* The driver would quietly run a client that finds no daemon with no cap at all. */
static bool join_mps(void)
{
    char percent[16];
    snprintf(percent, sizeof percent, "%u", limits()->shares[0].percent);
    set_variable("CUDA_MPS_PIPE_DIRECTORY", limits()->mps_folder);
    set_variable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", percent);
    if (daemon_listens(limits()->mps_folder))
        return true;
    complain("the card's MPS daemon is not running. Drover's agent on this node starts it; see that agent's log.");
    return false;
}

CUresult cuInit(unsigned flags)
{
    if (!driver_function(CALL_cuInit))
        return CUDA_ERROR_NO_DEVICE;
    if (!limits()->readable || !ledger_open())
        return CUDA_ERROR_OPERATING_SYSTEM;
    if (*limits()->mps_folder && !join_mps())
        return CUDA_ERROR_MPS_CONNECTION_FAILED;
    return DRIVER(cuInit, flags);
}
