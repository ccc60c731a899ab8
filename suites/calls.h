// Draws calls that one kernel takes, whatever its declaration rules out.
#pragma once

#include <mutex>

#include "reference/draw.h"
#include "suites/kernel.h"

namespace tightlane {

std::vector<std::uint8_t> fresh_choices(Random& random);

class CallSource {
 public:
  CallSource(const Kernel& kernel, std::uint64_t seed) : kernel_(kernel), seed_(seed) {}

  // Throws if the kernel takes no call at all. One that is compiled as it runs gets a call of this
  // model; with stated deployed sizes, the odd models have them.
  Call draw(std::span<const std::uint8_t> choices, Aim aim, std::uint32_t model) const;

  // So many models give each size that the kernel's formulas list a turn.
  std::uint32_t models_for_listed_sizes() const;

  // Nothing if the kernel does not take the shape.
  std::optional<Call> draw_production(Choices& choices, const Aim& aim) const;

 private:
  // Nothing unless the kernel takes the call, at the sizes aimed for.
  std::optional<Call> attempt(Choices& choices, const Aim& aim, std::string& obstacle) const;
  Call draw_of(const Model& model, Random& random, Aim aim) const;
  const Model& model_numbered(std::uint32_t number) const;
  Model find_model(std::uint32_t number) const;
  bool aims_at_deployment(std::uint32_t model) const;

  const Kernel& kernel_;
  std::uint64_t seed_;
  mutable std::mutex mutex_;
  mutable std::map<std::uint32_t, Model> models_;
};

}  // namespace tightlane
