tightlane_folder(recipe SOURCES command.cpp recipe.cpp toolchain.cpp USES tightlane_core)

string(REGEX MATCH "^[0-9]+" clang_major ${CMAKE_CXX_COMPILER_VERSION})
target_compile_definitions(tightlane_recipe PRIVATE
  TIGHTLANE_VERSION="${PROJECT_VERSION}"
  TIGHTLANE_CLANG_MAJOR="${clang_major}"
  TIGHTLANE_INSTRUMENTATION="${TIGHTLANE_INSTRUMENTATION}"
  TIGHTLANE_ROCM_FLAGS="${TIGHTLANE_ROCM_FLAGS}"
  TIGHTLANE_HIP_LIBRARY="${TIGHTLANE_HIP_LIBRARY}")

# The published headers, laid out beside the program as they are installed.
find_path(DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
set(folders ${PROJECT_SOURCE_DIR}/core/abi ${TIGHTLANE_KERNELS_DIR}/include)
list(TRANSFORM folders APPEND /*.h OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${patterns})
set(published ${PROJECT_BINARY_DIR}/include)
add_custom_command(OUTPUT headers.stamp DEPENDS ${headers}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${published}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${folders} ${published}
  COMMAND ${CMAKE_COMMAND} -E copy ${DLPACK_INCLUDE}/dlpack/dlpack.h
          ${published}/tightlane/dlpack/dlpack.h
  COMMAND ${CMAKE_COMMAND} -E touch headers.stamp)
add_custom_target(tightlane_headers DEPENDS headers.stamp)
add_dependencies(tightlane_recipe tightlane_headers)
