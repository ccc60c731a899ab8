# The modules that a worker loads: the kernels of one device, or one defect of them.
include_guard(GLOBAL)

find_program(TIGHTLANE_PATCH patch REQUIRED)

# tightlane_module(TARGET DEVICE FILE OP...): a module that declares the kernels of these ops. The
# linker takes from the device's library only what the target's own sources do not define.
function(tightlane_module target device file)
  list(TRANSFORM ARGN PREPEND tightlane_declare_ OUTPUT_VARIABLE declarations)
  add_library(${target} MODULE)
  target_link_libraries(${target} PRIVATE
    ${declarations} tightlane_binding tightlane_entry_${device} tightlane_kernels_${device})

  set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: tightlane_module; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})

  cmake_path(GET file PARENT_PATH directory)
  cmake_path(GET file STEM name)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${directory} LINKER_LANGUAGE CXX)
endfunction()

# tightlane_defect(TARGET DEVICE PATCH): a module with one op, in which one source is a patched
# copy. The patch holds a summary on its first line, a line "Op: NAME", and a diff of one source
# or declaration, whose path is relative to kernels/.
function(tightlane_defect target device patch)
  cmake_path(GET patch STEM name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patch})
  file(READ ${patch} text)
  if(NOT text MATCHES "^([^\n]+)\n.*Op: ([a-z0-9_]+)\n.*\n\\+\\+\\+ b/([^\n\t]+)")
    message(FATAL_ERROR "${patch} needs a summary, a line `Op: NAME` and a diff, in that order.")
  endif()
  set(summary "${CMAKE_MATCH_1}")
  set(op ${CMAKE_MATCH_2})
  set(source ${TIGHTLANE_KERNELS_DIR}/${CMAKE_MATCH_3})

  cmake_path(GET source FILENAME source_name)
  cmake_path(GET source PARENT_PATH source_directory)
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${device}/${name}/${source_name})
  # The copy appears only once every hunk has applied.
  add_custom_command(OUTPUT ${copy}
    COMMAND ${TIGHTLANE_PATCH} --quiet --force --fuzz=0 --reject-file=- --output=${copy}.partial
            ${source} ${patch}
    COMMAND ${CMAKE_COMMAND} -E rename ${copy}.partial ${copy}
    DEPENDS ${source} ${patch}
    COMMENT "Applying ${name}.patch for ${device}"
    VERBATIM)

  set(stem ${TIGHTLANE_HOME}/${device}/defects/${name})
  file(GENERATE OUTPUT ${stem}.txt CONTENT "${summary}\n")
  if(source_directory MATCHES "/conformance/declarations$")
    # The copy takes the place of the op's own declaration.
    tightlane_module(${target} ${device} ${stem}.so)
    target_link_libraries(${target} PRIVATE tightlane_abi)
    target_include_directories(${target} PRIVATE ${TIGHTLANE_KERNELS_DIR}/conformance)
  else()
    tightlane_module(${target} ${device} ${stem}.so ${op})
  endif()
  tightlane_device_sources(${target} ${device} ${copy})
  target_include_directories(${target} PRIVATE ${source_directory})
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()
