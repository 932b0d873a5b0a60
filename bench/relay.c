/*
 * The modelled network, for the rows that are written in Python. It prints the address of a relay
 * to a port on loopback, and runs until it is killed or its parent ends.
 */
#include "distance.h"

#include <support/process.h>
#include <support/slow_relay.h>

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("Usage: bench-relay PORT\n", stderr);
        return 2;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    server target = {0};
    snprintf(target.address, sizeof target.address, "127.0.0.1:%s", argv[1]);
    slow_relay relay;
    slow_relay_start(&relay, &target, DISTANCE_US);
    puts(relay.address);
    fflush(stdout);
    return process_wait(relay.pid);
}
