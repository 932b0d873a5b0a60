/* Forks on systems that do not wipe a page in the child. Here `madvise` plays each of them. */
#include <caskit/idgen.h>
#include <harness/harness.h>

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef enum kernel {
    REAL_KERNEL,
    IGNORES_ALL_ADVICE, /* qemu-user */
    IGNORES_THE_WIPE,
    REFUSES_THE_WIPE, /* gVisor */
} kernel;

static kernel played;

int madvise(void *start, size_t size, int advice) {
    bool wipes = advice == MADV_WIPEONFORK;
    if (played == IGNORES_ALL_ADVICE || (played == IGNORES_THE_WIPE && wipes)) {
        return 0;
    }
    if (played == REFUSES_THE_WIPE && wipes) {
        errno = EINVAL;
        return -1;
    }
    return (int)syscall(SYS_madvise, start, size, advice);
}

/* Runs none of the handlers that `fork` does. */
static pid_t bare_fork(void) {
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void assert_child_has_ids_of_its_own(kernel system, pid_t (*split)(void)) {
    played = system;
    caskit_client *client = test_client(NULL, NULL);
    played = REAL_KERNEL;
    caskit_idgen *ids;
    assert_ok(caskit_idgen_open(&ids, client, "orders", &CASKIT_IDGEN_OPTIONS(.max_skew_ms = 1),
                                &fixture.error));
    uint64_t parents;
    uint64_t *childs = shared_memory(sizeof *childs);
    assert_ok(caskit_idgen_next(ids, &parents, &fixture.error));
    pid_t child = split();
    if (child == 0) {
        _exit((int)caskit_idgen_next(ids, childs, NULL));
    }
    assert_int_equal(process_wait(child), CASKIT_OK);
    assert_ok(caskit_idgen_next(ids, &parents, &fixture.error));
    assert_int_not_equal(parents, *childs);
    caskit_idgen_close(ids);
}

static void a_fork_repeats_no_id_where_the_kernel_wipes_nothing(void **state) {
    assert_child_has_ids_of_its_own(IGNORES_ALL_ADVICE, fork);
    assert_child_has_ids_of_its_own(IGNORES_THE_WIPE, fork);
    assert_child_has_ids_of_its_own(REFUSES_THE_WIPE, fork);
}

static void a_fork_by_a_bare_system_call_repeats_no_id(void **state) {
    assert_child_has_ids_of_its_own(REAL_KERNEL, bare_fork);
    assert_child_has_ids_of_its_own(IGNORES_ALL_ADVICE, bare_fork);
    assert_child_has_ids_of_its_own(REFUSES_THE_WIPE, bare_fork);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_fork_repeats_no_id_where_the_kernel_wipes_nothing),
        TEST(a_fork_by_a_bare_system_call_repeats_no_id),
    };
    return RUN_TESTS(tests, 1);
}
