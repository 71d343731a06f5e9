# The lit and e2e suites, for the check-amdaie target and for ctest.

set(lit
  "${AMDAIE_PYTHON}" -P -c "__import__('lit.main').main.main()" --succinct --verbose mlir_tests
  "--param=BUILD_DIR=${PROJECT_BINARY_DIR}/mlir_tests"
)
set(e2e
  "${AMDAIE_PYTHON}" -P -m pytest --quiet --numprocesses=auto --dist=worksteal e2e
  "--override-ini=cache_dir=${PROJECT_BINARY_DIR}/pytest_cache"
)
set(check_tools "${AMDAIE_PYTHON}" -P "${CMAKE_CURRENT_LIST_DIR}/check_test_tools.py")

add_custom_target(check-amdaie
  COMMAND ${check_tools}
  COMMAND ${lit}
  COMMAND ${e2e}
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM
)

if(AMDAIE_BUILD_TESTS)
  enable_testing()
  add_test(NAME amdaie-test-tools COMMAND ${check_tools})
  set_tests_properties(amdaie-test-tools PROPERTIES FIXTURES_SETUP amdaie-test-tools)
  foreach(suite IN ITEMS lit e2e)
    add_test(NAME amdaie-${suite} COMMAND ${${suite}} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
    set_tests_properties(amdaie-${suite} PROPERTIES FIXTURES_REQUIRED amdaie-test-tools)
  endforeach()
endif()
