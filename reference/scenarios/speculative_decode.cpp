// One linear-attention layer as an engine serves it: pad, convolve, verify, commit, free, reuse,
// load and decode. The model has no pool, no padding and no ring.
#include "reference/draw.h"
#include "reference/request.h"
#include "reference/scenarios/engines/linear_attention_layer.h"

namespace tightlane {
namespace {

Schema schema() {
  return {.name = "speculative_decode",
          .summary = "Serves one linear-attention layer over rounds in which requests come and go.",
          .definition =
              "A request runs in the rounds where `accepted` is above 0. It starts from its "
              "checkpoint, in a slot that an "
              "earlier request may have left. Its `x` passes a causal convolution, whose channels "
              "are q, k and v of one "
              "gated delta head with `qk_l2norm`. A `speculative` round gives `out` for every "
              "draft, and keeps the state after "
              "the accepted ones. Any other round decodes draft 0 through a ring. The rest of "
              "`out` is 0. The convolution "
              "is on small integers, and so exact.",
          .axes = {{"B", "request", AxisRole::kRequest},
                   {"R", "round"},
                   {"T", "draft"},
                   {"K", "key channel"},
                   {"V", "value channel"},
                   {"W", "past token"}},
          .parameters = {in("x", kAct, {"B", "R", "T", "K+K+V"}), in("g", kF32, {"B", "R", "T"}),
                         in("beta", kF32, {"B", "R", "T"}), in("accepted", kI32, {"B", "R"}),
                         in("speculative", kBoolean, {"R"}), in("weight", kAct, {"K+K+V", "W+1"}),
                         in("first_window", kAct, {"B", "K+K+V", "W"}),
                         in("first_state", kF32, {"B", "V", "K"}),
                         out("out", kAct, {"B", "R", "T", "V"})}};
}

std::string precondition(const BoundCall& call) {
  const auto within = [&](const char* name, double least, double most, bool whole) {
    const Row values = reals_of(call->tensor(name));
    return (values >= least && values <= most).all() &&
           (!whole || (values == values.floor()).all());
  };
  const bool holds = call.size("W") <= 3 && within("x", -4, 4, true) &&
                     within("weight", -4, 4, true) && within("first_window", -4, 4, true) &&
                     within("first_state", -64, 64, false) && within("g", -8, 0, false) &&
                     within("beta", 0, 1, false) &&
                     within("accepted", 0, static_cast<double>(call.size("T")), true);
  return holds ? "" : "an input is outside the range of the model";
}

struct Memory {
  Table window;  // [channel, past token]
  Table state;
  Column error;  // The length of each state row's error. No step enlarges what is there.
};

void take_token(Request& request, Memory& memory, std::int64_t round, std::int64_t draft) {
  const std::int64_t keys = request.size("K");
  Table taps(memory.window.rows(), memory.window.cols() + 1);
  taps << memory.window, request["x"][round][draft].row().transpose();
  memory.window = taps.rightCols(memory.window.cols());
  const Eigen::VectorXd mixed = (taps * request["weight"].table()).rowwise().sum();
  const auto unit = [](const Eigen::VectorXd& z) -> Eigen::VectorXd {
    return z / std::sqrt(z.squaredNorm() + 1e-6);
  };
  const Eigen::VectorXd q = unit(mixed.head(keys));
  const Eigen::VectorXd k = unit(mixed.segment(keys, keys));
  const Eigen::VectorXd v = mixed.tail(request.size("V"));

  const Column terms = memory.state.matrix().rowwise().norm().array() + v.array().abs();
  memory.state *= std::exp(request["g"][round][draft].real());
  memory.state.matrix() +=
      request["beta"][round][draft].real() * (v - memory.state.matrix() * k) * k.transpose();
  const double relative = request.intermediate().after(16) +
                          request.accumulator().after(4 * static_cast<double>(keys) + 64);
  memory.error += relative * terms + request.intermediate().underflow;
  request["out"][round][draft].expect(Row((memory.state.matrix() * q).transpose()),
                                      Row((memory.error + relative * terms).transpose()));
}

void reference(Request& request) {
  Memory kept{request["first_window"].table(), request["first_state"].table(),
              Column::Zero(request.size("V"))};
  for (std::int64_t round = 0; round < request.size("R"); ++round) {
    const std::int64_t accepted = request["accepted"][round].integer();
    const std::int64_t drafts = accepted == 0                                  ? 0
                                : request["speculative"][round].integer() != 0 ? request.size("T")
                                                                               : 1;
    Memory memory = kept;
    for (std::int64_t draft = 0; draft < drafts; ++draft) {
      take_token(request, memory, round, draft);
      if (draft < accepted) kept = memory;
    }
    request["out"][round].slice(drafts, request.size("T") - drafts).expect_zero();
  }
}

void draw(Draw& draw) {
  Random& random = draw.random();
  draw.size("K", 1, 8);
  draw.size("V", 1, 8);
  const std::int64_t drafts = draw.size("T", 1, 4);
  const std::int64_t requests = random.between(1, 4);
  const std::int64_t rounds = random.between(2, 6);
  draw.set_size("B", requests);
  draw.set_size("R", rounds);
  draw.set_size("W", random.between(1, 3));
  for (const char* name : {"x", "weight", "first_window"})
    draw.values(name, [&] { return random.between(-3, 3); });
  draw.data("first_state", 1, kModerateFills);
  draw.values("g", [&] { return -random.uniform(); });
  draw.values("beta", [&] { return random.uniform(); });
  Tensor& accepted = *draw.tensor("accepted");
  for (std::int64_t request = 0; request < requests; ++request) {
    const std::int64_t first = random.below(rounds);
    const std::int64_t last = random.between(first, rounds - 1);
    for (std::int64_t round = first; round <= last; ++round) {
      accepted.set_code(request * rounds + round, random.one_in(6) ? 0 : random.between(1, drafts));
    }
  }
}

}  // namespace

std::vector<Scenario> speculative_decode_scenarios() {
  return {{.op = {.schema = schema(),
                  .precondition = precondition,
                  .reference = reference,
                  .draw = draw},
           .check = "sequence",
           .members = {"pad_batch", "slot_load", "causal_conv1d_update", "gated_delta_verify",
                       "state_commit", "gated_delta_decode"},
           .perform = serve_linear_attention_layer,
           .needs = {{"slot_load", {"conv_state", "write_pos"}},
                     {"causal_conv1d_update", {"windows"}},
                     {"gated_delta_verify", {"snapshots"}},
                     {"gated_delta_decode", {"ring_d", "force_flush"}}}}};
}

}  // namespace tightlane
