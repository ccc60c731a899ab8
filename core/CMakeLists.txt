find_path(XXHASH_INCLUDE xxhash.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tightlane_folder(core
  SOURCES ${sources}
  USES tightlane_abi fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(tightlane_core SYSTEM PRIVATE ${XXHASH_INCLUDE})

if(TIGHTLANE_AVX2)
  add_library(tightlane_require_avx2 OBJECT require_avx2.cc)
  target_compile_options(tightlane_require_avx2 PRIVATE -march=x86-64)
  target_link_libraries(tightlane_core INTERFACE $<TARGET_OBJECTS:tightlane_require_avx2>)
  add_dependencies(tightlane_core tightlane_require_avx2)
endif()
