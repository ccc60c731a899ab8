find_package(Eigen3 3.4 REQUIRED NO_MODULE)

# An op is ops/NAME.cpp, which defines `Op NAME_op()`.
file(GLOB op_sources CONFIGURE_DEPENDS ops/*.cpp)
file(GLOB math_sources CONFIGURE_DEPENDS math/*.cpp)
file(GLOB declared_sources CONFIGURE_DEPENDS declared/*.cpp)
foreach(source ${op_sources})
  cmake_path(GET source STEM op)
  string(APPEND OP_DECLARATIONS "\nOp ${op}_op();")
  string(APPEND OP_CALLS "${op}_op(), ")
endforeach()
# Scenarios are scenarios/NAME.cpp, which defines `std::vector<Scenario> NAME_scenarios()`.
file(GLOB scenario_sources CONFIGURE_DEPENDS scenarios/*.cpp)
file(GLOB engine_sources CONFIGURE_DEPENDS scenarios/engines/*.cpp)
foreach(source ${scenario_sources})
  cmake_path(GET source STEM name)
  string(APPEND OP_DECLARATIONS "\nstd::vector<Scenario> ${name}_scenarios();")
  string(APPEND SCENARIO_CALLS "${name}_scenarios(), ")
endforeach()
file(GLOB live_sources CONFIGURE_DEPENDS live/*.cpp)
configure_file(catalogue.cpp.in catalogue.cpp @ONLY)

set(sources_without_eigen batch.cpp bound_call.cpp draw.cpp edits.cpp fills.cpp model.cpp op.cpp steering.cpp
    scenario.cpp ${engine_sources} ${live_sources}
    ${CMAKE_CURRENT_BINARY_DIR}/catalogue.cpp)
tightlane_folder(reference
  SOURCES ${sources_without_eigen} fates.cpp request.cpp ${math_sources} ${op_sources}
          ${scenario_sources} ${declared_sources}
  USES tightlane_core)
target_link_libraries(tightlane_reference PRIVATE Eigen3::Eigen)
target_compile_definitions(tightlane_reference PRIVATE EIGEN_NO_DEBUG)
target_precompile_headers(tightlane_reference PRIVATE <Eigen/Core> <fmt/format.h> <map>)
set_source_files_properties(${sources_without_eigen} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
