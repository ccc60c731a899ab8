set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

# Object libraries: only the modules that a worker loads refer to the executor's hooks.
function(tightlane_device name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES")
  add_library(tightlane_device_${name} OBJECT ${ARG_SOURCES})
  target_link_libraries(tightlane_device_${name} PUBLIC tightlane_core ${ARG_USES})
endfunction()

tightlane_device(host SOURCES host_device.cpp)
tightlane_device(cpu SOURCES cpu/bounds.cpp cpu/cpu_device.cpp cpu/fibers.cpp cpu/streams.cpp
  USES Boost::context)
foreach(gpu cuda hip)
  if(gpu IN_LIST TIGHTLANE_DEVICES)
    tightlane_device(${gpu} SOURCES gpu/block_cache.cpp gpu/gpu_device.cpp gpu/sparse_memory.cpp
      USES tightlane_${gpu}_runtime)
  endif()
endforeach()

add_library(tightlane_cpu SHARED cpu/stand_alone.cpp)
target_link_libraries(tightlane_cpu PRIVATE tightlane_device_cpu tightlane_device_host)
set_target_properties(tightlane_cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TIGHTLANE_HOME})
