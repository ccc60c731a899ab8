// An op with a reference in C++, and a kernel that builds for CUDA, HIP and the CPU executor.
#include <tightlane/gpu/launch.h>
#include <tightlane/gpu/math.h>
#include <tightlane/op.h>

namespace gpu = tightlane::gpu;
using tightlane::Real;

static void reference(const tightlane::Request& request) {
  std::vector<Real> x = request["x"].reals(), squares;
  const Real centre = mean(x);
  for (Real& each : x) squares.push_back(square(each -= centre));
  const Real deviation = sqrt(mean(squares) + request["eps"].real());
  for (Real& each : x) each /= deviation;
  request["y"].write(x);
}

static const char* const kDeclaration = R"(
    axis D 1..4096
    axis T requests 1..64
    in   x float32[T, D]
    in   eps real 1e-6..1e-3
    out  y float32[T, D])";

const bool kOp = tightlane::declare_op("layer_norm", kDeclaration, reference);

struct Params {
  tightlane::View<float> x, y;
  float eps;
};

// Split: a block of one thread a row.
__global__ void normalize(const Params params) {
  const auto& [x, y, eps] = params;
  const int64_t row = gpu::block_in_grid(), width = x.shape[1];
  float sum = 0, squares = 0;
  for (int64_t c = 0; c < width; ++c) sum += x(row, c);
  const float centre = sum / width;
  for (int64_t c = 0; c < width; ++c) squares += (x(row, c) - centre) * (x(row, c) - centre);
  const float scale = gpu::fast_rsqrt(squares / width + eps);
  for (int64_t c = 0; c < width; ++c) y(row, c) = (x(row, c) - centre) * scale;
}

static void run(const tightlane::Call& call) {
  const Params params{call.tensor<float>("x"), call.tensor<float>("y"), float(call.real("eps"))};
  tightlane::require(gpu::launch(normalize, {params.x.shape[0], 1}, call.stream(), params));
}

const bool kKernel = tightlane::declare(
    {.name = "my_layer_norm", .op = "layer_norm", .arguments = {"x", "eps", "y"}, .run = run});
