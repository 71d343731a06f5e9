// The layout of version 1 of IREE's executable plugin interface. IREE's wheels have no headers.
#ifndef AMDAIE_PLUGIN_IREE_ABI_H
#define AMDAIE_PLUGIN_IREE_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { PLUGIN_ABI_VERSION = 1 };

// IREE's status is a pointer with a code in its low bits. We return bare codes.
typedef uintptr_t Status;
enum { STATUS_OK = 0, STATUS_NOT_FOUND = 5, STATUS_UNAVAILABLE = 14 };

enum { RESOLUTION_LACKS_OPTIONAL = 1 };

typedef struct {
  uint32_t version;
  const char* name;
  const char* description;
  uint32_t features;
  int32_t sanitizer;
  uint64_t reserved[8];
} PluginHeader;

// `arguments` points at a struct of the call's operands. Anything but 0 fails the dispatch.
typedef int (*Import)(void* arguments, void* context, void* reserved);

// What one executable imports. An optional name starts with '?'.
typedef struct {
  size_t count;
  const char* const* names;
  Import* functions;
  void** contexts;
} Imports;

typedef struct {
  const PluginHeader* header;
  Status (*load)(const void* environment, size_t setting_count, const void* settings, void** self);
  void (*unload)(void* self);
  Status (*resolve)(void* self, const Imports* imports, uint32_t* resolution);
} Plugin;

#endif
