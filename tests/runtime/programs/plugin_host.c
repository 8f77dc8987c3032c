/* Loads, runs and unloads a plugin several times, and prints the MiB left behind. */
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __SANITIZE_THREAD__
enum { OWN_THREADS = 2 }; /* it starts one */
#else
enum { OWN_THREADS = 1 };
#endif

static long status_field(const char *format) {
    FILE *file = fopen("/proc/self/status", "r");
    long value = -1;
    for (char line[256]; fgets(line, sizeof line, file);) sscanf(line, format, &value);
    fclose(file);
    return value;
}

int main(int argc, char **argv) {
    long kibibytes = 0;
    for (int round = 0; round < 20; round++) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        assert(plugin && ((int (*)(void))dlsym(plugin, "run_plugin"))() == 0);
        assert(dlclose(plugin) == 0 && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
        /* A joined thread may linger in /proc. */
        while (status_field("Threads: %ld") > OWN_THREADS) usleep(100);
        if (round == 4) kibibytes = status_field("VmSize: %ld");
    }
    printf("%ld\n", (status_field("VmSize: %ld") - kibibytes) / 1024);
    fflush(stdout);

    /* The plugin's fork handlers must have gone with it. */
    if (fork() == 0) _exit(0);
    int status;
    return wait(&status) < 0 || status != 0;
}
