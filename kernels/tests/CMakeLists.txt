find_package(GTest REQUIRED)

add_executable(fp8_conversion_test)
tightlane_device_sources(fp8_conversion_test cuda fp8_conversion_test.cu)
target_link_libraries(fp8_conversion_test PRIVATE tightlane_kernels_cuda GTest::gtest_main)

add_test(NAME fp8_conversion COMMAND fp8_conversion_test)
set_tests_properties(fp8_conversion PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
