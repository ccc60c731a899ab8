// A scenario is an op whose kernel is several calls of real kernels. Its reference is a plain model
// of the whole, so its cases are drawn, stored, judged and shrunk like any other.
#pragma once

#include "reference/bound_call.h"

namespace tightlane {

// Makes a scenario's calls. Each is judged too, from the state that the earlier ones left.
class Engine {
 public:
  virtual ~Engine() = default;

  // Returns the call with the contents that its tensors have afterwards.
  virtual Call launch(std::string_view op, const Call& call) = 0;
  // The same, through a graph that was captured for the first such call with these shapes.
  virtual Call replay(std::string_view op, const Call& call) = 0;
};

struct Scenario {
  Op op;
  std::string_view check;            // "split" or "sequence"
  std::vector<std::string> members;  // Ops, whose kernels must have the default conventions.
  // Returns the call with its outputs filled in.
  Call (*perform)(const BoundCall&, Engine&) = nullptr;
  // If it makes one call of its first member in parts: the roundings that each bound then allows.
  double roundings = 0;
  // For each member, the optional arguments that its kernel must take.
  std::map<std::string, std::vector<std::string>> needs;
  std::vector<std::string> without;         // Optional arguments of the op that are never given.
  std::vector<std::string> indifferent_to;  // Conventions that may have any value.
};

std::span<const Scenario> all_scenarios();

// The op itself, under another name and with further integer arguments.
Scenario split_of(std::string_view op, std::string name, std::string summary,
                  const std::vector<std::string>& integers);

// The same elements in the same order.
Tensor reshaped(const Tensor& tensor, Shape shape);
Tensor integers(const std::vector<std::int64_t>& values);

}  // namespace tightlane
