find_package(rapidcheck REQUIRED)
find_package(Threads REQUIRED)

tightlane_folder(fuzz
  SOURCES campaign.cpp driver.cpp fuzz_driver.cpp ledger.cpp shrink/search.cpp
          shrink/shrinker.cpp shrink/simpler.cpp shrink/simpler_values.cpp shrink/smaller.cpp
  USES tightlane_suites rapidcheck Threads::Threads)

add_executable(tightlane_mutator mutator.cpp)
target_link_libraries(tightlane_mutator PRIVATE tightlane_core ${TIGHTLANE_LIBFUZZER} Threads::Threads)
set_target_properties(tightlane_mutator PROPERTIES
  OUTPUT_NAME mutator RUNTIME_OUTPUT_DIRECTORY ${TIGHTLANE_HOME})
