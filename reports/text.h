// Wording and escaping that the text formats share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tightlane {

// `text` as one line of valid UTF-8, with control characters and stray bytes spelled out ("\x1b").
// Names and messages come from users' kernels, and must not steer a terminal or break an XML file.
std::string printable(std::string_view text);

// "1 case", "2 cases".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace tightlane
