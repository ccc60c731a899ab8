find_path(XXHASH_INCLUDE xxhash.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tightlane_folder(core
  SOURCES ${sources}
  USES tightlane_abi fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(tightlane_core SYSTEM PRIVATE ${XXHASH_INCLUDE})
