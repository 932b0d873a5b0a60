#include <caskit-private/checks.h>
#include <caskit-private/spool.h>

#include <errno.h>
#include <string.h>

enum {
    MOST_IN_MEMORY = 256 << 10,
    /* An entry is this much, and then its key's text. */
    HEAD_SIZE = offsetof(ck_dumped_key, key.text),
};

static void note_file_error(ck_spool *spool) {
    spool->file_error = errno ? errno : EIO;
}

void caskit__spool_put(ck_spool *spool, const ck_dumped_key *dumped) {
    ck_buffer *latest = &spool->latest;
    if (spool->file_error != 0) {
        return;
    }
    caskit__buffer_append(latest, dumped, HEAD_SIZE + (size_t)dumped->key.size);
    if (latest->size >= MOST_IN_MEMORY) {
        spool->file = spool->file ? spool->file : tmpfile();
        if (!spool->file || fwrite(latest->data, latest->size, 1, spool->file) != 1) {
            note_file_error(spool);
        }
        latest->size = 0;
    }
}

void caskit__spool_rewind(ck_spool *spool) {
    if (spool->file && fseek(spool->file, 0, SEEK_SET) != 0) {
        note_file_error(spool);
    }
}

static bool take_from_file(ck_spool *spool, ck_dumped_key *dumped) {
    bool taken = fread(dumped, HEAD_SIZE, 1, spool->file) == 1 &&
                 fread(dumped->key.text, dumped->key.size, 1, spool->file) == 1;
    if (ferror(spool->file)) {
        note_file_error(spool);
    }
    return taken;
}

bool caskit__spool_take(ck_spool *spool, ck_dumped_key *dumped) {
    if (spool->taken < spool->latest.size) {
        const unsigned char *entry = spool->latest.data + spool->taken;
        memcpy(dumped, entry, HEAD_SIZE);
        memcpy(dumped->key.text, entry + HEAD_SIZE, dumped->key.size);
        spool->taken += HEAD_SIZE + (size_t)dumped->key.size;
    } else if (!spool->file || !take_from_file(spool, dumped)) {
        return false;
    }
    dumped->key.text[dumped->key.size] = '\0';
    return true;
}

caskit_status caskit__spool_status(const ck_spool *spool, caskit_error *error) {
    char text[96];
    if (spool->file_error != 0) {
        return CK_FAIL(error, CASKIT_IO_ERROR,
                       "cannot keep the list of keys in a temporary file: %s",
                       strerror_r(spool->file_error, text, sizeof text));
    }
    return spool->latest.failed ? CK_NO_MEMORY(error) : CASKIT_OK;
}

void caskit__spool_free(ck_spool *spool) {
    caskit__buffer_free(&spool->latest);
    if (spool->file) {
        (void)fclose(spool->file);
    }
}
