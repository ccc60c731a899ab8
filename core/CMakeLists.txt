find_library(XXHASH_LIBRARY libxxhash.a REQUIRED)

tightlane_folder(core
  SOURCES call.cpp case.cpp case_file.cpp declaration.cpp dtype.cpp files.cpp
          interrupt.cpp process.cpp
          schema.cpp tensor.cpp
  USES tightlane_abi fmt::fmt nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
