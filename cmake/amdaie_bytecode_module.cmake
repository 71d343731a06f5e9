# amdaie_bytecode_module(NAME model SRC model.mlir TARGET npu1 [FLAGS ...] [DEPENDS ...])
#
# Adds the target NAME, which makes NAME.vmfb in the current binary folder.
#   SRC      The model. A relative path starts at the current source folder.
#   TARGET   npu1 or npu2.
#   FLAGS    More flags for amdaie-compile, which runs in the current binary folder.
#   DEPENDS  More files or targets whose change remakes the module, such as weight archives.
function(amdaie_bytecode_module)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;SRC;TARGET" "FLAGS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    list(JOIN arg_UNPARSED_ARGUMENTS " " unknown)
    message(FATAL_ERROR "amdaie_bytecode_module does not take: ${unknown}")
  endif()
  foreach(keyword IN ITEMS NAME SRC TARGET)
    if("${arg_${keyword}}" STREQUAL "")
      message(FATAL_ERROR "amdaie_bytecode_module needs ${keyword}")
    endif()
  endforeach()

  cmake_path(ABSOLUTE_PATH arg_SRC NORMALIZE OUTPUT_VARIABLE source)
  set(module "${CMAKE_CURRENT_BINARY_DIR}/${arg_NAME}.vmfb")
  add_custom_command(
    OUTPUT "${module}"
    COMMAND "${AMDAIE_PYTHON}" -P -m amdaie_flow.cli.compile
            "${source}" "--target=${arg_TARGET}" -o "${module}" ${arg_FLAGS}
    DEPENDS "${source}" ${arg_DEPENDS}
    COMMENT "Compiling ${arg_NAME}.vmfb for ${arg_TARGET}"
    VERBATIM
  )
  add_custom_target("${arg_NAME}" ALL DEPENDS "${module}")
endfunction()
