find_package(rapidcheck REQUIRED)
find_package(Threads REQUIRED)

tightlane_folder(fuzz
  SOURCES campaign.cpp driver.cpp fuzz_driver.cpp ledger.cpp shrink/search.cpp
          shrink/shrinker.cpp shrink/simpler.cpp shrink/simpler_values.cpp shrink/smaller.cpp
  USES tightlane_suites rapidcheck Threads::Threads)

execute_process(
  COMMAND ${CMAKE_CXX_COMPILER}
          -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS ${libfuzzer})
  message(FATAL_ERROR "libFuzzer is missing. On Debian it is in libclang-rt-19-dev.")
endif()

add_executable(tightlane_mutator mutator.cpp)
target_link_libraries(tightlane_mutator PRIVATE tightlane_core ${libfuzzer} Threads::Threads)
set_target_properties(tightlane_mutator PROPERTIES
  OUTPUT_NAME mutator RUNTIME_OUTPUT_DIRECTORY ${TIGHTLANE_HOME})
