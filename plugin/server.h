// The Python process that runs dispatches. amdaie_flow/runtime/plugin.py is its other end.
#ifndef AMDAIE_PLUGIN_SERVER_H
#define AMDAIE_PLUGIN_SERVER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  char* base;
  size_t offset;
  size_t size;
} Binding;

// The operands of the import, as amdaie_flow/frontend/plugin_calls.py passes them.
typedef struct {
  size_t count;
  size_t first_result;
  Binding bindings[];
} Call;

typedef struct Server Server;

// On a failure these print why, and return NULL or false.
Server* server_start(void);
bool server_run(Server* server, const Call* call);
void server_stop(Server* server);

#endif
