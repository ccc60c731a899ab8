#include "cli/standalone/helpers.h"

#include <algorithm>
#include <cctype>

namespace tightlane::standalone {
namespace {

constexpr unsigned char kTorch[] = {
#embed "python/with_torch.py" suffix(, )
#embed "python/with_either.py" suffix(, 0)
};

constexpr unsigned char kNumPy[] = {
#embed "python/with_numpy.py" suffix(, )
#embed "python/with_either.py" suffix(, 0)
};

// The next place where `word` stands alone, and is no attribute.
std::size_t find_word(const std::string& text, const std::string& word, std::size_t from) {
  const auto joins = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  for (std::size_t at = text.find(word, from); at != std::string::npos;
       at = text.find(word, at + 1)) {
    const bool starts = at == 0 || !(joins(text[at - 1]) || text[at - 1] == '.');
    if (starts && !joins(text[at + word.size()])) return at;
  }
  return std::string::npos;
}

// Where a definition that starts at `begin` ends: at the next line that is not indented.
std::size_t end_of_definition(std::string_view text, std::size_t begin) {
  std::size_t end = begin;
  while ((end = text.find('\n', end) + 1) < text.size() &&
         (text[end] == ' ' || text[end] == '\n')) {
  }
  return text.find_last_not_of('\n', end - 1) + 2;
}

}  // namespace

bool has_word(const std::string& text, const std::string& word) {
  return find_word(text, word, 0) != std::string::npos;
}

Helpers::Helpers(bool is_torch, std::vector<std::string> taken)
    : is_torch_(is_torch), taken_(std::move(taken)) {
  constexpr std::string_view kStart = "\ndef ";
  const std::string_view text = reinterpret_cast<const char*>(is_torch ? kTorch : kNumPy);
  for (std::size_t at = text.find(kStart); at != std::string::npos;
       at = text.find(kStart, at + 1)) {
    const std::size_t name = at + kStart.size();
    all_.push_back({std::string(text.substr(name, text.find('(', name) - name)),
                    std::string(text.substr(at + 1, end_of_definition(text, name) - at - 1))});
  }
}

std::string Helpers::use(const std::string& name) {
  if (used_.insert(name).second) {
    const std::string& text =
        all_.at(std::ranges::find(all_, name, &Definition::name) - all_.begin()).text;
    for (const Definition& other : all_) {
      if (text.find(other.name + "(") != std::string::npos && has_word(text, other.name))
        use(other.name);
    }
  }
  return free_name(name);
}

std::string Helpers::free_name(std::string name) const {
  while (std::ranges::count(taken_, name) > 0) name += '_';
  return name;
}

std::string Helpers::definitions() const {
  std::string text;
  for (const Definition& definition : all_) {
    if (used_.contains(definition.name)) text += definition.text + "\n\n";
  }
  for (const std::string& name : used_) {
    for (std::size_t at = find_word(text, name, 0); at != std::string::npos;
         at = find_word(text, name, at + 1)) {
      text.replace(at, name.size(), free_name(name));
    }
  }
  return text;
}

}  // namespace tightlane::standalone
