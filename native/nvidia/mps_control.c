/* A stand-in for nvidia-cuda-mps-control: a daemon with -d or -f, and otherwise a client that reads one command. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps.h"

static int fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    return 1;
}

static bool answer(int client)
{
    char command[128] = "";
    if (read(client, command, sizeof command - 1) <= 0)
        return true;
    command[strcspn(command, "\n")] = '\0';
    if (strcmp(command, "get_default_active_thread_percentage") == 0)
        dprintf(client, "100.0\n");
    else if (strcmp(command, "get_server_list") != 0 && strcmp(command, "quit") != 0)
        dprintf(client, "Invalid command\n");
    return strcmp(command, "quit") != 0;
}

static int serve(bool detach)
{
    struct sockaddr_un address = mps_address();
    if (mps_connect() >= 0)
        return fail("An instance of this daemon is already running");
    mkdir(mps_folder(), 0777);
    unlink(address.sun_path);
    umask(0);
    int listener = address.sun_path[0] ? socket(AF_UNIX, SOCK_STREAM, 0) : -1;
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 64) != 0)
        return fail("Cannot listen in CUDA_MPS_PIPE_DIRECTORY");
    if (detach && daemon(1, 0) != 0)
        return fail("Cannot detach");
    signal(SIGPIPE, SIG_IGN);
    for (bool serving = true; serving;) {
        int client = accept(listener, NULL, NULL);
        serving = answer(client);
        close(client);
    }
    unlink(address.sun_path);
    return 0;
}

static int ask(void)
{
    char line[128] = "";
    int daemon = mps_connect();
    if (daemon < 0)
        return fail("Cannot find MPS control daemon process");
    if (fgets(line, sizeof line, stdin) && dprintf(daemon, "%s", line) > 0)
        for (ssize_t length; (length = read(daemon, line, sizeof line)) > 0;)
            fwrite(line, 1, length, stdout);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return ask();
    if (argc == 2 && (strcmp(argv[1], "-d") == 0 || strcmp(argv[1], "-f") == 0))
        return serve(argv[1][1] == 'd');
    return fail("Usage: nvidia-cuda-mps-control [-d | -f]");
}
