// The one generator: any choices give a case that the kernel may be given.
#pragma once

#include "suites/calls.h"
#include "suites/check.h"

namespace tightlane {

struct Trial {
  Case drawn;
  CheckSet twists;
  bool is_production = false;
};

class Generator {
 public:
  Generator(const Kernel& kernel, CheckSet wanted, bool on_gpu, std::uint64_t seed = 0);

  // Whether any of the wanted checks applies to the kernel.
  bool has_work() const { return allows_plain_ || !twists_.empty(); }

  // Any number names a model; see `CallSource`.
  Trial draw(std::span<const std::uint8_t> choices, const Aim& aim = {},
             std::uint32_t model = 0) const;
  // How many models the first `cases` cases of a run should use.
  std::uint32_t models_for(std::int64_t cases) const;
  // A stored case, if the kernel may be given it and it serves a wanted check.
  std::optional<Trial> adopt(Case stored) const;

  // The slow ones. Each production shape has two: a full batch as it is, and an odd one with
  // twists. The checks' heavy twists have the rest.
  int heavy_trials() const;
  Trial draw_heavy(int index, std::span<const std::uint8_t> choices) const;

  // The full batch on a GPU, and on the CPU what takes well under a second.
  Aim production_aim(const Production& shape) const;

 private:
  Trial draw_production(int index, std::span<const std::uint8_t> choices) const;
  Trial twisted(Call call, Choices& choices, bool twists, std::uint32_t model) const;
  std::int64_t requests_within(const Production& shape, std::int64_t bytes) const;

  const Kernel& kernel_;
  std::shared_ptr<const CallSource> calls_;
  bool on_gpu_;
  bool allows_plain_ = false;
  std::vector<int> twists_;
  std::vector<int> heavy_twists_;  // A check for each trial.
};

}  // namespace tightlane
