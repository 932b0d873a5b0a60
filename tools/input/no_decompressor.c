/* For a build without libarchive: no decompressor is ever made. */
#include "input/decompressor.h"

decompressor *decompressor_new(cli_context *cli, const char *file_name, const char *format,
                               compressed_read_fn read_compressed, void *context) {
    (void)read_compressed, (void)context;
    cli_fail(cli, CLI_USAGE,
             "%s is compressed, and this caskit was built without libarchive; pipe it through "
             "'%s -dc', or build with -Dlibarchive=enabled",
             file_name, format);
    return NULL;
}

void decompressor_free(decompressor *self) {
    (void)self;
}

ssize_t decompressor_read(decompressor *self, void *buffer, size_t room) {
    (void)self, (void)buffer, (void)room;
    return -1;
}

const char *decompressor_failure(const decompressor *self) {
    (void)self;
    return "built without libarchive";
}

bool decompressor_has_input(const decompressor *self) {
    (void)self;
    return false;
}
