#include "reference/declared/words.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

#include "core/error.h"
#include "core/nearest.h"

namespace tightlane {
namespace {

constexpr std::size_t kLongestName = 63;

std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r";
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(kSpaces) - first + 1));
}

template <typename Number>
Number number(std::string_view word, std::string_view what) {
  Number value{};
  const char* end = std::to_address(word.end());
  const auto [reached, error] = std::from_chars(std::to_address(word.begin()), end, value);
  if (error != std::errc() || reached != end || !std::isfinite(value))
    throw Error("`{}` is not {}", word, what);
  return value;
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size() && depth >= 0; ++at) {
    if (text[at] == '[' || text[at] == '(') ++depth;
    if (text[at] == ']' || text[at] == ')') --depth;
    if (depth > 0 || (text[at] == '\t' ? ' ' : text[at]) != separator) continue;
    pieces.push_back(trimmed(text.substr(start, at - start)));
    start = at + 1;
  }
  if (depth != 0) throw Error("its brackets do not match");
  pieces.push_back(trimmed(text.substr(start)));
  return pieces;
}

bool is_name(std::string_view word) {
  const auto is_letter = [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; };
  return !word.empty() && word.size() <= kLongestName && std::ranges::all_of(word, is_letter) &&
         std::isdigit(word[0]) == 0;
}

std::int64_t whole_number(std::string_view word) {
  return number<std::int32_t>(word, "a whole number of 32 bits");
}

double real_number(std::string_view word) { return number<double>(word, "a finite number"); }

std::size_t position_among(const std::vector<std::string>& valid, const std::string& word,
                           std::string_view what) {
  const auto found = std::ranges::find(valid, word);
  if (found == valid.end()) throw Error("`{}` is not {}{}", word, what, suggestion(word, valid));
  return found - valid.begin();
}

Words::Words(std::string_view line) {
  for (std::string& word : split(line, ' ')) {
    if (!word.empty()) words_.push_back(std::move(word));
  }
}

std::string Words::take(std::string_view what_is_due) {
  if (empty()) throw Error("it ends where {} is due", what_is_due);
  std::string word = std::move(words_.front());
  words_.pop_front();
  return word;
}

std::string Words::take_rest(std::string_view what_is_due) {
  std::string rest = take(what_is_due);
  while (!empty()) rest += " " + take(what_is_due);
  return rest;
}

bool Words::take_if(std::string_view word) {
  if (empty() || peek() != word) return false;
  words_.pop_front();
  return true;
}

}  // namespace tightlane
