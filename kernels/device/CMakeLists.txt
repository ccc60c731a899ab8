# The library for one `device`. Added once for each, since a file has one language in a directory.
set(library tightlane_kernels_${device})
file(GLOB sources CONFIGURE_DEPENDS
  ${TIGHTLANE_KERNELS_DIR}/src/*.cc ${TIGHTLANE_KERNELS_DIR}/src/*.cu)

add_library(${library} STATIC)
tightlane_device_sources(${library} ${device} ${sources})
target_compile_features(${library} PUBLIC cxx_std_20)
target_include_directories(${library} PUBLIC ${TIGHTLANE_KERNELS_DIR}/include)
set_target_properties(${library} PROPERTIES OUTPUT_NAME tightlane_kernels
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tightlane/${device})
install(TARGETS ${library} DESTINATION lib/tightlane/${device})

if(device STREQUAL "cuda")
  target_link_libraries(${library} PRIVATE CUDA::cudart_static)
elseif(device STREQUAL "hip")
  target_link_libraries(${library} PRIVATE ${TIGHTLANE_HIP_LIBRARY})
endif()
