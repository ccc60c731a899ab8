// A SwiGLU that is right only if its state, host tensors and workspace all arrive.
#include <tightlane/gpu/launch.h>
#include <tightlane/gpu/narrow_float.h>
#include <tightlane/kernel.h>

namespace {

namespace gpu = tightlane::gpu;
using tightlane::Call;
using tightlane::View;

struct State {
  int setups = 0;
  int64_t planned_tokens = -1;
  float first_gate = 0;
};

struct Params {
  View<const float> x;
  View<float> out;
  float* staged;
  const float* first_gate;  // Only the CPU executor can read it.
};

// Split: a block of one thread a token.
__global__ void swiglu_through_workspace(const Params params) {
  const auto& [x, out, staged, first_gate] = params;
  const int64_t token = gpu::block_in_grid();
  const int64_t channels = out.shape[1];
  float* gates = staged + token * channels;
  for (int64_t c = 0; c < channels; ++c) gates[c] = gpu::silu(x(token, c));
  if (token == 0 && channels > 0) gates[0] = gpu::silu(*first_gate);
  for (int64_t c = 0; c < channels; ++c) out(token, c) = gates[c] * x(token, channels + c);
}

int64_t workspace_bytes(const Call& call) {
  const View<> out = call.tensor("out");
  return 4 * out.shape[0] * out.shape[1];
}

void setup(const Call& call) { ++call.state<State>().setups; }

void plan(const Call& call) {
  const View<const float> x = call.host<float>("x");
  if (x.data != nullptr) call.state<State>().first_gate = x(0, 0);
  call.state<State>().planned_tokens = x.shape[0];
}

void run(const Call& call) {
  const State& state = call.state<State>();
  if (state.setups != 1) throw std::logic_error("the state outlived its setup");
  const Params params{call.tensor<const float>("x"), call.tensor<float>("out"),
                      static_cast<float*>(call.tensor("workspace").data), &state.first_gate};
  tightlane::require(
      gpu::launch(swiglu_through_workspace, {state.planned_tokens, 1}, call.stream(), params));
}

const bool kDeclared = tightlane::declare({.name = "stepwise",
                                           .op = "silu_and_mul",
                                           .arguments = {"x", "out"},
                                           .declaration = R"({"dtypes": ["float32"]})",
                                           .workspace_bytes = workspace_bytes,
                                           .setup = setup,
                                           .plan = plan,
                                           .run = run});

}  // namespace
