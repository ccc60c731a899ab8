find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp standalone/*.cpp)
add_executable(tightlane ${sources})
target_link_libraries(tightlane PRIVATE tightlane_fuzz tightlane_recipe tightlane_reports CLI11::CLI11)
set_source_files_properties(options.cpp PROPERTIES
  COMPILE_DEFINITIONS TIGHTLANE_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O0)  # It runs once, and optimising CLI11 is the slowest step of the build.
# Templates arrive through #embed, which clang offers to C++ as an extension.
set_source_files_properties(new.cpp standalone/helpers.cpp PROPERTIES
  COMPILE_OPTIONS -Wno-c23-extensions)
set_target_properties(tightlane PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

file(GLOB_RECURSE golden_cases CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/golden/*.safetensors)
add_custom_command(OUTPUT golden.stamp DEPENDS ${golden_cases}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${TIGHTLANE_HOME}/golden
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/golden ${TIGHTLANE_HOME}/golden
  COMMAND ${CMAKE_COMMAND} -E touch golden.stamp)
add_custom_target(tightlane_golden ALL DEPENDS golden.stamp)
