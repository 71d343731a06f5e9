// Python has a process of its own: IREE's worker threads have small stacks, and not every Python
// comes with a library to embed.
#define _POSIX_C_SOURCE 200809L

#include "server.h"

#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern char** environ;

// The Python side refuses a plugin that was built for another protocol.
#define PROTOCOL "1"

struct Server {
  const char* python;
  pid_t process;
  int socket;
  pthread_mutex_t turn;
};

// Python asks for the first `size` bytes of a binding, or gives them, until the call is over.
enum { REQUEST_READ, REQUEST_WRITE, REQUEST_SUCCEED, REQUEST_FAIL };
typedef struct {
  uint64_t kind;
  uint64_t binding;
  uint64_t size;
} Request;

static int spawn(Server* server, int its_socket) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error) return error;
  char* arguments[] = {
      (char*)server->python, "-P", "-m", "amdaie_flow.cli.plugin", PROTOCOL, NULL,
  };
  error = posix_spawn_file_actions_adddup2(&actions, its_socket, STDIN_FILENO);
  // The standard output is for the tool's results.
  if (!error) error = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  if (!error) {
    error = posix_spawnp(&server->process, server->python, &actions, NULL, arguments, environ);
  }
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

static int connect_to_python(Server* server) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
  int error = spawn(server, ends[1]);
  close(ends[1]);
  if (error) close(ends[0]);
  server->socket = ends[0];
  return error;
}

Server* server_start(void) {
  const char* chosen = getenv("AMDAIE_PYTHON");
  const char* python = chosen && *chosen ? chosen : AMDAIE_PYTHON;
  Server* server = malloc(sizeof *server);
  if (server) *server = (Server){.python = python, .turn = PTHREAD_MUTEX_INITIALIZER};
  int error = server ? connect_to_python(server) : ENOMEM;
  if (!error) return server;
  fprintf(stderr,
          "error: the amdaie-flow plugin cannot start %s: %s; "
          "set AMDAIE_PYTHON to a Python that has amdaie-flow\n",
          python, strerror(error));
  free(server);
  return NULL;
}

void server_stop(Server* server) {
  close(server->socket);  // Python ends when it reads the end of the stream.
  while (waitpid(server->process, NULL, 0) < 0 && errno == EINTR) {
  }
  free(server);
}

typedef enum { SEND, RECEIVE } Direction;

static bool transfer(const Server* server, Direction direction, void* data, size_t size) {
  for (char* next = data; size > 0;) {
    ssize_t moved = direction == SEND ? send(server->socket, next, size, MSG_NOSIGNAL)
                                      : recv(server->socket, next, size, 0);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    next += moved;
    size -= (size_t)moved;
  }
  return true;
}

static bool send_number(const Server* server, uint64_t number) {
  return transfer(server, SEND, &number, sizeof number);
}

static bool serve(const Server* server, const Call* call, Request request) {
  bool is_read = request.kind == REQUEST_READ;
  bool is_write = request.kind == REQUEST_WRITE && request.binding >= call->first_result;
  if (!(is_read || is_write) || request.binding >= call->count) return false;
  Binding binding = call->bindings[request.binding];
  return request.size <= binding.size &&
         transfer(server, is_read ? SEND : RECEIVE, binding.base + binding.offset, request.size);
}

// False if the conversation broke off. Otherwise `last` is the request that ended it.
static bool converse(const Server* server, const Call* call, Request* last) {
  if (!send_number(server, call->count)) return false;
  for (size_t i = 0; i < call->count; ++i) {
    if (!send_number(server, call->bindings[i].size)) return false;
  }
  while (transfer(server, RECEIVE, last, sizeof *last)) {
    if (last->kind == REQUEST_SUCCEED || last->kind == REQUEST_FAIL) return true;
    if (!serve(server, call, *last)) return false;
  }
  return false;
}

bool server_run(Server* server, const Call* call) {
  Request last;
  pthread_mutex_lock(&server->turn);
  bool is_complete = converse(server, call, &last);
  if (!is_complete) {
    shutdown(server->socket, SHUT_RDWR);  // Later calls must not read the rest of this one.
    fprintf(stderr,
            "error: the amdaie-flow plugin got no answer from %s; "
            "AMDAIE_PYTHON must name a Python that has amdaie-flow\n",
            server->python);
  }
  pthread_mutex_unlock(&server->turn);
  return is_complete && last.kind == REQUEST_SUCCEED;
}
