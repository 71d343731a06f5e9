// The executable plugin with which IREE's own tools run a module compiled with `--runtime iree`.
#include <string.h>

#include "iree_abi.h"
#include "server.h"

// Modules hold this name, so it always means the same operands.
static const char LAUNCH[] = "amdaie_plugin_launch_v1";

static int launch(void* arguments, void* context, void* reserved) {
  (void)reserved;
  return server_run(context, arguments) ? 0 : 1;
}

static Status load(const void* environment, size_t setting_count, const void* settings,
                   void** self) {
  (void)environment, (void)setting_count, (void)settings;
  *self = server_start();
  return *self ? STATUS_OK : STATUS_UNAVAILABLE;
}

static void unload(void* self) {
  if (self) server_stop(self);
}

static Status resolve(void* self, const Imports* imports, uint32_t* resolution) {
  Status status = STATUS_OK;
  *resolution = 0;
  for (size_t i = 0; i < imports->count; ++i) {
    if (imports->functions[i]) continue;  // Another plugin has it.
    if (strcmp(imports->names[i], LAUNCH) == 0) {
      imports->functions[i] = launch;
      imports->contexts[i] = self;
    } else if (imports->names[i][0] == '?') {
      *resolution |= RESOLUTION_LACKS_OPTIONAL;
    } else {
      status = STATUS_NOT_FOUND;
    }
  }
  return status;
}

__attribute__((visibility("default"))) const Plugin* iree_hal_executable_plugin_query(
    uint32_t newest_version, void* reserved) {
  (void)reserved;
  static const PluginHeader header = {
      .version = PLUGIN_ABI_VERSION,
      .name = "amdaie_flow",
      .description = "Runs dispatches on an AMD Ryzen AI NPU or its emulator",
  };
  static const Plugin plugin = {&header, load, unload, resolve};
  return newest_version >= PLUGIN_ABI_VERSION ? &plugin : NULL;
}
