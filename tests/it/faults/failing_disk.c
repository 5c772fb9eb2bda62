/* Preloaded into the program, it makes calls that change a file fail. FAULT_AT is the number of
 * the first such call, and FAULT is "once" (an I/O error), "full" (half a write, then no space for
 * good) or "kill". The file FAULT_MARK appears when the fault has struck. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_long calls;

/* Whether the call fails. `length`, if given, is what a write may still put on the disk. */
static int fails(size_t *length) {
    long number = ++calls, first = atol(getenv("FAULT_AT"));
    const char *fault = getenv("FAULT");
    if (number < first || (number > first && !strcmp(fault, "once"))) return 0;
    close(open(getenv("FAULT_MARK"), O_CREAT | O_WRONLY, 0600));
    if (!strcmp(fault, "kill")) raise(SIGKILL);
    if (!strcmp(fault, "full") && number == first && length && *length > 1) {
        *length /= 2;
        return 0;
    }
    errno = strcmp(fault, "full") ? EIO : ENOSPC;
    return 1;
}

static int is_on_disk(int file) {
    struct stat about;
    return !fstat(file, &about) && (S_ISREG(about.st_mode) || S_ISDIR(about.st_mode));
}

ssize_t write(int file, const void *bytes, size_t length) {
    return is_on_disk(file) && fails(&length) ? -1 : REAL(write)(file, bytes, length);
}

ssize_t pwrite(int file, const void *bytes, size_t length, off_t at) {
    return fails(&length) ? -1 : REAL(pwrite)(file, bytes, length, at);
}

ssize_t pwrite64(int file, const void *bytes, size_t length, off64_t at) {
    return fails(&length) ? -1 : REAL(pwrite64)(file, bytes, length, at);
}

int fsync(int file) { return fails(NULL) ? -1 : REAL(fsync)(file); }

int fdatasync(int file) { return fails(NULL) ? -1 : REAL(fdatasync)(file); }

int mkdir(const char *path, mode_t mode) { return fails(NULL) ? -1 : REAL(mkdir)(path, mode); }

int rename(const char *from, const char *to) { return fails(NULL) ? -1 : REAL(rename)(from, to); }
