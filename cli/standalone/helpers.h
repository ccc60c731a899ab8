// The Python functions that a script may call. It gets only those that it does.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace tightlane::standalone {

class Helpers {
 public:
  // `taken` are names that the script already has.
  Helpers(bool is_torch, std::vector<std::string> taken);

  bool is_torch() const { return is_torch_; }

  // The name to call a helper by.
  std::string use(const std::string& name);
  // `name`, changed if need be so that it hides nothing.
  std::string free_name(std::string name) const;

  std::string definitions() const;

 private:
  struct Definition {
    std::string name;
    std::string text;
  };

  bool is_torch_;
  std::vector<std::string> taken_;
  std::vector<Definition> all_;
  std::set<std::string> used_;
};

bool has_word(const std::string& text, const std::string& word);

}  // namespace tightlane::standalone
