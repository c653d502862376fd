// Usage: spawn TIMES
// Starts itself TIMES times, one after the other. A child does nothing.
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>

extern char **environ;

int main(int count, char **words) {
    for (int left = count > 1 ? atoi(words[1]) : 0; left > 0; left--) {
        pid_t child;
        int status;
        if (posix_spawn(&child, words[0], NULL, NULL, (char *[]){words[0], NULL}, environ) != 0) return 1;
        if (waitpid(child, &status, 0) != child || status != 0) return 1;
    }
}
