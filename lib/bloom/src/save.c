/* Saving a filter: to a file beside the target, which then takes its place. */
#include "file.h"
#include "header.h"
#include "pages.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct save_target {
    const char *path; /* As the caller gave it. */
    char real[PATH_MAX];
    char directory[PATH_MAX];
    char draft[PATH_MAX + 32];
    bool exists;
    mode_t mode;
} save_target;

/* Follows a link, so that the file is replaced and not the link. */
static caskit_status find_target(save_target *target, uint64_t random, caskit_error *error) {
    struct stat found;
    target->exists = stat(target->path, &found) == 0;
    bool missing = !target->exists && errno == ENOENT;
    if (missing && lstat(target->path, &found) == 0) {
        return CK_INVALID(error, "cannot save to '%s': it is a link to nothing", target->path);
    }
    if (target->exists ? !S_ISREG(found.st_mode) : target->path[0] == '\0') {
        return CK_INVALID(error, "cannot save to '%s': it is not a regular file", target->path);
    }
    if (target->exists ? !realpath(target->path, target->real) : !missing) {
        return caskit__file_failure("write", target->path, error);
    }
    if (target->exists) {
        target->mode = found.st_mode & ACCESSPERMS;
    } else {
        snprintf(target->real, sizeof target->real, "%s", target->path);
    }
    const char *slash = strrchr(target->real, '/');
    snprintf(target->directory, sizeof target->directory, "%.*s.",
             slash ? (int)(slash + 1 - target->real) : 0, target->real);
    snprintf(target->draft, sizeof target->draft, "%s/.caskit-%016" PRIx64, target->directory,
             random);
    return CASKIT_OK;
}

static caskit_status save_page(void *file, const page_view *view, caskit_error *error) {
    if (page_in_doubt(&view->page, &view->moment)) {
        return CK_FAIL(error, CASKIT_STATE_LOST,
                       "memcached has lost pages of the filter, so it was not saved; repair it "
                       "first, or let a windowed one heal");
    }
    return caskit__file_write_page(file, &view->page, view->moment.layout, error);
}

static caskit_status write_draft(ck_call *call, caskit_bloom *filter, bloom_file *file,
                                 const save_target *target) {
    if (target->exists && fchmod(fileno(file->stream), target->mode) != 0) {
        return caskit__file_failure("write", file->path, &call->error);
    }
    CK_TRY(caskit__header_confirm(call, filter));
    CK_TRY(caskit__file_write_start(file, &filter->layout, &call->error));
    CK_TRY(caskit__pages_scan(call, filter, save_page, file));
    if (fflush(file->stream) != 0 || fsync(fileno(file->stream)) != 0) {
        return caskit__file_failure("write", file->path, &call->error);
    }
    return CASKIT_OK;
}

/* A failure is ignored, since some file systems cannot sync a directory. The rename is still
 * atomic, so a crash leaves either the old file or the new one. */
static void sync_directory(const char *path) {
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        fsync(directory);
        close(directory);
    }
}

static caskit_status save(ck_call *call, caskit_bloom *filter, save_target *target) {
    CK_TRY(find_target(target, caskit__random(call->client), &call->error));
    bloom_file file = {.stream = fopen(target->draft, "wbxe"), .path = target->path};
    if (!file.stream) {
        return caskit__file_failure("write", target->path, &call->error);
    }
    caskit_status status = write_draft(call, filter, &file, target);
    caskit__buffer_free(&file.frame);
    bool closed = fclose(file.stream) == 0;
    if (status == CASKIT_OK && (!closed || rename(target->draft, target->real) != 0)) {
        status = caskit__file_failure("write", target->path, &call->error);
    }
    if (status == CASKIT_OK) {
        sync_directory(target->directory);
    } else {
        unlink(target->draft);
    }
    return status;
}

caskit_status caskit_bloom_save(caskit_bloom *filter, const char *path, caskit_error *error) {
    CK_TRY(ck_check_given(filter, "filter", error));
    CK_TRY(ck_check_given(path, "path", error));
    CK_TRY(caskit__filter_follow(&filter, error));
    save_target target = {.path = path};
    ck_call call;
    caskit__call_begin(&call, filter->client);
    return caskit__call_end(&call, save(&call, filter, &target), error);
}
