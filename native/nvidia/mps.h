/* How the stand-ins for MPS's control program and for the driver reach an MPS daemon. */
#ifndef DROVER_MPS_H
#define DROVER_MPS_H

#include <sys/un.h>

#pragma GCC visibility push(hidden)

const char *mps_folder(void);
struct sockaddr_un mps_address(void);

/* A connected socket, or -1. */
int mps_connect(void);

#pragma GCC visibility pop

#endif
