#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

/* Plain writes, so that ThreadSanitizer checks the order that the pool promises. */
static int count_visit(void *user_context, int index, uint8_t *visits) {
    visits[index]++;
    return 0;
}

static int count_visit_slowly(void *user_context, int index, uint8_t *visits) {
    for (volatile int i = 0; i < 300; i++) continue;
    return count_visit(user_context, index, visits);
}

static void check_loop(halide_task_t task, int extent) {
    uint8_t visits[1025] = {0};
    CHECK(halogen_parallel_for(FRAME, task, extent, visits) == 0);
    for (int i = 0; i <= extent; i++) CHECK(visits[i] == (i < extent));
}

/* Returns only when `parties` tasks are running at the same time. */
struct meeting {
    int parties;
    atomic_int arrived;
};

static int meet(void *user_context, int index, uint8_t *closure) {
    struct meeting *meeting = (void *)closure;
    meeting->arrived++;
    do usleep(100);
    while (meeting->arrived < meeting->parties);
    return 0;
}

static void check_threads_meet(int parties) {
    CHECK(halogen_parallel_for(FRAME, meet, parties, &(struct meeting){parties}) == 0);
}

static int count_threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

TEST(every_index_runs_once) {
    for (int threads = 1; threads <= 70; threads = 3 * threads - 1) {
        halide_set_num_threads(threads);
        for (int extent = 0; extent <= 1024; extent += extent / 4 + 1) {
            check_loop(count_visit, extent);
            check_loop(count_visit_slowly, extent);
        }
    }
}

static int add_index(void *user_context, int index, uint8_t *closure) {
    *(_Atomic int64_t *)user_context += index;
    return 0;
}

TEST(loops_reach_the_ends_of_int32) {
    halide_set_num_threads(4);
    _Atomic int64_t sum = 0;
    CHECK(halide_do_par_for(&sum, add_index, INT32_MAX - 99, 100, NULL) == 0);
    CHECK(halide_do_par_for(&sum, add_index, INT32_MIN, 100, NULL) == 0);
    CHECK(halide_do_par_for(&sum, add_index, 5, -1, NULL) == 0 && sum == -100);
    CHECK_FAILS(halogen_parallel_for(FRAME, add_index, 1LL << 31, NULL), -6,
                "2147483648 iterations");
}

static int fail_at_77(void *user_context, int index, uint8_t *closure) {
    return index == 77 ? -27 : 0;
}

TEST(a_failure_is_returned) {
    halide_set_num_threads(4);
    for (int round = 0; round < 200; round++) {
        CHECK(halogen_parallel_for(FRAME, fail_at_77, 78 + round * round, NULL) == -27);
        check_loop(count_visit_slowly, 100);
    }
}

TEST(long_loops_get_every_thread_even_after_they_sleep) {
    for (int threads = 6; threads >= 2; threads -= 2) {
        halide_set_num_threads(threads);
        check_threads_meet(threads);
        usleep(5000);
        check_threads_meet(threads);
    }
    halide_set_num_threads(9);
    check_threads_meet(9);
}

static int offer_meeting(void *user_context, int index, uint8_t *closure) {
    meet(user_context, index, closure);
    if (index == 0) return 0;
    usleep(5000);
    check_threads_meet(2);
    return 0;
}

TEST(a_waiting_caller_helps_with_nested_loops) {
    halide_set_num_threads(2);
    CHECK(halogen_parallel_for(FRAME, offer_meeting, 2, &(struct meeting){2}) == 0);
}

static int count_leaves(void *user_context, int index, uint8_t *closure) {
    int depth = ((int *)closure)[0], *result = &((int *)closure)[1 + index];
    int below[] = {depth - 1, 0, 0, 0};
    halogen_frame *frame = FRAME;
    void *block;
    CHECK(halogen_acquire(frame, 1000 << 4 * index, "f", &block) == 0);
    *(int *)block = depth;
    if (depth > 0) CHECK(halogen_parallel_for(frame, count_leaves, 3, below) == 0);
    CHECK(*(int *)block == depth);
    halogen_release(frame, block);
    *result = depth > 0 ? below[1] + below[2] + below[3] : 1;
    return 0;
}

static void check_nested_loops(void) {
    int top[] = {4, 0, 0, 0, 0};
    CHECK(halogen_parallel_for(FRAME, count_leaves, 4, top) == 0);
    CHECK(top[1] == 81 && top[2] == 81 && top[3] == 81 && top[4] == 81);
}

static int descend(void *user_context, int index, uint8_t *depth) {
    if (index > 0) return usleep(50), 0;
    return depth ? halogen_parallel_for(FRAME, descend, 2, (void *)((uintptr_t)depth - 1)) : -99;
}

TEST(loops_nest_to_any_depth) {
    halide_set_num_threads(3);
    CHECK(descend(NULL, 0, (uint8_t *)100) == -99);
}

static atomic_bool should_stop;

static void *call_until_stopped(void *unused) {
    do {
        check_nested_loops();
        check_loop(count_visit_slowly, 200);
    } while (!should_stop);
    return NULL;
}

static void beside_callers(int count, void (*act)(void)) {
    pthread_t callers[16];
    halide_set_num_threads(4);
    for (int i = 0; i < count; i++) pthread_create(&callers[i], NULL, call_until_stopped, NULL);
    act();
    should_stop = true;
    for (int i = 0; i < count; i++) pthread_join(callers[i], NULL);
}

