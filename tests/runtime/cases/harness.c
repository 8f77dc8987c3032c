#include "harness.h"

#include <pthread.h>

static const halide_filter_argument_t demo_arguments[] = {
    {"image", halide_argument_kind_input_buffer, 2, {halide_type_uint, 8, 1}},
    {"gain", halide_argument_kind_input_scalar, 0, {halide_type_float, 32, 1}},
    {"result", halide_argument_kind_output_buffer, 2, {halide_type_uint, 8, 1}},
};
const halide_filter_metadata_t demo = {1, 3, demo_arguments, "some-target", "demo"};

static struct {
    const char *name;
    void (*run)(void);
} tests[100];
static int test_count;

void register_test(const char *name, void (*run)(void)) {
    tests[test_count].name = name;
    tests[test_count++].run = run;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char last_error[1024], printed[8192];
static int error_count;

static void record_error(void *user_context, const char *message) {
    pthread_mutex_lock(&mutex);
    snprintf(last_error, sizeof last_error, "%s", message);
    error_count++;
    pthread_mutex_unlock(&mutex);
}

static void record_print(void *user_context, const char *text) {
    strncat(printed, text, sizeof printed - strlen(printed) - 1);
}

void forget_errors(void) { error_count = 0; }

bool took_error(const char *text) {
    bool matches = error_count == 1 && strstr(last_error, text);
    forget_errors();
    return matches;
}

const char *take_printed(void) {
    static char taken[sizeof printed];
    strcpy(taken, printed);
    printed[0] = '\0';
    return taken;
}

void fail_at(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: %s\nLast error: %s\n", file, line, condition, last_error);
    fflush(stdout);
    abort();
}

static uint64_t state = 1;

void seed_random(uint64_t seed) { state = seed; }

int64_t random_between(int64_t low, int64_t high) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)((state >> 24) % (uint64_t)(high - low + 1));
}

int main(int argc, char **argv) {
    halide_set_error_handler(record_error);
    halide_set_custom_print(record_print);
    for (int i = 0; i < test_count; i++) {
        if (argc != 2 || strcmp(tests[i].name, argv[1])) continue;
        tests[i].run();
        CHECK(error_count == 0);
        return 0;
    }
    CHECK(!"there is a case of that name");
}
