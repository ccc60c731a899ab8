add_library(tightlane_worker OBJECT batch_run.cpp bound_arguments.cpp main.cpp modules.cpp)
target_link_libraries(tightlane_worker PUBLIC tightlane_core)

foreach(device ${TIGHTLANE_DEVICES})
  # The wave's width comes with each launch, so one executor serves both CPU devices.
  string(REPLACE cpu64 cpu implementation ${device})
  add_executable(tightlane_worker_${device})
  target_link_libraries(tightlane_worker_${device}
    PRIVATE tightlane_worker tightlane_device_${implementation})
  set_target_properties(tightlane_worker_${device} PROPERTIES
    OUTPUT_NAME worker RUNTIME_OUTPUT_DIRECTORY ${TIGHTLANE_HOME}/${device} LINKER_LANGUAGE CXX)
  if(implementation STREQUAL cpu)
    set_target_properties(tightlane_worker_${device} PROPERTIES ENABLE_EXPORTS ON)
  endif()
endforeach()
