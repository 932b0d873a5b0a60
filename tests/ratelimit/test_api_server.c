/* Two copies of the example on one memcached, under HTTP load, directly and behind nginx. */
#include <harness/shell.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>

typedef struct site {
    uint16_t ports[2];
    pid_t pids[2];
} site;

static void await_port(pid_t pid, uint16_t port) {
    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%u", port);
    require(await_listener(pid, address));
}

static site start_site(const char *timeout) {
    static const char *const on_failure[] = {"allow", "refuse"};
    site self;
    for (size_t i = 0; i < 2; i++) {
        self.ports[i] = free_port();
        self.pids[i] = process_start("api_server --plan free:hour=40/1h --plan pro:hour=150/1h "
                                     "--key a:free --key b:pro --port %u --servers %s --timeout %s "
                                     "--on-failure %s 2>>log",
                                     self.ports[i], fixture.server_list, timeout, on_failure[i]);
        await_port(self.pids[i], self.ports[i]);
    }
    return self;
}

static void stop(pid_t pid) {
    kill(pid, SIGTERM);
    assert_int_equal(process_wait(pid), 0);
}

/* 100 requests to each port, 32 at a time. Prints how often each status came. */
static const shell_result *load(const char *key, uint16_t port, uint16_t other_port) {
    return shell("curl --noproxy '*' -s -Z --parallel-immediate --parallel-max 32 -o /dev/null "
                 "-w '%%{http_code}\\n' -H 'X-API-Key: %s' 'http://127.0.0.1:{%u,%u}/[1-100]' "
                 "| sort | uniq -c | xargs",
                 key, port, other_port);
}

static const char *get(const char *key, uint16_t port) {
    return shell("curl --noproxy '*' -si -m 5 -H 'X-API-Key: %s' http://127.0.0.1:%u/", key, port)
        ->out;
}

static void assert_refusal(const char *response) {
    assert_contains(response, "HTTP/1.1 429");
    assert_contains(response, "RateLimit-Policy: \"hour\";q=40;w=3600\r\n");
    assert_contains(response, "RateLimit: \"hour\";r=0;t=3");
    assert_contains(response, "Retry-After: 3");
}

static void two_servers_admit_exactly_the_limit_of_each_plan(void **state) {
    site api = start_site("20s");
    assert_prints(load("a", api.ports[0], api.ports[1]), 0, "40 200 160 429\n");
    assert_prints(load("b", api.ports[0], api.ports[1]), 0, "150 200 50 429\n");
    assert_refusal(get("a", api.ports[1]));
    assert_contains(get("nobody", api.ports[0]), "HTTP/1.1 401");
    stop(api.pids[0]);
    stop(api.pids[1]);
}

static void metrics_need_no_key_and_name_none(void **state) {
    site api = start_site("20s");
    load("a", api.ports[0], api.ports[0]);
    const char *metrics =
        shell("curl --noproxy '*' -si -m 5 http://127.0.0.1:%u/metrics", api.ports[0])->out;
    assert_contains(metrics, "Content-Type: text/plain; version=0.0.4");
    assert_contains(metrics, "{limiter=\"api\",rule=\"hour\",result=\"allowed\"} 40\n");
    assert_contains(metrics, "{limiter=\"api\",rule=\"hour\",result=\"refused\"} 160\n");
    assert_null(strstr(metrics, "\"a\""));
    stop(api.pids[0]);
    stop(api.pids[1]);
}

/* The example's own file, with the addresses changed. The same nginx plays the back end. */
static pid_t start_nginx(const site *api, uint16_t port) {
    uint16_t back_end = free_port();
    assert_prints(
        shell("{ echo 'daemon off; master_process off; pid pid; events {} http { access_log off;';"
              "  printf '%%s_temp_path .;' client_body proxy fastcgi uwsgi scgi;"
              "  sed 's/:8080;/:%u;/; s/:8081;/:%u;/; s/:8000;/:%u;/; s/:9000;/:%u;/'"
              "    \"$SOURCE_ROOT/examples/api_server/nginx.conf\";"
              "  echo 'server { listen 127.0.0.1:%u; return 200 back-end; } }'; } >nginx.conf",
              api->ports[0], api->ports[1], port, back_end, back_end),
        0, "");
    pid_t pid = process_start("nginx -p . -c nginx.conf -e nginx.log");
    await_port(pid, port);
    return pid;
}

static void nginx_passes_on_the_limit_and_its_refusals(void **state) {
    site api = start_site("20s");
    uint16_t port = free_port();
    pid_t nginx = start_nginx(&api, port);
    const char *admitted = get("a", port);
    assert_contains(admitted, "RateLimit: \"hour\";r=39;t=3600;a=39;w=3600\r\n");
    assert_contains(admitted, "back-end");
    assert_prints(load("a", port, port), 0, "39 200 161 429\n");
    assert_refusal(get("a", port));
    assert_contains(get("nobody", port), "HTTP/1.1 401");
    stop(api.pids[0]);
    stop(api.pids[1]);
    assert_contains(get("a", port), "HTTP/1.1 503");
    stop(nginx);
}

/* Each answer must come within curl's 5 s, long before memcached's. */
static void assert_chosen_answers(const site *api) {
    const char *allowed = get("b", api->ports[0]);
    assert_contains(allowed, "HTTP/1.1 200");
    assert_null(strstr(allowed, "RateLimit: "));
    const char *refused = get("b", api->ports[1]);
    assert_contains(refused, "HTTP/1.1 429");
    assert_contains(refused, "Retry-After: 1\r\n");
}

static void without_memcached_they_answer_as_chosen_and_then_recover(void **state) {
    site api = start_site("500ms");
    assert_contains(get("b", api.ports[0]), "r=149");
    assert_contains(get("b", api.ports[1]), "r=148");
    server_pause(&fixture.servers[0]);
    assert_chosen_answers(&api);
    server_kill(&fixture.servers[0]);
    assert_chosen_answers(&api);
    server_restart(&fixture.servers[0]);
    sleep_ms(600);
    assert_contains(get("b", api.ports[0]), "r=149");
    assert_contains(get("b", api.ports[1]), "r=148");
    stop(api.pids[0]);
    stop(api.pids[1]);
}

static void the_short_examples_run(void **state) {
    assert_prints(shell("beside_libmemcached \"$CASKIT_SERVERS\""), 0,
                  "rendered\nserved from the cache\nrefused\n");
    assert_prints(shell("minimal_ratelimit \"$CASKIT_SERVERS\""), 0, "allowed\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(two_servers_admit_exactly_the_limit_of_each_plan),
        TEST(metrics_need_no_key_and_name_none),
        TEST(nginx_passes_on_the_limit_and_its_refusals),
        TEST(without_memcached_they_answer_as_chosen_and_then_recover),
        TEST(the_short_examples_run),
    };
    return RUN_TESTS(tests, 1);
}
