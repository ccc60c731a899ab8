# Enables CUDA, and defines tightlane_cuda_runtime for host code that calls the runtime.
include_guard(GLOBAL)

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  include(${CMAKE_CURRENT_LIST_DIR}/Nvcc.cmake)
  if(NOT TIGHTLANE_NVCC)
    message(FATAL_ERROR "The cuda device needs nvcc 12 or later. Install the CUDA toolkit and put "
                        "nvcc on PATH, or set CMAKE_CUDA_COMPILER.")
  endif()
  set(CMAKE_CUDA_COMPILER ${TIGHTLANE_NVCC})
endif()

# Machine code for Hopper, and PTX that the driver compiles for any other card from Ampere on.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "90a-real;80-virtual" CACHE STRING "CUDA architectures")
endif()

enable_language(CUDA)
# CMake learned nvcc's flag for C++20 only in 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
# Before 3.25.2 CMake also fails without nvToolsExt, which toolkits no longer have.
if(CMAKE_VERSION VERSION_LESS 3.25.2 AND NOT TARGET CUDA::nvToolsExt)
  add_library(CUDA::nvToolsExt INTERFACE IMPORTED)
endif()
find_package(CUDAToolkit 12 REQUIRED)

add_library(tightlane_cuda_runtime INTERFACE)
target_link_libraries(tightlane_cuda_runtime INTERFACE CUDA::cudart_static)
