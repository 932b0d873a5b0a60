/* The inside of a handle. */
#ifndef CASKIT_VALUES_H
#define CASKIT_VALUES_H

#include <caskit/update.h>

#include <caskit-private/key.h>

struct caskit_values {
    caskit_client *client;
    caskit_values_options options;
    ck_key family;
};

#endif
