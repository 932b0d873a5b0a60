#include "input/decompressor.h"

#include "cli/library.h"
#include "input/gzip.h"

#include <archive.h>

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(archive_error_string) F(archive_filter_bytes) F(archive_filter_code) F(archive_read_data)    \
    F(archive_read_free) F(archive_read_new) F(archive_read_next_header) F(archive_read_open)      \
    F(archive_read_support_filter_bzip2) F(archive_read_support_filter_xz)                         \
    F(archive_read_support_filter_zstd) F(archive_read_support_format_empty)                       \
    F(archive_read_support_format_raw)
/* clang-format on */

static LIBRARY_OF(FUNCTIONS) library;

enum {
    BLOCK_SIZE = 64 << 10
};

struct decompressor {
    gzip_reader *gzip; /* Or all the rest. */
    struct archive *archive;
    compressed_read_fn read_compressed;
    void *context;
    bool opened;
    const char *failure;
    int64_t compressed_size; /* So far. */
    char block[BLOCK_SIZE];
};

static la_ssize_t next_block(struct archive *archive, void *context, const void **block) {
    (void)archive;
    decompressor *self = context;
    ssize_t got = self->read_compressed(self->context, self->block, sizeof self->block);
    self->compressed_size += got > 0 ? got : 0;
    *block = self->block;
    return got;
}

/* Anything but ARCHIVE_OK means that libarchive would run an outside program. */
static bool supports(struct archive *archive, const char *format) {
    int result = strcmp(format, "bzip2") == 0 ? library.archive_read_support_filter_bzip2(archive)
                 : strcmp(format, "xz") == 0  ? library.archive_read_support_filter_xz(archive)
                                              : library.archive_read_support_filter_zstd(archive);
    return result == ARCHIVE_OK;
}

decompressor *decompressor_new(cli_context *cli, const char *file_name, const char *format,
                               compressed_read_fn read_compressed, void *context) {
    bool is_gzip = strcmp(format, "gzip") == 0;
    const char *fault = is_gzip ? NULL : LIBRARY_LOAD(&library, "libarchive.so.13", FUNCTIONS);
    if (fault) {
        cli_fail(cli, CLI_USAGE, "%s is compressed, and needs %s; pipe it through '%s -dc'",
                 file_name, fault, format);
        return NULL;
    }
    decompressor *self = calloc(1, sizeof *self);
    if (self && is_gzip) {
        self->gzip = gzip_new(read_compressed, context);
        if (self->gzip) {
            return self;
        }
    } else if (self) {
        self->archive = library.archive_read_new();
        self->read_compressed = read_compressed;
        self->context = context;
    }
    if (!self || !self->archive ||
        library.archive_read_support_format_raw(self->archive) != ARCHIVE_OK ||
        library.archive_read_support_format_empty(self->archive) != ARCHIVE_OK) {
        cli_fail(cli, CLI_FAILED, "out of memory");
    } else if (!supports(self->archive, format)) {
        cli_fail(cli, CLI_USAGE,
                 "%s is compressed, and this libarchive lacks %s; pipe it through '%s -dc'",
                 file_name, format, format);
    } else {
        return self;
    }
    decompressor_free(self);
    return NULL;
}

void decompressor_free(decompressor *self) {
    if (self) {
        gzip_free(self->gzip);
    }
    if (self && self->archive) {
        library.archive_read_free(self->archive);
    }
    free(self);
}

static ssize_t fail(decompressor *self, const char *cause) {
    self->failure = cause ? cause : "it ends too early";
    return -1;
}

/* For bzip2, libarchive ends without an error at bytes that are not a whole header, such
 * as a member that is cut off near its start. */
static ssize_t finish(decompressor *self) {
    const void *block;
    bool used_all = library.archive_filter_bytes(self->archive, -1) == self->compressed_size &&
                    next_block(self->archive, self, &block) == 0;
    return used_all ? 0 : fail(self, "other bytes follow the last whole member");
}

static int open_archive(decompressor *self) {
    self->opened = true;
    struct archive_entry *entry;
    int result = library.archive_read_open(self->archive, self, NULL, next_block, NULL);
    return result == ARCHIVE_OK ? library.archive_read_next_header(self->archive, &entry) : result;
}

ssize_t decompressor_read(decompressor *self, void *buffer, size_t room) {
    if (self->gzip) {
        return gzip_read(self->gzip, buffer, room, &self->failure);
    }
    int opening = self->opened ? ARCHIVE_OK : open_archive(self);
    if (opening < ARCHIVE_OK) {
        return fail(self, library.archive_error_string(self->archive));
    }
    if (library.archive_filter_code(self->archive, 0) == ARCHIVE_FILTER_NONE) {
        return fail(self, "its header is not whole");
    }
    /* libarchive fills all the room or fails, so a small step loses little of a damaged file. */
    ssize_t got = opening == ARCHIVE_EOF
                      ? 0
                      : library.archive_read_data(self->archive, buffer, MIN(room, BLOCK_SIZE));
    if (got < 0) {
        return fail(self, library.archive_error_string(self->archive));
    }
    return got > 0 ? got : finish(self);
}

const char *decompressor_failure(const decompressor *self) {
    return self->failure;
}

bool decompressor_has_input(const decompressor *self) {
    return self->gzip && gzip_has_input(self->gzip);
}
