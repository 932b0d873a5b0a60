#include "state_file.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/hash.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "caskit-ids "
#define HEADING MAGIC "1 "
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define END_OF_IDS (UINT64_C(1) << FULL_BITS)

enum {
    DIGIT_COUNT = 19,
    MAX_FILE_SIZE = 256,
    FIRST_PAUSE_US = 200,
    LONGEST_PAUSE_US = 10000,
};

size_t caskit__id_line_format(char text[ID_LINE_CAPACITY], uint64_t next) {
    size_t size = (size_t)snprintf(text, ID_LINE_CAPACITY, HEADING "%0*" PRIu64, DIGIT_COUNT, next);
    unsigned char sum[CK_DIGEST_SIZE];
    caskit__digest((caskit_bytes){text, size}, sum);
    return size + (size_t)snprintf(text + size, ID_LINE_CAPACITY - size, " %02x%02x%02x%02x\n",
                                   sum[0], sum[1], sum[2], sum[3]);
}

/* An editor may add a byte-order mark and change the line's end. The checksum covers the rest. */
caskit_status caskit__id_line_parse(uint64_t *next, caskit_bytes text, caskit_error *error) {
    ck_skip_prefix(&text, CASKIT_STR(BYTE_ORDER_MARK));
    text = caskit__trim(text.data, (const char *)text.data + text.size);
    caskit_bytes rest = text;
    if (!ck_skip_prefix(&rest, CASKIT_STR(HEADING))) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "%s",
                       text.size == 0 ? "is empty"
                       : ck_skip_prefix(&rest, CASKIT_STR(MAGIC))
                           ? "is damaged or of a newer format"
                           : "does not begin with '" HEADING "' in ASCII");
    }
    char expected[ID_LINE_CAPACITY];
    rest.size = CK_MIN(rest.size, DIGIT_COUNT);
    if (!caskit__parse_uint(rest, next) || *next == 0 || *next > END_OF_IDS ||
        !caskit__bytes_equal(
            text, (caskit_bytes){expected, caskit__id_line_format(expected, *next) - 1})) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "is damaged: it does not match its checksum");
    }
    return CASKIT_OK;
}

static caskit_status fail_to(const char *verb, const char *path, caskit_error *error) {
    char buffer[128];
    return CK_FAIL(error, CASKIT_IO_ERROR, "cannot %s the state file %.300s: %s", verb, path,
                   strerror_r(errno, buffer, sizeof buffer));
}

caskit_status caskit__id_file_locate(id_file *file, const caskit_idgen_options *options,
                                     caskit_error *error) {
    const char *path = options->state_file;
    char directory[PATH_MAX] = "";
    if (path[0] == '\0') {
        return CK_INVALID(error, "the state file's path is empty");
    }
    if (path[0] != '/' && !getcwd(directory, sizeof directory)) {
        return fail_to("locate", path, error);
    }
    int size = snprintf(file->path, PATH_MAX, "%s%s%s", directory, directory[0] ? "/" : "", path);
    if (size < 0 || size >= PATH_MAX) {
        return CK_INVALID(error, "the state file's path is over %d bytes", PATH_MAX - 1);
    }
    file->start = options->start;
    return CASKIT_OK;
}

/* The line lies in one disk sector and is overwritten in place, which keeps the file's lock,
 * owner and links. */
static bool write_line(int fd, uint64_t next) {
    char text[ID_LINE_CAPACITY];
    ssize_t size = (ssize_t)caskit__id_line_format(text, next);
    errno = ENOSPC; /* For a short write. */
    return pwrite(fd, text, (size_t)size, 0) == size && ftruncate(fd, size) == 0 &&
           fdatasync(fd) == 0;
}

