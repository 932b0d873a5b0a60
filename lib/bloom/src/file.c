#include "file.h"

#include <caskit-private/checks.h>

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum {
    FILE_VERSION = 1
};

/* The high bit and the line end show a transfer that took the file for text. */
static const char magic[8] = "\211CKBLM\r\n";

caskit_status caskit__file_failure(const char *verb, const char *path, caskit_error *error) {
    char reason[96];
    return CK_FAIL(error, CASKIT_IO_ERROR, "cannot %s %s: %s", verb, path,
                   strerror_r(errno, reason, sizeof reason));
}

/* Each checksum covers the one before, so frames cannot be swapped or left out. */
static void advance_checksum(bloom_file *file, caskit_bytes body, uint64_t stored[2]) {
    ck_hash own = caskit__hash(body);
    uint64_t chain[] = {htobe64(file->checksum.low), htobe64(file->checksum.high), htobe64(own.low),
                        htobe64(own.high)};
    file->checksum = caskit__hash((caskit_bytes){chain, sizeof chain});
    stored[0] = htobe64(file->checksum.low);
    stored[1] = htobe64(file->checksum.high);
}

static caskit_status put(bloom_file *file, const void *data, size_t size, caskit_error *error) {
    return fwrite(data, 1, size, file->stream) == size
               ? CASKIT_OK
               : caskit__file_failure("write", file->path, error);
}

static caskit_status write_frame(bloom_file *file, caskit_error *error) {
    if (file->frame.failed) {
        return CK_NO_MEMORY(error);
    }
    caskit_bytes body = caskit__buffer_bytes(&file->frame);
    uint32_t size = htobe32((uint32_t)body.size);
    uint64_t checksum[2];
    advance_checksum(file, body, checksum);
    CK_TRY(put(file, &size, sizeof size, error));
    CK_TRY(put(file, body.data, body.size, error));
    return put(file, checksum, sizeof checksum, error);
}

caskit_status caskit__file_write_start(bloom_file *file, const bloom_layout *layout,
                                       caskit_error *error) {
    uint32_t version = htobe32(FILE_VERSION);
    CK_TRY(put(file, magic, sizeof magic, error));
    CK_TRY(put(file, &version, sizeof version, error));
    caskit__layout_encode(&file->frame, layout);
    return write_frame(file, error);
}

caskit_status caskit__file_write_page(bloom_file *file, const bloom_page *page,
                                      const bloom_layout *layout, caskit_error *error) {
    caskit__buffer_clear(&file->frame);
    caskit__page_encode(&file->frame, page, layout);
    return write_frame(file, error);
}

static caskit_status require(const bloom_file *file, bool sound, const char *fault,
                             caskit_error *error) {
    if (ferror(file->stream)) {
        return caskit__file_failure("read", file->path, error);
    }
    return sound ? CASKIT_OK : CK_INVALID(error, "%s %s", file->path, fault);
}

static caskit_status take(bloom_file *file, void *data, size_t size, caskit_error *error) {
    return require(file, fread(data, 1, size, file->stream) == size, "is damaged: it is cut short",
                   error);
}

static caskit_status read_frame(bloom_file *file, caskit_bytes *body, caskit_error *error) {
    uint32_t size;
    CK_TRY(take(file, &size, sizeof size, error));
    size = be32toh(size);
    CK_TRY(require(file, size <= CASKIT_MAX_VALUE_SIZE, "is damaged: a record is too long", error));
    caskit__buffer_clear(&file->frame);
    unsigned char *room = caskit__buffer_extend(&file->frame, size);
    if (!room) {
        return CK_NO_MEMORY(error);
    }
    *body = (caskit_bytes){room, size};
    uint64_t found[2];
    uint64_t expected[2];
    CK_TRY(take(file, room, size, error));
    CK_TRY(take(file, found, sizeof found, error));
    advance_checksum(file, *body, expected);
    return require(file, memcmp(found, expected, sizeof found) == 0,
                   "is damaged: a checksum is wrong", error);
}

caskit_status caskit__file_read_start(bloom_file *file, caskit_error *error) {
    file->checksum = (ck_hash){0};
    file->pages_read = 0;
    char start[sizeof magic] = {0};
    size_t got = fread(start, 1, sizeof start, file->stream);
    bool zipped = start[0] == '\x1f' && start[1] == '\x8b';
    CK_TRY(require(file, got > 0, "is empty", error));
    CK_TRY(require(file, !zipped, "is compressed; pipe it through zcat", error));
    CK_TRY(require(file, memcmp(start, magic, sizeof magic) == 0,
                   "is not a saved Bloom filter, or was changed as text", error));
    uint32_t version;
    CK_TRY(take(file, &version, sizeof version, error));
    if (be32toh(version) != FILE_VERSION) {
        return CK_INVALID(error, "%s has the unknown format %" PRIu32 "; upgrade caskit",
                          file->path, be32toh(version));
    }
    caskit_bytes body;
    CK_TRY(read_frame(file, &body, error));
    return require(file, caskit__layout_decode(&file->layout, body),
                   "is damaged: its settings are not valid", error);
}

caskit_status caskit__file_read_page(bloom_file *file, bloom_page *page, caskit_error *error) {
    caskit_bytes body;
    CK_TRY(read_frame(file, &body, error));
    CK_TRY(require(file, caskit__page_decode(page, &file->layout, body),
                   "is damaged: a page is not valid", error));
    bool last = ++file->pages_read == file->layout.pages;
    return require(file, !last || fgetc(file->stream) == EOF,
                   "is damaged: it goes on after its last page", error);
}

caskit_status caskit__file_verify(bloom_file *file, uint64_t *bytes, caskit_error *error) {
    CK_TRY(caskit__file_read_start(file, error));
    for (*bytes = 0; file->pages_read < file->layout.pages;) {
        CK_TRY(caskit__file_read_page(file, &(bloom_page){0}, error));
        *bytes += file->frame.size;
    }
    return CASKIT_OK;
}
