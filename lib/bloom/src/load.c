/* Loading a saved filter. */
#include "build.h"
#include "file.h"
#include "header.h"

#include <caskit-private/checks.h>

static caskit_status next_saved_page(void *context, bloom_page *page, caskit_error *error) {
    bloom_file *file = context;
    if (file->pages_read == file->layout.pages) {
        rewind(file->stream);
        CK_TRY(caskit__file_read_start(file, error));
    }
    return caskit__file_read_page(file, page, error);
}

static caskit_status load_file(ck_call *call, caskit_bloom *filter, bloom_file *file) {
    uint64_t bytes = 0;
    /* A pipe can be read only once. Damage in it still shows before the header is written. */
    bool can_rewind = ftell(file->stream) == 0;
    if (can_rewind) {
        CK_TRY(caskit__file_verify(file, &bytes, &call->error));
        rewind(file->stream);
    }
    CK_TRY(caskit__file_read_start(file, &call->error));
    filter->layout = file->layout;
    bloom_build build = {.memory = CK_MAX(caskit__layout_memory(&filter->layout), bytes),
                         .replaces = true,
                         .next_page = next_saved_page,
                         .context = file,
                         .starts_over = can_rewind};
    CK_TRY(caskit__bloom_build(call, filter, &build));
    return caskit__header_publish(call, filter, true);
}

caskit_status caskit_bloom_load(caskit_bloom **filter, caskit_client *client, caskit_bytes name,
                                const char *path, const caskit_bloom_options *options,
                                caskit_error *error) {
    if (filter) {
        *filter = NULL;
    }
    CK_TRY(ck_check_given(path, "path", error));
    caskit_bloom *loaded;
    CK_TRY(caskit__filter_new(&loaded, client, name, options, error));
    ck_call call;
    caskit__call_begin(&call, client);
    bloom_file file = {.stream = fopen(path, "rbe"), .path = path};
    caskit_status status = file.stream ? load_file(&call, loaded, &file)
                                       : caskit__file_failure("open", path, &call.error);
    if (file.stream) {
        fclose(file.stream);
    }
    caskit__buffer_free(&file.frame);
    return caskit__filter_deliver(filter, loaded, &call, status, error);
}
