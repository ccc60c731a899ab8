# Added once for each `device`, since a .cu file has one language in a directory.
set(module tightlane_faulty_${device})
tightlane_module(${module} ${device} ${PROJECT_BINARY_DIR}/lib/tests/${device}/faulty.so)
tightlane_device_sources(${module} ${device} faulty_conv.cu faulty_sample.cu
  faulty_scale.cc faulty_staged.cu
  faulty_store.cu)
target_include_directories(${module} PRIVATE ${PROJECT_SOURCE_DIR}/kernels/conformance)
target_link_libraries(${module} PRIVATE tightlane_abi)
