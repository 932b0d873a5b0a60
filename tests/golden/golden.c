#include "golden.h"

#include <caskit-private/buffer.h>
#include <caskit-private/checks.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BYTES_IN_A_LINE = 32
};

static uint64_t random_state;

static uint64_t draw_bits(void *context) {
    return next_random(&random_state);
}

caskit_client *golden_client(test_clock *clock) {
    random_state = 1;
    return test_client(&CASKIT_CLIENT_OPTIONS(.random = draw_bits), clock);
}

static const char *variable(const char *name) {
    return getenv(name); // NOLINT(concurrency-mt-unsafe): there is one thread
}

static const char *path_of(const char *name) {
    static char path[4096];
    require(variable("SOURCE_ROOT"));
    snprintf(path, sizeof path, "%s/tests/golden/bytes/%s.hex", variable("SOURCE_ROOT"), name);
    return path;
}

caskit_bytes golden_load(const char *name) {
    static ck_buffer bytes;
    FILE *file = fopen(path_of(name), "r");
    if (!file) {
        fail_test(__FILE__, __LINE__, "there is no %s; GOLDEN_RECORD=1 writes it", path_of(name));
    }
    caskit__buffer_clear(&bytes);
    char digits[3];
    while (fscanf(file, "%2s", digits) == 1) {
        caskit__buffer_append(&bytes, &(unsigned char){(unsigned char)strtoul(digits, NULL, 16)},
                              1);
    }
    fclose(file);
    return caskit__buffer_bytes(&bytes);
}

static void print_hex(FILE *out, caskit_bytes bytes) {
    for (size_t i = 1; i <= bytes.size; i++) {
        fprintf(out, "%02x%s", ((const unsigned char *)bytes.data)[i - 1],
                i % BYTES_IN_A_LINE == 0 || i == bytes.size ? "\n" : "");
    }
}

void assert_golden(const char *name, caskit_bytes bytes) {
    if (variable("GOLDEN_RECORD") && access(path_of(name), F_OK) != 0) {
        FILE *file = fopen(path_of(name), "w");
        require(file);
        print_hex(file, bytes);
        require(fclose(file) == 0);
    }
    if (!caskit__bytes_equal(bytes, golden_load(name))) {
        print_hex(stderr, bytes);
        fail_test(__FILE__, __LINE__, "the bytes above differ from %s", path_of(name));
    }
}

void assert_golden_value(const char *name, const char *key) {
    const server *holder = server_with(key);
    if (!holder) {
        fail_test(__FILE__, __LINE__, "%s is not among these keys:\n%s", key,
                  server_keys(&fixture.servers[0]));
    }
    size_t size;
    char *value = server_get(holder, key, &size);
    assert_golden(name, (caskit_bytes){value, size});
    free(value);
}

void golden_plant(const char *name, const char *key) {
    caskit_bytes bytes = golden_load(name);
    server_set(&fixture.servers[0], key, bytes.data, bytes.size);
}
