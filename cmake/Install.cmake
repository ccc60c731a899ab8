# An install is laid out as the build tree is, and can be moved. In a wheel, the prefix is also the
# Python package.
set(bundled lib/tightlane/bundled)

# install_in_place(TARGET [FOLDER]): by default where it lies in the build tree.
function(install_in_place target)
  get_target_property(folder ${target} RUNTIME_OUTPUT_DIRECTORY)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "EXECUTABLE")
    get_target_property(folder ${target} LIBRARY_OUTPUT_DIRECTORY)
  endif()
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_BINARY_DIR})
  if(ARGN)
    set(folder ${ARGN})
  endif()
  file(RELATIVE_PATH to_bundled /${folder} /${bundled})
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH $ORIGIN/${to_bundled} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} RUNTIME_DEPENDENCY_SET linked DESTINATION ${folder})
endfunction()

get_directory_property(targets DIRECTORY kernels/conformance BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^tightlane_(module|defect)_")
foreach(device IN LISTS TIGHTLANE_DEVICES)
  list(APPEND targets tightlane_worker_${device} tightlane_worker_library_${device})
  install(DIRECTORY ${TIGHTLANE_HOME}/${device}/defects DESTINATION lib/tightlane/${device}
          FILES_MATCHING PATTERN *.txt)
endforeach()
foreach(target tightlane tightlane_mutator tightlane_cpu ${targets})
  install_in_place(${target})
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ DESTINATION include)
install(DIRECTORY golden DESTINATION lib/tightlane)
install(FILES python/worker.py DESTINATION lib/tightlane)

if(SKBUILD)
  install_in_place(tightlane_python .)
else()
  set(package lib/tightlane/python/tightlane)
  install_in_place(tightlane_python)
  install(DIRECTORY python/tightlane/ DESTINATION ${package} PATTERN __pycache__ EXCLUDE)
  file(CREATE_LINK ../../../../bin ${PROJECT_BINARY_DIR}/python/bin SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/python/bin DESTINATION ${package})
endif()

# Debian has no static fmt, so the shared libraries that a plain system lacks come along.
install(RUNTIME_DEPENDENCY_SET linked DESTINATION ${bundled}
        PRE_INCLUDE_REGEXES "^lib(fmt|pugixml)" PRE_EXCLUDE_REGEXES ".*")

install(FILES LICENSE DESTINATION share/doc/tightlane)
list(FILTER TIGHTLANE_PACKAGES INCLUDE REGEX "-dev$")
foreach(package IN LISTS TIGHTLANE_PACKAGES)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION share/doc/tightlane/third-party RENAME ${package} OPTIONAL)
endforeach()
