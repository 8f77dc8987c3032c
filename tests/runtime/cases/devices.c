#include "harness.h"

/* Each operation only reports that it was the one called. */
static int allocate(void *c, halide_buffer_t *b, const halide_device_interface_t *d) { return 1; }
static int upload(void *c, halide_buffer_t *b, const halide_device_interface_t *d) { return 2; }
static int download(void *c, halide_buffer_t *b) { return 3; }
static int synchronize(void *c, halide_buffer_t *b) { return 4; }
static int release(void *c, halide_buffer_t *b) { return 5; }
static int detach(void *c, halide_buffer_t *b) { return 6; }
static int release_crop(void *c, halide_buffer_t *b) { return 7; }
static int crop(void *c, const halide_buffer_t *a, halide_buffer_t *b) { return 8; }
static int slice(void *c, const halide_buffer_t *a, int d, int x, halide_buffer_t *b) {
    return d + x;
}
static int wrap(void *c, halide_buffer_t *b, uint64_t h, const halide_device_interface_t *d) {
    return (int)h;
}
static int copy(void *c, halide_buffer_t *a, const halide_device_interface_t *d,
                halide_buffer_t *b) {
    return d ? 11 : 12;
}
static void shut_down(void *calls, const halide_device_interface_t *d) { ++*(int *)calls; }

static const halide_device_interface_t device = {.device_malloc = allocate,
                                                 .copy_to_device = upload,
                                                 .copy_to_host = download,
                                                 .device_sync = synchronize,
                                                 .device_free = release,
                                                 .detach_native = detach,
                                                 .device_release_crop = release_crop,
                                                 .device_crop = crop,
                                                 .device_slice = slice,
                                                 .wrap_native = wrap,
                                                 .buffer_copy = copy,
                                                 .device_release = shut_down};

static uint8_t pixels[16];

TEST(device_functions_call_the_interface) {
    halide_buffer_t *b = BUFFER(UINT(8), pixels, {0, 4, 1}),
                    *plain = BUFFER(UINT(8), pixels, {0, 4, 1});
    CHECK(!halide_copy_to_host(NULL, b) && !halide_device_sync(NULL, b) &&
          !halide_device_free(NULL, b));
    CHECK(halide_device_malloc(NULL, b, &device) == 1 &&
          halide_copy_to_device(NULL, b, &device) == 2);
    CHECK(halide_device_wrap_native(NULL, b, 10, &device) == 10);
    b->device = 1;
    b->device_interface = &device;
    CHECK(halide_copy_to_host(NULL, b) == 0 && halide_copy_to_device(NULL, b, NULL) == 2);
    b->flags = halide_buffer_flag_device_dirty;
    CHECK(halide_copy_to_host(NULL, b) == 3 && halide_device_sync(NULL, b) == 4);
    CHECK(halide_device_free(NULL, b) == 5 && halide_device_detach_native(NULL, b) == 6);
    CHECK(halide_device_release_crop(NULL, b) == 7 && halide_device_crop(NULL, b, plain) == 8);
    CHECK(halide_device_slice(NULL, b, 4, 5, plain) == 9);
    CHECK(halide_buffer_copy(NULL, plain, &device, b) == 11);
    CHECK(halide_buffer_copy(NULL, b, NULL, plain) == 12);
    int calls = 0;
    halide_device_release(&calls, &device);
    CHECK(calls == 1);
}

TEST(inconsistent_device_state_is_refused) {
    halide_buffer_t *b = BUFFER(UINT(8), NULL, {0, 4, 1});
    CHECK_FAILS(halide_copy_to_host(NULL, NULL), -38, "halide_copy_to_host: the buffer is a null");
    CHECK_FAILS(halide_device_malloc(NULL, b, NULL), -19, "no device interface was given");
    b->device_interface = &device;
    CHECK_FAILS(halide_device_sync(NULL, b), -36, "no device memory");
    b->device = 1;
    CHECK_FAILS(halide_copy_to_device(NULL, b, &(halide_device_interface_t){0}), -42,
                "another kind");
    b->flags = halide_buffer_flag_device_dirty;
    CHECK_FAILS(halide_copy_to_host(NULL, b), -34, "no host memory");
    b->flags |= halide_buffer_flag_host_dirty;
    CHECK_FAILS(halide_copy_to_host(NULL, b), -37, "both the host and the device");
    b->device_interface = NULL;
    CHECK_FAILS(halide_device_free(NULL, b), -19, "no device interface");
}

TEST(buffers_copy_on_the_host) {
    halide_buffer_t *from = BUFFER(UINT(8), "abcdefghi", {0, 3, 1}, {10, 3, 3});
    halide_buffer_t *rows = BUFFER(UINT(8), pixels, {1, 2, 1}, {11, 2, 2});
    halide_buffer_t *columns = BUFFER(UINT(8), pixels + 4, {1, 2, 2}, {11, 2, 1});
    CHECK(!halide_buffer_copy(NULL, from, NULL, rows) &&
          !halide_buffer_copy(NULL, from, NULL, columns));
    CHECK(!strcmp((char *)pixels, "efhiehfi") && rows->flags == halide_buffer_flag_host_dirty);
    rows->dim[0].min = 2;
    CHECK_FAILS(halide_buffer_copy(NULL, from, NULL, rows), -39, "cover its coordinates");
}

TEST(the_gpu_is_chosen_by_the_setter_or_the_environment) {
    unsetenv("HL_GPU_DEVICE");
    CHECK(halide_get_gpu_device(NULL) == -1);
    setenv("HL_GPU_DEVICE", "2", 1);
    CHECK(halide_get_gpu_device(NULL) == 2);
    halide_set_gpu_device(0);
    CHECK(halide_get_gpu_device(NULL) == 0);
}

void halogen_set_device_pool(int (*trim)(void *user_context));
static int count_trim(void *calls) { return ++*(int *)calls; }

TEST(ending_reuse_frees_the_device_memory_that_was_kept) {
    int calls = 0;
    CHECK(halide_can_reuse_device_allocations(NULL));
    CHECK(halide_reuse_device_allocations(&calls, false) == 0);
    CHECK(!halide_can_reuse_device_allocations(NULL));
    halogen_set_device_pool(count_trim);
    CHECK(halide_reuse_device_allocations(&calls, true) == 0 && calls == 0);
    CHECK(halide_can_reuse_device_allocations(NULL));
    CHECK(halide_reuse_device_allocations(&calls, false) == 1 && calls == 1);
}
