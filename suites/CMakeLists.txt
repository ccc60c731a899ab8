file(GLOB check_sources CONFIGURE_DEPENDS checks/*.cpp)
tightlane_folder(suites
  SOURCES bench.cpp check.cpp comparer.cpp compose.cpp describe.cpp examiner.cpp execute.cpp frequencies.cpp
          generator.cpp
          heat_map.cpp image.cpp judge.cpp kernel.cpp manual.cpp
          program.cpp sameness.cpp wording.cpp worker.cpp
          ${check_sources}
  USES tightlane_core tightlane_reference)
