file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(tightlane_worker OBJECT ${sources})
target_link_libraries(tightlane_worker PUBLIC tightlane_core)

# Only what modules and Python call: PyTorch has a CUDA runtime of its own.
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports}
     CONTENT "{ global: tightlane_*; __tsan_*; __sanitizer_cov_*; local: *; };\n")

foreach(device ${TIGHTLANE_DEVICES})
  # The wave's width comes with each launch, so one executor serves both CPU devices.
  string(REPLACE cpu64 cpu implementation ${device})
  add_executable(tightlane_worker_${device} main.cpp)
  add_library(tightlane_worker_library_${device} MODULE)  # For Python.
  foreach(target tightlane_worker_${device} tightlane_worker_library_${device})
    target_link_libraries(${target}
      PRIVATE tightlane_worker tightlane_device_host tightlane_device_${implementation})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME worker PREFIX "" LINKER_LANGUAGE CXX
      RUNTIME_OUTPUT_DIRECTORY ${TIGHTLANE_HOME}/${device}
      LIBRARY_OUTPUT_DIRECTORY ${TIGHTLANE_HOME}/${device})
  endforeach()
  target_link_options(tightlane_worker_library_${device} PRIVATE LINKER:--version-script=${exports})
  if(implementation STREQUAL cpu)
    set_target_properties(tightlane_worker_${device} PROPERTIES ENABLE_EXPORTS ON)
  endif()
endforeach()
