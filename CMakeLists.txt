cmake_minimum_required(VERSION 3.25)
project(Tightlane VERSION 0.2.0 LANGUAGES NONE)

include(cmake/Prerequisites.cmake)
enable_language(CXX)

include(cmake/Nvcc.cmake)
set(pip_finds_nvcc OFF)
if(SKBUILD AND TIGHTLANE_NVCC)
  set(pip_finds_nvcc ON)
endif()
option(TIGHTLANE_CUDA "Build the cuda device" ${pip_finds_nvcc})
option(TIGHTLANE_HIP "Build the hip device" OFF)
option(TIGHTLANE_TESTS "Define the tests, which need GoogleTest" ON)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
  message(FATAL_ERROR "Tightlane needs clang 19 or later for libFuzzer and the CPU executor. "
                      "Configure with `cmake --preset cpu`.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # Python loads the worker and the contracts.

# References and the CPU executor are much quicker with AVX2 and FMA.
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v3\"); }" TIGHTLANE_AVX2)
if(TIGHTLANE_AVX2)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-march=x86-64-v3>)
endif()

# The program finds its workers, modules and golden cases here, relative to itself.
set(TIGHTLANE_HOME ${PROJECT_BINARY_DIR}/lib/tightlane)

set(TIGHTLANE_DEVICES cpu cpu64)
if(TIGHTLANE_CUDA)
  include(cmake/Cuda.cmake)
  list(APPEND TIGHTLANE_DEVICES cuda)
endif()
if(TIGHTLANE_HIP)
  include(cmake/Hip.cmake)
  list(APPEND TIGHTLANE_DEVICES hip)
endif()

add_library(tightlane_abi INTERFACE)
target_include_directories(tightlane_abi INTERFACE core/abi)

enable_testing()
include(cmake/Folder.cmake)
foreach(folder core kernels kernels/conformance reference devices worker suites fuzz reports recipe
               cli python)
  add_subdirectory(${folder})
endforeach()
include(cmake/Install.cmake)
if(TIGHTLANE_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
