file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tightlane_folder(suites SOURCES ${sources} USES tightlane_core tightlane_reference)
