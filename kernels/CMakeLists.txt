cmake_minimum_required(VERSION 3.25)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
  project(TightlaneKernels VERSION 0.2.0 LANGUAGES CXX)
endif()

# Outside the harness the library is built for one GPU.
if(NOT DEFINED TIGHTLANE_DEVICES)
  set(standalone ON)
  set(TIGHTLANE_KERNELS_DEVICE cuda CACHE STRING "cuda or hip")
  set(TIGHTLANE_DEVICES ${TIGHTLANE_KERNELS_DEVICE})
  if(TIGHTLANE_KERNELS_DEVICE STREQUAL "cuda")
    include(../cmake/Cuda.cmake)
  elseif(TIGHTLANE_KERNELS_DEVICE STREQUAL "hip")
    include(../cmake/Hip.cmake)
  else()
    message(FATAL_ERROR "TIGHTLANE_KERNELS_DEVICE is ${TIGHTLANE_KERNELS_DEVICE}; "
                        "expected cuda or hip.")
  endif()
endif()

include(../cmake/ModuleDevice.cmake)
set(TIGHTLANE_KERNELS_DIR ${CMAKE_CURRENT_SOURCE_DIR} CACHE INTERNAL "")

foreach(device IN LISTS TIGHTLANE_DEVICES)
  add_subdirectory(device ${device})
endforeach()

foreach(device cuda hip cpu)
  if(device IN_LIST TIGHTLANE_DEVICES AND NOT TARGET Tightlane::kernels)
    add_library(Tightlane::kernels ALIAS tightlane_kernels_${device})
  endif()
endforeach()

include(../cmake/Package.cmake)
if(standalone)
  install(DIRECTORY include/ DESTINATION include)
elseif(TIGHTLANE_TESTS AND "cuda" IN_LIST TIGHTLANE_DEVICES)
  add_subdirectory(tests)
endif()
