#include "mps.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cuda_state.h"

const char *mps_folder(void) { return getenv("CUDA_MPS_PIPE_DIRECTORY") ?: "/tmp/nvidia-mps"; }

struct sockaddr_un mps_address(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = snprintf(address.sun_path, sizeof address.sun_path, "%s/control", mps_folder());
    if (length >= sizeof address.sun_path)
        address.sun_path[0] = '\0';
    return address;
}

int mps_connect(void)
{
    struct sockaddr_un address = mps_address();
    int daemon = address.sun_path[0] ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (daemon >= 0 && connect(daemon, (struct sockaddr *)&address, sizeof address) != 0) {
        close(daemon);
        return -1;
    }
    return daemon;
}

/* As with the real driver, a process that reaches no daemon runs with no cap. */
unsigned mps_percent(void)
{
    int daemon = mps_connect(), wanted = atoi(getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") ?: "100");
    if (daemon < 0)
        return 100;
    close(daemon);
    return wanted > 0 && wanted < 100 ? wanted : 100;
}