static void disturb_the_pool(void) {
    for (int round = 0; round < 8; round++) {
        halide_set_num_threads(1 + round % 5);
        check_nested_loops();
        halide_shutdown_thread_pool();
        halogen_release_scratch();
    }
}

TEST(sixteen_callers_nest_while_the_pool_is_resized_and_shut_down) {
    beside_callers(16, disturb_the_pool);
}

static void fork_repeatedly(void) {
    for (int round = 0; round < 10; round++) {
        check_nested_loops();
        pid_t child = fork();
        if (child == 0) {
#ifdef __SANITIZE_THREAD__
            halide_set_num_threads(1); /* it cannot start threads after such a fork */
#else
            check_threads_meet(4);
#endif
            check_nested_loops();
            halide_shutdown_thread_pool();
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

TEST(unemulated_the_child_of_a_fork_has_a_working_pool) {
    halide_set_num_threads(4);
    fork_repeatedly();
}

/* The sanitizers' own allocators may be left locked by such a fork. */
TEST(native_a_fork_beside_running_pipelines_is_safe) { beside_callers(3, fork_repeatedly); }

static int exit_from_worker(void *user_context, int index, uint8_t *closure) {
    meet(user_context, index, closure);
    if (index == 1) exit(0);
    return 0;
}

TEST(native_a_task_may_exit_the_process) {
    halide_set_num_threads(2);
    halogen_parallel_for(FRAME, exit_from_worker, 2, &(struct meeting){2});
    CHECK(!"the process has exited");
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

TEST(native_an_idle_pool_sleeps_and_shutdown_ends_it) {
    halide_set_num_threads(4);
    CHECK(count_threads() == 1);
    check_threads_meet(4);
    CHECK(count_threads() == 4);
    double before = cpu_seconds();
    usleep(300000);
    CHECK(cpu_seconds() - before < 0.03);
    halide_shutdown_thread_pool();
    while (count_threads() > 1) usleep(100); /* a joined thread may linger in /proc */
}

TEST(the_thread_count_follows_the_setter_the_environment_and_the_affinity) {
    setenv("HL_NUM_THREADS", "5", 1);
    CHECK(halide_get_num_threads() == 5 && halide_set_num_threads(3) == 5);
    CHECK(halide_set_num_threads(-1) == 3 && took_error("0 or more, not -1"));
    CHECK(halide_set_num_threads(1 << 30) == 3 && halide_get_num_threads() == 256);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    setenv("HL_NUM_THREADS", "many", 1);
    halide_set_num_threads(0);
    CHECK(halide_get_num_threads() == 1);
}

static atomic_int loops_seen, tasks_seen;

static int see_loop(void *user_context, halide_task_t task, int min, int extent, uint8_t *closure) {
    loops_seen++;
    return halide_default_do_par_for(user_context, task, min, extent, closure);
}

static int see_task(void *user_context, halide_task_t task, int index, uint8_t *closure) {
    tasks_seen++;
    return halide_default_do_task(user_context, task, index, closure);
}

TEST(loop_and_task_hooks_see_everything) {
    halide_set_custom_do_par_for(see_loop);
    halide_set_custom_do_task(see_task);
    check_loop(count_visit, 100);
    check_loop(count_visit, 1);
    CHECK(loops_seen == 2 && tasks_seen == 101);
}

TEST(jobs_run_once_and_join_in_any_order) {
    enum { JOBS = 40 };
    for (int threads = 1; threads <= 3; threads += 2) {
        halide_set_num_threads(threads);
        halogen_frame *frame = FRAME;
        int64_t jobs[JOBS][HALOGEN_JOB_WORDS];
        uint8_t visits[JOBS] = {0};
        for (int i = 0; i < JOBS; i++)
            halogen_spawn(frame, (void *)jobs[i], count_visit, visits + i);
        for (int i = 0; i < JOBS; i++) {
            CHECK(halogen_join(frame, (void *)jobs[i * 7 % JOBS]) == 0 &&
                  visits[i * 7 % JOBS] == 1);
        }
        CHECK(!frame->jobs);
    }
}

static int meet_then_write(void *user_context, int index, uint8_t *block) {
    meet(NULL, index, user_context);
    usleep(2000);
    block[0] = 1;
    ((struct meeting *)user_context)->arrived++;
    return 0;
}

TEST(unwinding_waits_for_a_job_that_is_running) {
    halide_set_num_threads(2);
    struct meeting meeting = {2};
    halogen_frame frame = {&meeting, &demo};
    int64_t job[HALOGEN_JOB_WORDS];
    void *block;
    CHECK(halogen_acquire(&frame, 1, "f", &block) == 0);
    halogen_spawn(&frame, (void *)job, meet_then_write, block);
    meet(NULL, 0, (void *)&meeting);
    halogen_unwind(&frame);
    CHECK(meeting.arrived == 3 && !frame.jobs && !frame.scratch);
}

static int update_pair(void *user_context, int index, uint8_t *closure) {
    int *pair = (int *)closure + 2 * (index % 3);
    halogen_lock(pair);
    pair[0] += 1;
    pair[1] += pair[0];
    halogen_unlock(pair);
    return 0;
}

TEST(locked_updates_are_atomic) {
    halide_set_num_threads(4);
    int pairs[6] = {0};
    CHECK(halogen_parallel_for(FRAME, update_pair, 3 * 30000, pairs) == 0);
    for (int i = 0; i < 6; i += 2) CHECK(pairs[i] == 30000 && pairs[i + 1] == 15000 * 30001);
}
