#include "reference/scenarios/engines/linear_attention_layer.h"

#include <algorithm>

#include "reference/edits.h"

namespace tightlane {
namespace {

constexpr std::int64_t kRingLength = 3;
constexpr std::int64_t kNoSlot = -1;

Tensor with_layer(const Tensor& tensor) {
  Shape shape = tensor.shape();
  shape.insert(shape.begin(), 1);
  return reshaped(tensor, shape);
}

// Pools start as an engine finds them: holding anything.
Tensor unused(DType dtype, Shape shape) {
  Tensor tensor = Tensor::zeros(dtype, std::move(shape));
  tensor.fill_code(0, tensor.size(), encode(dtype, kNaN));
  return tensor;
}

class Layer {
 public:
  Layer(const BoundCall& script, Engine& engine)
      : script_(script),
        engine_(engine),
        requests_(script.size("B")),
        batch_(requests_ + 1),
        drafts_(script.size("T")),
        keys_(script.size("K")),
        values_(script.size("V")),
        slot_of_(requests_, kNoSlot) {
    const std::int64_t channels = 2 * keys_ + values_;
    const DType f32 = DType::kFloat32;
    pools_ = {{{"state", unused(f32, {requests_, 1, values_, keys_})},
               {"conv_state", unused(script.act(), {requests_, channels, script.size("W")})},
               {"snapshots", unused(f32, {batch_, drafts_, 1, values_, keys_})},
               {"windows", unused(script.act(), {batch_, drafts_, channels, script.size("W")})},
               {"ring_d", unused(f32, {requests_, 1, kRingLength, values_})},
               {"ring_k", unused(f32, {requests_, 1, kRingLength, keys_})},
               {"ring_g", unused(f32, {requests_, 1, kRingLength})},
               {"write_pos", integers(Selection(requests_, 0))},
               {"query_start_loc", integers(Selection(batch_ + 1, 0))},
               {"slots", integers(Selection(batch_, kNoSlot))}}};
  }

  Call serve() {
    Call result = script_.call();
    result.set("out", Tensor::zeros(script_.act(), script_->tensor("out").shape()));
    for (round_ = 0; round_ < script_.size("R"); ++round_) {
      running_.clear();
      for (std::int64_t request = 0; request < requests_; ++request) {
        if (next_round_of(request, round_) < 0) slot_of_[request] = kNoSlot;
        if (accepted(request, round_) > 0) running_.push_back(request);
      }
      load_arrivals();
      const std::int64_t tokens = is_speculative(round_) ? drafts_ : 1;
      pad(tokens);
      const Tensor out = attend(tokens);
      for (std::int64_t row = 0; row < std::ssize(running_); ++row) {
        const std::int64_t first = (running_[row] * script_.size("R") + round_) * drafts_ * values_;
        for (std::int64_t element = 0; element < tokens * values_; ++element) {
          result.tensor("out").set_code(first + element,
                                        out.code(row * tokens * values_ + element));
        }
      }
    }
    return result;
  }

 private:
  std::int64_t accepted(std::int64_t request, std::int64_t round) const {
    return script_->tensor("accepted").code(request * script_.size("R") + round);
  }
  bool is_speculative(std::int64_t round) const {
    return round >= 0 && script_->tensor("speculative").code(round) != 0;
  }
  std::int64_t next_round_of(std::int64_t request, std::int64_t from) const {
    while (from < script_.size("R") && accepted(request, from) == 0) ++from;
    return from < script_.size("R") ? from : -1;
  }

  // Adds the named pools to the call, and keeps what it leaves in them.
  Call run(std::string_view op, Call call, const std::vector<std::string>& pools) {
    for (const std::string& name : pools) call.set(name, pools_.value(name));
    call = engine_.replay(op, call);
    for (const std::string& name : pools) pools_.set(name, call.value(name));
    return call;
  }

  // A value for each running request, and 0 for padding.
  template <typename Of>
  Tensor by_row(const Of& of) const {
    Selection values(batch_, 0);
    std::ranges::transform(running_, values.begin(), of);
    return integers(values);
  }

  // The running requests' first `tokens` drafts of this round.
  Tensor inputs(const char* name, std::int64_t tokens) const {
    Selection rows = running_;
    rows.resize(batch_, kFresh);
    return select(select(select(script_->tensor(name), 0, rows), 1, {round_}), 2,
                  positions(0, tokens));
  }