/* The file appears whole or not at all, so that an empty one is always a damaged one. */
static caskit_status create(const id_file *file, ck_call *call) {
    const char *name = strrchr(file->path, '/') + 1;
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%.*s", (int)(name - file->path), file->path);
    int directory = open(text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        return fail_to("create", file->path, &call->error);
    }
    snprintf(text, sizeof text, ".caskit-ids-%016" PRIx64, caskit__random(call->client));
    int fd = openat(directory, text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool made = fd >= 0 && write_line(fd, file->start) &&
                (linkat(directory, text, directory, name, 0) == 0 || errno == EEXIST) &&
                fsync(directory) == 0;
    caskit_status status = made ? CASKIT_OK : fail_to("create", file->path, &call->error);
    if (fd >= 0) {
        unlinkat(directory, text, 0);
        close(fd);
    }
    close(directory);
    return status;
}

static caskit_status fail_as_lost(const id_file *file, const char *state, uint64_t used_below,
                                  caskit_error *error) {
    return CK_FAIL(error, CASKIT_STATE_LOST,
                   "the state file %.300s %s, but IDs below %" PRIu64
                   " may be in use; put it back, or set a start of at least that number, and above "
                   "every ID ever given",
                   file->path, state, used_below);
}

static caskit_status open_or_create(int *fd, const id_file *file, ck_call *call,
                                    uint64_t used_below) {
    int flags = O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    *fd = open(file->path, flags);
    if (*fd < 0 && errno == ENOENT) {
        if (file->start < used_below) {
            return fail_as_lost(file, "is missing", used_below, &call->error);
        }
        CK_TRY(create(file, call));
        *fd = open(file->path, flags);
    }
    return *fd < 0 ? fail_to("write to", file->path, &call->error) : CASKIT_OK;
}

static caskit_status lock(int fd, const id_file *file, ck_call *call) {
    for (uint64_t attempt = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; attempt++) {
        if (errno != EWOULDBLOCK) {
            return fail_to("lock", file->path, &call->error);
        }
        if (caskit__call_left_us(call) <= 0) {
            return CK_FAIL(&call->error, CASKIT_CONTENTION,
                           "the state file %.300s stayed locked until the deadline", file->path);
        }
        caskit__sleep_us(call->client, caskit__backoff_us(call->client, attempt, FIRST_PAUSE_US,
                                                          LONGEST_PAUSE_US));
    }
    return CASKIT_OK;
}

static caskit_status read_line(int fd, const id_file *file, uint64_t *next, caskit_error *error) {
    struct stat about;
    char text[MAX_FILE_SIZE];
    ssize_t size = fstat(fd, &about) == 0 ? pread(fd, text, sizeof text, 0) : -1;
    if (size < 0) {
        return fail_to("read", file->path, error);
    }
    caskit_status status =
        S_ISREG(about.st_mode) && about.st_size == size
            ? caskit__id_line_parse(next, (caskit_bytes){text, (size_t)size}, error)
            : CK_FAIL(error, CASKIT_CORRUPT_VALUE, "is some other kind of file");
    if (status != CASKIT_OK) {
        caskit__describe(error, status, "the state file %.300s %.100s", file->path, error->message);
    }
    return status;
}

static caskit_status advance(int fd, const id_file *file, ck_call *call, id_demand demand,
                             id_span *range) {
    CK_TRY(lock(fd, file, call));
    uint64_t next = 0;
    CK_TRY(read_line(fd, file, &next, &call->error));
    next = CK_MAX(next, file->start);
    if (next < demand.least) {
        return fail_as_lost(file, "has gone back", demand.least, &call->error);
    }
    *range = (id_span){next, CK_MIN(next + demand.count, END_OF_IDS)};
    if (demand.count > 0 && !write_line(fd, range->end)) {
        return fail_to("write to", file->path, &call->error);
    }
    return CASKIT_OK;
}

caskit_status caskit__id_file_take(const id_file *file, ck_call *call, id_demand demand,
                                   id_span *range) {
    int fd = -1;
    CK_TRY(open_or_create(&fd, file, call, demand.least));
    caskit_status status = advance(fd, file, call, demand, range);
    /* Closing would not unlock it if another thread has forked meanwhile. */
    flock(fd, LOCK_UN);
    close(fd);
    return status;
}
