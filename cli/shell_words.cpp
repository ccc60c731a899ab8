#include "cli/shell_words.h"

#include <algorithm>
#include <cctype>

namespace tightlane {

bool is_plain(char letter, std::string_view punctuation) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         punctuation.find(letter) != std::string_view::npos;
}

std::string shell_word(std::string_view word) {
  if (!word.empty() &&
      std::ranges::all_of(word, [](char letter) { return is_plain(letter, "_-+./:=,"); })) {
    return std::string(word);
  }
  std::string text = "'";
  for (const char letter : word)
    text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return text + "'";
}

std::string shell_path(const std::filesystem::path& path) {
  return shell_word(path.string().starts_with('-') ? "./" + path.string() : path.string());
}

std::string as_glob(std::string_view name) {
  std::string glob;
  for (const char letter : name)
    glob += is_plain(letter, "_-") ? std::string(1, letter) : std::string{'\\', letter};
  return glob;
}

}  // namespace tightlane
