find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# In the build tree the package is made of links, and laid out as it is in a wheel.
set(package ${TIGHTLANE_HOME}/python/tightlane)
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tightlane tightlane/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tightlane/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)
file(CREATE_LINK ${Python_SITEARCH} ${TIGHTLANE_HOME}/site-packages SYMBOLIC)
configure_file(worker.py ${TIGHTLANE_HOME}/worker.py COPYONLY)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tightlane_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(tightlane_python PRIVATE tightlane_reference Python::NumPy ${CMAKE_DL_LIBS})
target_link_options(tightlane_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tightlane_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
foreach(device ${TIGHTLANE_DEVICES})
  add_dependencies(tightlane_python tightlane_worker_library_${device})
endforeach()
