find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_executable(tightlane_tests ${sources})
target_link_libraries(tightlane_tests PRIVATE
  tightlane_fuzz tightlane_recipe tightlane_reports GTest::gmock GTest::gtest_main)
target_compile_options(tightlane_tests PRIVATE -O0)
target_compile_definitions(tightlane_tests PRIVATE TIGHTLANE_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
# Reading GoogleTest's headers is most of what the compiler and clang-tidy do for a file.
set_target_properties(tightlane_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
# Beside the program, so that it finds the same workers.
set_target_properties(tightlane_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
gtest_discover_tests(tightlane_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

foreach(device ${TIGHTLANE_DEVICES})
  add_subdirectory(faulty faulty/${device})
  add_dependencies(tightlane_tests tightlane_faulty_${device})
  if(device MATCHES "^(cpu|cuda)$")
    add_subdirectory(narrow_offsets narrow_offsets/${device})
  endif()
endforeach()
# The one for cuda is slow to build, and only a card runs it; see scripts/test.sh.
add_dependencies(tightlane_tests tightlane_narrow_offsets_cpu)

file(GLOB python_tests CONFIGURE_DEPENDS python/test_*.py)
foreach(file IN LISTS python_tests)
  cmake_path(GET file STEM name)
  string(REGEX REPLACE "^test_(.*)" "python.\\1" name ${name})
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${PROJECT_BINARY_DIR}/venv/bin/python -m pytest -p no:cacheprovider ${file})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    TIGHTLANE=${PROJECT_BINARY_DIR}/bin/tightlane
    TIGHTLANE_PYTHON=${PROJECT_BINARY_DIR}/venv/bin/python
    PYTHONPATH=${PROJECT_SOURCE_DIR}/scripts:${TIGHTLANE_HOME}/python)
endforeach()
