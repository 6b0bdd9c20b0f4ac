/* Preloaded into a test's child process, between SQLite and the C library. It can record what is
 * done to files, run out of disk space, and call back at one chosen munmap. See shim.py. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int64_t log_descriptor = -1;
int64_t free_bytes = -1; /* No limit while negative. */
void *watched_mapping;
void (*on_unmap)(void);

static void record(int64_t kind, const char *path, int64_t number, const void *data, int64_t size) {
    if (log_descriptor < 0) return;
    int64_t header[] = {kind, number, strlen(path), size};
    struct iovec parts[] = {{header, sizeof header}, {(void *)path, header[2]}, {(void *)data, size}};
    if (writev(log_descriptor, parts, 3) < 0) _exit(1);
}

static ssize_t name_of(int fd, char path[PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, PATH_MAX - 1);
}

static void record_on(int64_t kind, int fd, int64_t number, const void *data, int64_t size) {
    char path[PATH_MAX] = {0};
    if (name_of(fd, path) > 0) record(kind, path, number, data, size);
}

void acknowledge(int count) { record('A', "", count, "", 0); }

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
    struct stat file;
    if (free_bytes >= 0 && fstat(fd, &file) == 0 && offset + (off64_t)size > file.st_size) {
        int64_t growth = offset + size - file.st_size;
        if (growth > free_bytes) {
            errno = ENOSPC;
            return -1;
        }
        free_bytes -= growth;
    }
    ssize_t written = REAL(pwrite64)(fd, data, size, offset);
    if (written > 0) record_on('W', fd, offset, data, written);
    return written;
}

/* The package lengthens the WAL itself, with one plain write. */
ssize_t write(int fd, const void *data, size_t size) {
    char path[PATH_MAX] = {0};
    ssize_t length = name_of(fd, path);
    if (length < 4 || strcmp(path + length - 4, "-wal")) return REAL(write)(fd, data, size);
    return pwrite64(fd, data, size, lseek(fd, 0, SEEK_CUR));
}

int ftruncate64(int fd, off64_t size) {
    record_on('T', fd, size, "", 0);
    return REAL(ftruncate64)(fd, size);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) {
    return pwrite64(fd, data, size, offset);
}

int ftruncate(int fd, off_t size) { return ftruncate64(fd, size); }

int fsync(int fd) {
    record_on('S', fd, 0, "", 0);
    return REAL(fsync)(fd);
}

int fdatasync(int fd) {
    record_on('S', fd, 0, "", 0);
    return REAL(fdatasync)(fd);
}

int unlink(const char *path) {
    int result = REAL(unlink)(path);
    if (result == 0) record('U', path, 0, "", 0);
    return result;
}

int munmap(void *address, size_t size) {
    if (address && address == watched_mapping) {
        watched_mapping = NULL;
        on_unmap();
    }
    return REAL(munmap)(address, size);
}
