// Users' text, as it goes into a command that they can paste.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tightlane {

// Whether it is a letter, a digit or among `punctuation`.
bool is_plain(char letter, std::string_view punctuation);

// As one word of a POSIX shell.
std::string shell_word(std::string_view word);
// So that it is not taken for an option either.
std::string shell_path(const std::filesystem::path& path);
// A glob that matches this name alone.
std::string as_glob(std::string_view name);

}  // namespace tightlane
