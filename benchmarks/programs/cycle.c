// cycle LIBRARY COUNT MICROSECONDS: opens and closes a library, with a pause after each time.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    for (int count = atoi(argv[2]); count > 0; count--) {
        void *handle = dlopen(argv[1], RTLD_NOW);
        if (!handle) return 1;
        dlclose(handle);
        if (atoi(argv[3])) usleep(atoi(argv[3]));
    }
    return 0;
}
