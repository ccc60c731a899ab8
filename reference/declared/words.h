// The words of one line of an op's declaration. Everything here throws a message for the user.
#pragma once

#include <deque>
#include <string>
#include <vector>

namespace tightlane {

// At each `separator` outside brackets, without the spaces around each piece.
std::vector<std::string> split(std::string_view text, char separator);

bool is_name(std::string_view word);
std::int64_t whole_number(std::string_view word);
double real_number(std::string_view word);

// The position of `word` among `valid`. `what` is as in "`x` is not an option here".
std::size_t position_among(const std::vector<std::string>& valid, const std::string& word,
                           std::string_view what);

class Words {
 public:
  explicit Words(std::string_view line);

  bool empty() const { return words_.empty(); }
  const std::string& peek() const { return words_.front(); }
  std::string take(std::string_view what_is_due);
  std::string take_rest(std::string_view what_is_due);
  bool take_if(std::string_view word);

 private:
  std::deque<std::string> words_;
};

}  // namespace tightlane