  void load_arrivals() {
    Selection rows;
    Selection slots;
    for (const std::int64_t request : running_) {
      if (slot_of_[request] != kNoSlot) continue;
      std::int64_t slot = 0;
      while (std::ranges::count(slot_of_, slot) > 0) ++slot;
      rows.push_back(request);
      slots.push_back(slot_of_[request] = slot);
    }
    if (rows.empty()) return;
    const Call loaded = run("slot_load",
                            {{{"host_state", reshaped(script_->tensor("first_state"),
                                                      {1, requests_, 1, values_, keys_})},
                              {"host_conv_state", with_layer(script_->tensor("first_window"))},
                              {"rows", integers(rows)},
                              {"slots", integers(slots)},
                              {"state", with_layer(pools_.tensor("state"))},
                              {"conv_state", with_layer(pools_.tensor("conv_state"))}}},
                            {"write_pos"});
    for (const char* pool : {"state", "conv_state"}) assign_all(pool, loaded.tensor(pool));
  }

  void assign_all(const char* pool, const Tensor& contents) {
    pools_.set(pool, reshaped(contents, pools_.tensor(pool).shape()));
  }

  // Only the real entries are written; the rest are the last round's.
  void pad(std::int64_t tokens) {
    for (std::int64_t row = 0; row < std::ssize(running_); ++row) {
      pools_.tensor("slots").set_code(row, slot_of_[running_[row]]);
      pools_.tensor("query_start_loc").set_code(row + 1, (row + 1) * tokens);
    }
    run("pad_batch",
        {{{"num_reqs", std::int64_t{std::ssize(running_)}},
          {"num_reqs_padded", batch_},
          {"num_tokens_padded", batch_ * tokens},
          {"query_len", tokens},
          {"num_reqs_out", Tensor::output(DType::kInt32, {1})}}},
        {"query_start_loc", "slots"});
  }

  Tensor attend(std::int64_t tokens) {
    const DType act = script_.act();
    const Shape mixed_shape{batch_, tokens, 2 * keys_ + values_};
    const Tensor mixed = run("causal_conv1d_update",
                             {{{"x", reshaped(inputs("x", tokens), mixed_shape)},
                               {"weight", script_->value("weight")},
                               {"activation", std::string("none")},
                               {"out", Tensor::output(act, mixed_shape)}}},
                             {"slots", "conv_state", "windows"})
                             .tensor("out");
    const std::int64_t rows = batch_ * tokens;
    const auto channels = [&](std::int64_t first, std::int64_t count) {
      return reshaped(select(mixed, 2, positions(first, first + count)), {rows, 1, count});
    };
    Call step{{{"q", channels(0, keys_)},
               {"k", channels(keys_, keys_)},
               {"v", channels(2 * keys_, values_)},
               {"g", reshaped(inputs("g", tokens), {rows, 1})},
               {"beta", reshaped(inputs("beta", tokens), {rows, 1})},
               {"scale", 1.0},
               {"qk_l2norm", true},
               {"out", Tensor::output(act, {rows, 1, values_})}}};
    if (!is_speculative(round_)) {
      // A verify reads the state alone. A request that ends here leaves its ring as it is.
      step.set("force_flush", by_row([&](std::int64_t request) {
                 return is_speculative(next_round_of(request, round_ + 1)) ? 1 : 0;
               }));
      return run("gated_delta_decode", step,
                 {"slots", "state", "ring_d", "ring_k", "ring_g", "write_pos"})
          .tensor("out");
    }
    step = run("gated_delta_verify", step, {"slots", "query_start_loc", "state", "snapshots"});
    for (const auto& [source, pool] :
         {std::pair{"snapshots", "state"}, {"windows", "conv_state"}}) {
      const Call commit{
          {{"src", with_layer(pools_.tensor(source))},
           {"accepted", by_row([&](std::int64_t request) { return accepted(request, round_); })},
           {"dst", with_layer(pools_.tensor(pool))}}};
      assign_all(pool, run("state_commit", commit, {"slots"}).tensor("dst"));
    }
    return step.tensor("out");
  }

  const BoundCall& script_;
  Engine& engine_;
  std::int64_t requests_;
  std::int64_t batch_;  // The captured size, so that there is always padding.
  std::int64_t drafts_;
  std::int64_t keys_;
  std::int64_t values_;
  Call pools_;
  Selection slot_of_;
  Selection running_;
  std::int64_t round_ = 0;
};

}  // namespace

Call serve_linear_attention_layer(const BoundCall& script, Engine& engine) {
  return Layer(script, engine).serve();
}

}  // namespace tightlane
