// Preloaded into XRT's process, this puts a stand-in where the kernel's driver would be.
// The NPU's files are looked up below $STAND_IN_DRIVER, and its ioctls go to the socket there.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MOVED(path) moved(path, (char[PATH_MAX]){0})
#define DRM_IOCTLS 'd'
#define TIMELINE_WAIT 0xCA

static const char *moved(const char *path, char *buffer) {
  static const char *const prefixes[] = {"/sys/bus/pci", "/sys/devices/pci", "/dev/accel"};
  for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
    if (!strncmp(path, prefixes[i], strlen(prefixes[i]))) {
      snprintf(buffer, PATH_MAX, "%s%s", getenv("STAND_IN_DRIVER"), path);
      return buffer;
    }
  return path;
}

#define MOVE_OPEN(name)                                                                            \
  int name(const char *path, int flags, ...) {                                                     \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    mode_t mode = va_arg(rest, mode_t);                                                            \
    va_end(rest);                                                                                  \
    return REAL(name)(MOVED(path), flags, mode);                                                   \
  }
#define MOVE(result, name, Second)                                                                 \
  result name(const char *path, Second second) { return REAL(name)(MOVED(path), second); }

MOVE_OPEN(open)
MOVE_OPEN(open64)
MOVE(FILE *, fopen, const char *)
MOVE(FILE *, fopen64, const char *)
MOVE(int, stat, struct stat *)
MOVE(int, stat64, struct stat64 *)
MOVE(int, lstat, struct stat *)
MOVE(int, lstat64, struct stat64 *)
MOVE(int, access, int)
MOVE(int, __open_2, int)

DIR *opendir(const char *path) { return REAL(opendir)(MOVED(path)); }

int openat(int folder, const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return REAL(openat)(folder, MOVED(path), flags, mode);
}

// XRT knows a device by the name that its link resolves to.
char *realpath(const char *path, char *resolved) {
  const char *real = MOVED(path);
  char *result = REAL(realpath)(real, resolved);
  if (!result || real == path) return result;
  const char *rest = result + strlen(getenv("STAND_IN_DRIVER"));
  return memmove(result, rest, strlen(rest) + 1);
}

// The tests should need no locked memory.
void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
  return REAL(mmap)(address, size, protection, flags & ~MAP_LOCKED, file, offset);
}

// As in the kernel, a signal interrupts a wait and nothing else.
static int ask_driver(unsigned long request, void *argument) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", getenv("STAND_IN_DRIVER"));
  uint64_t question[] = {getpid(), _IOC_NR(request), (uintptr_t)argument};
  int32_t error = ENODEV;
  int connection = socket(AF_UNIX, SOCK_STREAM, 0);
  if (!connect(connection, (struct sockaddr *)&address, sizeof address) &&
      write(connection, question, sizeof question) > 0)
    while (read(connection, &error, sizeof error) < 0 && errno == EINTR)
      if (_IOC_NR(request) == TIMELINE_WAIT) {
        error = EINTR;
        break;
      }
  close(connection);
  errno = error;
  return error ? -1 : 0;
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (_IOC_TYPE(request) == DRM_IOCTLS) return ask_driver(request, argument);
  return REAL(ioctl)(file, request, argument);
}
