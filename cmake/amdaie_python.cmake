# Sets AMDAIE_PYTHON to a Python that has the amdaie-flow package.

# A validator for find_program: sets `result` to false unless `python` can import the package.
function(_amdaie_has_package result python)
  # -P keeps the current folder off the path, where a checkout would pass for the package.
  execute_process(
    COMMAND "${python}" -P -c "import amdaie_flow"
    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET
  )
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(_amdaie_find_python)
  if(NOT AMDAIE_PYTHON)
    set(found TRUE)
    _amdaie_has_package(found "${Python3_EXECUTABLE}")
    if(found)
      set(AMDAIE_PYTHON "${Python3_EXECUTABLE}" CACHE FILEPATH "" FORCE)
    endif()
  endif()
  find_program(AMDAIE_PYTHON
    NAMES python3 python NAMES_PER_DIR
    PATHS "${PROJECT_SOURCE_DIR}/.venv/bin"
    VALIDATOR _amdaie_has_package
    NO_CMAKE_FIND_ROOT_PATH
    DOC "A Python that has the amdaie-flow package"
  )

  set(found TRUE)
  _amdaie_has_package(found "${AMDAIE_PYTHON}")
  if(found)
    message(STATUS "amdaie-flow uses ${AMDAIE_PYTHON}")
    return()
  elseif(AMDAIE_PYTHON)
    set(problem "${AMDAIE_PYTHON} is not a Python with the amdaie-flow package.")
  else()
    set(problem "No Python on the PATH has the amdaie-flow package.")
  endif()
  message(FATAL_ERROR
    "${problem} Install it into Python 3.11 or later:\n"
    "  python3 -m pip install '${PROJECT_SOURCE_DIR}'\n"
    "or name a Python that has it with -DAMDAIE_PYTHON=FILE."
  )
endfunction()

_amdaie_find_python()
