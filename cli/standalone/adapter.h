// What Python says of a kernel for its scripts: the declaration's `script`, a JSON object.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tightlane::standalone {

struct Function {
  std::string name;
  std::vector<std::string> takes;
  std::vector<std::string> has_defaults;  // These are left out if the case lacks them.
};

struct Adapter {
  explicit Adapter(std::string_view json);

  bool takes(std::string_view argument) const;  // In any of its functions.

  std::string why_not;             // If set, there is no source, and nothing else is known.
  std::string source;              // It defines the functions without Tightlane.
  std::vector<std::string> names;  // All that the source binds.
  bool is_torch = false;
  bool may_allocate = false;  // It may call `empty`, or code that does.
  Function run;
  std::optional<Function> setup;
  std::optional<Function> plan;
  std::optional<Function> workspace_size;
  std::int64_t workspace_bytes = 0;  // Unless a function gives them.
  std::vector<std::string> returns;  // An empty name skips an entry.
  std::vector<std::string> refuses;  // Exception types.
};

}  // namespace tightlane::standalone
