find_package(pugixml REQUIRED)

tightlane_folder(reports
  SOURCES files.cpp html.cpp json.cpp junit.cpp outcomes.cpp
          terminal_finding.cpp terminal_summary.cpp text.cpp
  USES tightlane_core nlohmann_json::nlohmann_json pugixml::pugixml)

# The page's sources arrive through #embed, which clang offers to C++ as an extension.
set_source_files_properties(html.cpp PROPERTIES COMPILE_OPTIONS -Wno-c23-extensions)
