# Works alone, through add_subdirectory, and through IREE_CMAKE_PLUGIN_PATHS. See docs/iree.md.
cmake_minimum_required(VERSION 3.25)
project(amdaie-flow LANGUAGES NONE)

option(AMDAIE_BUILD_TESTS "Add amdaie-flow's lit and e2e tests to ctest" ${PROJECT_IS_TOP_LEVEL})

include(cmake/amdaie_python.cmake)
include(cmake/amdaie_bytecode_module.cmake)
include(cmake/amdaie_tests.cmake)

include(CheckLanguage)
check_language(C)
if(CMAKE_C_COMPILER)
  enable_language(C)
  add_subdirectory(plugin)
else()
  message(WARNING "There is no C compiler, so the plugin for IREE's tools is left out.")
endif()
