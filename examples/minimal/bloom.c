#include <caskit/bloom.h>

#include <stdio.h>

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_bloom *emails = NULL;
    caskit_bloom_settings settings = CASKIT_BLOOM_SETTINGS(.capacity = 100000, .error_rate = 0.001);
    caskit_bloom_answer answer = CASKIT_BLOOM_UNKNOWN;
    const char *servers = argc > 1 ? argv[1] : NULL;

    int failed =
        caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
        caskit_bloom_create(&emails, client, CASKIT_STR("emails"), &settings, NULL, &error) ||
        caskit_bloom_add(emails, CASKIT_STR("user42@example.org"), &answer, &error);
    puts(failed ? error.message : caskit_bloom_answer_name(answer));

    caskit_bloom_close(emails);
    caskit_client_free(client);
    return failed;
}
