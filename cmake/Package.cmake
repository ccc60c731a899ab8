# Installs what find_package(Tightlane) loads, for the harness or for the kernel library alone.
include(CMakePackageConfigHelpers)

set(package ${PROJECT_BINARY_DIR}/package)
configure_file(${CMAKE_CURRENT_LIST_DIR}/package/TightlaneConfig.cmake.in
               ${package}/TightlaneConfig.cmake @ONLY)
write_basic_package_version_file(${package}/TightlaneConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${package}/ ${CMAKE_CURRENT_LIST_DIR}/package/ DESTINATION lib/cmake/Tightlane
        FILES_MATCHING PATTERN *.cmake)
