#include "cli/standalone/adapter.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tightlane::standalone {

Adapter::Adapter(std::string_view json) {
  const auto fields = nlohmann::json::parse(json);
  why_not = fields.value("why_not", "");
  if (!why_not.empty()) return;
  const auto function = [&](const char* role) -> std::optional<Function> {
    if (!fields.contains(role)) return std::nullopt;
    return Function{fields[role].at("name"), fields[role].at("takes"),
                    fields[role].at("has_defaults")};
  };
  fields.at("source").get_to(source);
  fields.at("names").get_to(names);
  is_torch = fields.at("arrays") == "torch";
  fields.at("may_allocate").get_to(may_allocate);
  run = function("run").value_or(Function{});
  setup = function("setup");
  plan = function("plan");
  workspace_size = function("workspace_size");
  workspace_bytes = fields.value("workspace_bytes", std::int64_t{0});
  fields.at("returns").get_to(returns);
  fields.at("refuses").get_to(refuses);
}

bool Adapter::takes(std::string_view argument) const {
  return std::ranges::any_of(std::array{std::optional(run), setup, plan, workspace_size},
                             [&](const std::optional<Function>& function) {
                               return function && std::ranges::count(function->takes, argument) > 0;
                             });
}

}  // namespace tightlane::standalone
