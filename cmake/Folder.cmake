find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(tightlane_options INTERFACE)
target_include_directories(tightlane_options INTERFACE ${PROJECT_SOURCE_DIR})
# No contraction: references round each operation where the contract says so.
target_compile_options(tightlane_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
  -fno-semantic-interposition)

# tightlane_folder(NAME SOURCES ... USES ...): the library of one folder.
function(tightlane_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES")
  add_library(tightlane_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(tightlane_${name} PUBLIC tightlane_options ${ARG_USES})
endfunction()
