// Usage: timed COMMAND...
// Runs the command, and prints how long it took. Under `gpuwhy run` that leaves out gpuwhy's start-up and report.
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **words) {
    pid_t child;
    int status;
    double began_at = now();
    if (count < 2 || posix_spawnp(&child, words[1], NULL, NULL, words + 1, environ) != 0) return 127;
    if (waitpid(child, &status, 0) != child) return 1;
    printf("timed: %.9f s\n", now() - began_at);
    return status != 0;
}
