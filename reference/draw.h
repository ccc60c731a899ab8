// Draws a valid call. An op's `draw` settles what the schema cannot say, such as ranges and sizes
// that depend on each other; whatever it leaves is then drawn by role.
#pragma once

#include "reference/choices.h"
#include "reference/fills.h"
#include "reference/model.h"

namespace tightlane {

// What a draw is held to, beyond its choices.
struct Aim {
  const Production* production = nullptr;
  std::int64_t requests = 0;     // With `production`.
  bool is_cut = false;           // For the CPU, in length as well.
  std::optional<double> budget;  // For the product of the sizes.
  int sweep = -1;                // Below kSweepCases: puts one size on one edge.

  bool is_deployed = false;  // Sizes are steered by the kernel's `deploy` as well as its `sizes`.
  bool takes_hints = false;  // Sizes are often those that matter to these formulas.
  const Model* model = nullptr;
  double kept_chances = 0;  // The share of named chances that are as in `model`.
  Model* record = nullptr;  // Gets the named choices.
};

// Thrown where a kernel's formulas have steered the sizes past all reason.
struct Oversized {};

extern const int kSweepCases;

Call draw_call(const Contract& contract, const Declaration& kernel, Choices& choices,
               const Aim& aim = {});

// Those that both the op and the kernel take.
std::vector<DType> types_for(const Parameter& parameter, const Declaration& kernel, DType act);

class Draw {
 public:
  Draw(const Contract& contract, const Declaration& kernel, Choices& choices, const Aim& aim);

  const Op& op() const { return *contract_.op; }
  bool production() const { return aim_.production != nullptr; }
  Random& random() { return random_; }
  std::string_view convention(std::string_view name) const { return contract_.convention(name); }

  // Favours edges, and keeps the product of all sizes small. If `name` is an axis, it is set.
  std::int64_t size(std::string_view name, std::int64_t least, std::int64_t most);
  std::int64_t requests(std::int64_t most);  // Also sets the request axis.
  // A size that a production shape must cut to `on_cpu` there, such as a context length.
  std::int64_t length(std::string_view name, std::int64_t least, std::int64_t most,
                      std::int64_t on_cpu);
  void set_size(std::string_view axis, std::int64_t size);
  // For a constant of a model that the op chose itself: gives `chosen`, unless it must be another.
  std::int64_t constant(std::string_view name, std::int64_t chosen);
  // Entries for a pool that must hold `needed`: often exactly enough.
  std::int64_t pool_size(std::int64_t needed);

  const Pin* pin(std::string_view name) const;  // Null unless a production shape has it.
  // A named choice. A production shape says yes by pinning the name.
  bool chance(std::string_view name, std::int64_t one_in = 2);
  // Decides, once, whether an optional argument is given.
  bool include(std::string_view name, std::int64_t one_in = 2);
  void set_included(std::string_view name, bool included);
  bool takes(std::string_view name) const { return kernel_.takes(name); }

  const std::string& option(std::string_view name);
  DType act() const { return act_; }
  void set_type(std::string_view name, DType dtype);
  void omit_last_axis(std::string_view name);
  void set(std::string_view name, Value value) { call_.set(name, std::move(value)); }

  // These make a tensor at the sizes set so far. They do nothing for one that is not included.
  void data(std::string_view name, double scale = 1, int fills = kAllFills);
  void values(std::string_view name, const std::function<double()>& next);
  void distinct_entries(std::string_view name);  // Of the pool that this index argument aims at.
  // Sets the offsets argument and the token axis, with up to `longest` rows a request.
  void pack(std::int64_t requests, std::int64_t longest);

  Tensor* tensor(std::string_view name);  // Made on first use; null if it is not included.
  Call finish() &&;

 private:
  std::int64_t edge_size(std::string_view name, std::int64_t least, std::int64_t most);
  std::int64_t any_size(std::string_view name, std::int64_t least, std::int64_t most,
                        bool is_constant);
  std::int64_t allowed_size(std::string_view name, std::int64_t size, std::int64_t least,
                            std::int64_t most);
  std::optional<std::int64_t> settled_size(std::string_view name) const;
  DType type_of(const Parameter& parameter);

  const Contract& contract_;
  const Declaration& kernel_;
  Choices& choices_;
  Aim aim_;
  Random random_;
  DType act_;
  double budget_;
  double room_ = 1 << 21;  // For the product of all sizes, where a kernel demands large ones.
  int sizes_drawn_ = 0;
  std::vector<std::optional<std::int64_t>> sizes_;
  struct Decided {
    std::optional<bool> included;
    std::optional<DType> dtype;
    bool lacks_last_axis = false;
  };
  Decided& decided(std::string_view name);
  std::vector<Decided> decided_;  // A parameter each.
  Call call_;
};

}  // namespace tightlane
