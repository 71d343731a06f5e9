find_package(Threads REQUIRED)

add_library(amdaie_plugin MODULE plugin.c server.c)
target_compile_definitions(amdaie_plugin PRIVATE "AMDAIE_PYTHON=\"${AMDAIE_PYTHON}\"")
target_link_libraries(amdaie_plugin PRIVATE Threads::Threads)
set_target_properties(amdaie_plugin PROPERTIES
  C_STANDARD 11
  C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  PREFIX ""
)
