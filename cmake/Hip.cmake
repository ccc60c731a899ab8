# Enables HIP, and defines tightlane_hip_runtime for host code that calls the runtime.
include_guard(GLOBAL)

set(hip_roots ENV ROCM_PATH /opt/rocm)
find_program(TIGHTLANE_HIP_CLANG NAMES clang++-19 amdclang++ PATHS ${hip_roots} PATH_SUFFIXES bin)
find_path(TIGHTLANE_HIP_INCLUDE hip/hip_runtime_api.h PATHS ${hip_roots} PATH_SUFFIXES include)
find_library(TIGHTLANE_HIP_LIBRARY amdhip64 PATHS ${hip_roots} PATH_SUFFIXES lib)
find_path(TIGHTLANE_HIP_BITCODE ockl.bc PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} ${hip_roots}
          PATH_SUFFIXES amdgcn/bitcode)
if(NOT (TIGHTLANE_HIP_CLANG AND TIGHTLANE_HIP_INCLUDE AND TIGHTLANE_HIP_LIBRARY
        AND TIGHTLANE_HIP_BITCODE))
  message(FATAL_ERROR "The hip device needs clang, the HIP runtime and the ROCm device libraries. "
                      "On Debian 12: apt-get install clang-19 clang-tools-19 lld-19 llvm-19 "
                      "libamdhip64-dev rocm-device-libs")
endif()

set(hip_scratch ${CMAKE_BINARY_DIR}/hip-toolchain)

# Debian 12's device libraries predate gfx942. That file only states the version of the ISA.
set(hip_bitcode ${TIGHTLANE_HIP_BITCODE})
if(NOT EXISTS ${hip_bitcode}/oclc_isa_version_942.bc)
  file(COPY ${hip_bitcode} DESTINATION ${hip_scratch})
  set(hip_bitcode ${hip_scratch}/bitcode)
  file(COPY_FILE ${hip_bitcode}/oclc_isa_version_940.bc ${hip_bitcode}/oclc_isa_version_942.bc
       ONLY_IF_DIFFERENT)
endif()

# CMake insists on a hip-lang package under the ROCm root, and Debian's does not load.
file(CONFIGURE OUTPUT ${hip_scratch}/lib/cmake/hip-lang/hip-lang-config.cmake @ONLY CONTENT [[
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED)
  target_link_libraries(hip-lang::device INTERFACE "@TIGHTLANE_HIP_LIBRARY@")
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
]])

cmake_path(SET hip_root NORMALIZE ${TIGHTLANE_HIP_INCLUDE}/..)
# For users' sources, which are built for the card at hand and must not depend on this folder.
set(TIGHTLANE_ROCM_FLAGS "--rocm-path=${hip_root} --rocm-device-lib-path=${TIGHTLANE_HIP_BITCODE}")
if(NOT CMAKE_HIP_COMPILER)
  set(CMAKE_HIP_COMPILER ${TIGHTLANE_HIP_CLANG})
endif()
set(CMAKE_HIP_COMPILER_ROCM_ROOT ${hip_scratch})
set(CMAKE_HIP_FLAGS "--rocm-path=${hip_root} --rocm-device-lib-path=${hip_bitcode}"
    CACHE STRING "Flags of the HIP compiler")
set(CMAKE_HIP_ARCHITECTURES gfx942 CACHE STRING "HIP architectures; all must have 64-lane waves")
set(CMAKE_HIP_STANDARD 20)
enable_language(HIP)

add_library(tightlane_hip_runtime INTERFACE)
target_include_directories(tightlane_hip_runtime SYSTEM INTERFACE ${TIGHTLANE_HIP_INCLUDE})
target_compile_definitions(tightlane_hip_runtime INTERFACE __HIP_PLATFORM_AMD__)
target_link_libraries(tightlane_hip_runtime INTERFACE ${TIGHTLANE_HIP_LIBRARY})
