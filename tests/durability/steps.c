// Preloaded into a node. Before each call that changes a file under STEPS_ROOT, it asks the test what to do.
// The question is "<call> <path>", on the socket STEPS_SOCKET. The answer is one byte: 0, or the errno to fail with.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// Held through the call itself, so that the files stand still while the test looks at them.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int test = -1;

static int is_watched(const char *path) {
  const char *root = getenv("STEPS_ROOT"), *ignored = getenv("STEPS_IGNORED");
  return !strncmp(path, root, strlen(root)) && strncmp(path, ignored, strlen(ignored));
}

static int ask(const char *call, const char *path) {
  if (test < 0) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv("STEPS_SOCKET");
    strcpy(address.sun_path + 1, name);
    test = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (connect(test, (struct sockaddr *)&address, sizeof(sa_family_t) + 1 + strlen(name))) abort();
  }
  char question[PATH_MAX + 16], answer;
  int length = snprintf(question, sizeof question, "%s %s", call, path);
  if (TEMP_FAILURE_RETRY(send(test, question, length, 0)) != length) abort();
  if (TEMP_FAILURE_RETRY(recv(test, &answer, 1, 0)) != 1) abort();
  return answer;
}

static const char *path_of(int descriptor, char *path) {
  char link[32];
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  ssize_t length = readlink(link, path, PATH_MAX - 1);
  path[length < 0 ? 0 : length] = 0;
  return path;
}

#define STEP(type, function, call, subject, parameters, arguments)      \
  type function parameters {                                            \
    type(*real) parameters = dlsym(RTLD_NEXT, #function);               \
    char buffer[PATH_MAX];                                              \
    const char *path = subject;                                         \
    (void)buffer;                                                       \
    if (!is_watched(path)) return real arguments;                       \
    pthread_mutex_lock(&turn);                                          \
    int failure = ask(call, path);                                      \
    type result = failure ? (errno = failure, -1) : real arguments;     \
    pthread_mutex_unlock(&turn);                                        \
    return result;                                                      \
  }

STEP(ssize_t, write, "write", path_of(file, buffer), (int file, const void *bytes, size_t n), (file, bytes, n))
STEP(ssize_t, pwrite64, "write", path_of(file, buffer), (int file, const void *bytes, size_t n, off64_t at),
     (file, bytes, n, at))
STEP(int, ftruncate64, "truncate", path_of(file, buffer), (int file, off64_t length), (file, length))
STEP(int, fsync, "sync", path_of(file, buffer), (int file), (file))
STEP(int, fdatasync, "sync", path_of(file, buffer), (int file), (file))
STEP(int, mkdir, "mkdir", name, (const char *name, mode_t mode), (name, mode))
STEP(int, rename, "rename", to, (const char *from, const char *to), (from, to))
STEP(int, linkat, "link", to, (int a, const char *from, int b, const char *to, int flags), (a, from, b, to, flags))
STEP(int, unlink, "remove", name, (const char *name), (name))
STEP(int, rmdir, "remove", name, (const char *name), (name))
STEP(int, unlinkat, "remove", *name == '/' ? name : path_of(folder, buffer), (int folder, const char *name, int flags),
     (folder, name, flags))
