find_package(GTest REQUIRED)

foreach(name fp8_conversion matrix)
  add_executable(${name}_test)
  tightlane_device_sources(${name}_test cuda ${name}_test.cu)
  target_link_libraries(${name}_test PRIVATE tightlane_kernels_cuda GTest::gtest_main)

  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
endforeach()
