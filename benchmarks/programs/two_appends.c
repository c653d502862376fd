// The least that a preload can do if its log must survive a crash and it may keep no descriptor: append one line
// for the request and one for the library. Each object's _init calls this function.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void __gmon_start__(void) {
    static char path[4096];
    static const char line[160];
    if (!path[0]) snprintf(path, sizeof path, "%s/%d", getenv("GPUWHY_DIR"), getpid());
    for (int left = 2; left > 0; left--) {
        int file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
        if (write(file, line, sizeof line) < 0) abort();
        close(file);
    }
}
