// One token's step of the gated delta rule, on a few rows of one head's state.
#pragma once

#include "tightlane/gpu/math.h"
#include "tightlane/gpu/strided.h"
#include "tightlane/gpu/view.h"
#include "tightlane/gpu/wave.h"

namespace tightlane::kernels::gated_delta {

using namespace gpu;

inline constexpr int kChannels = kVectorSize<float>;
inline constexpr float kNormEpsilon = 1e-6f;

template <class Act>
struct StepInputs {
  Rows<const Act, 2> q;
  Rows<const Act, 2> k;
  Rows<const Act, 2> v;
  FloatRows<2> g;
  FloatRows<2> beta;
  const float* a_log;
  FloatRows<1> dt_bias;
  float lower_bound;  // 0 if there is none.
  float scale;
  bool gate_per_channel;
  bool l2norm;
  bool silu;
};

// What a token applies to kChannels key channels of every state row.
struct alignas(kVectorBytes) Factors {
  Floats<kChannels> q;
  Floats<kChannels> k;
  Floats<kChannels> decay;
};

// kChannels key channels of kRows state rows.
template <int kRows>
using Patch = Array<Floats<kChannels>, kRows>;

// A tile is kRows whole state rows, spread over `lanes` lanes of a wave. for_each_patch calls
// visit(patch, its index along the row, the channels from it to the row's end) for each patch of
// the calling lane.
// A block's dynamic shared memory starts with factor_count() Factors for each of its tiles.
struct RegisterTile {
  static constexpr int kRows = 8;
  static constexpr int kMaxThreads = 128;
  static constexpr int kMaxKeySize = 128;
  static_assert(kMaxKeySize <= kWaveSize * kChannels);

  int lane;
  int lanes;
  int key_size;
  Patch<kRows> patch;

  static int lanes_for(int key_size) { return width_for(ceil_div(key_size, kChannels)); }
  static size_t shared_bytes(int /*key_size*/, int threads) { return threads * sizeof(Factors); }

  TIGHTLANE_DEVICE int factor_count() const { return lanes; }

  template <class Visit>
  TIGHTLANE_DEVICE void for_each_patch(Visit visit) {
    visit(patch, lane, key_size - lane * kChannels);
  }
};

// For longer rows: a block is one tile, whose patches follow the factors in shared memory.
struct SharedTile {
  static constexpr int kRows = 2;
  static constexpr int kMaxThreads = kWaveSize;
  static constexpr int kMaxKeySize = 2048;

  int lane;
  int lanes;
  int key_size;

  static int lanes_for(int /*key_size*/) { return kMaxThreads; }
  static size_t shared_bytes(int key_size, int /*threads*/) {
    return ceil_div(key_size, kChannels) * (sizeof(Factors) + sizeof(Patch<kRows>));
  }

  TIGHTLANE_DEVICE int factor_count() const {
    return static_cast<int>(ceil_div(key_size, kChannels));
  }

  template <class Visit>
  TIGHTLANE_DEVICE void for_each_patch(Visit visit) {
    auto* patches = reinterpret_cast<Patch<kRows>*>(dynamic_shared<Factors>() + factor_count());
    for (int index = lane; index < factor_count(); index += lanes) {
      visit(patches[index], index, key_size - index * kChannels);
    }
  }
};

// Which head and state rows a tile holds.
struct Place {
  int64_t head;
  int64_t key_head;
  int64_t first_row;
  int rows;
};

template <class Act, int kSize>
TIGHTLANE_DEVICE Floats<kSize> activate(const Vector<Act, kSize>& given, bool with_silu) {
  Floats<kSize> values = to_floats(given);
  if (with_silu) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kSize; ++i) values[i] = gpu::silu(values[i]);
  }
  return values;
}

// Channels past `count` are skipped: they hold zeros, which would turn an infinity into NaN.
TIGHTLANE_DEVICE float add_dot(float sum, const Floats<kChannels>& a, const Floats<kChannels>& b,
                               int count) {
  TIGHTLANE_UNROLL
  for (int i = 0; i < kChannels; ++i) {
    if (i < count) sum = gpu::fma(a[i], b[i], sum);
  }
  return sum;
}

// The gate, from g + dt_bias. `rate` is exp(A_log).
template <class Act>
TIGHTLANE_DEVICE float gate_of(const StepInputs<Act>& in, float rate, float g) {
  if (in.a_log == nullptr) return g;
  return in.lower_bound < 0 ? in.lower_bound * sigmoid(rate * g) : -rate * softplus(g);
}

// With one gate a head, only the first element is set.
template <class Act>
TIGHTLANE_DEVICE Floats<kChannels> load_gates(const StepInputs<Act>& in, int64_t token,
                                              int64_t head, int channel, int count) {
  const float rate = in.a_log != nullptr ? gpu::exp(in.a_log[head]) : 1.0f;
  const bool biased = in.dt_bias.data != nullptr;
  const int64_t g_offset = in.g.strides.offset(token, head);
  const int64_t bias_offset = in.dt_bias.strides.offset(head);
  if (!in.gate_per_channel) {
    const float bias = biased ? in.dt_bias.at(bias_offset) : 0.0f;
    return {gate_of(in, rate, in.g.at(g_offset) + bias)};
  }
  Floats<kChannels> bias = {};
  if (biased) bias = in.dt_bias.template at<kChannels>(bias_offset + channel, count);
  Floats<kChannels> gates = in.g.template at<kChannels>(g_offset + channel, count);
  TIGHTLANE_UNROLL
  for (int i = 0; i < kChannels; ++i) gates[i] = gate_of(in, rate, gates[i] + bias[i]);
  return gates;
}

TIGHTLANE_DEVICE Floats<kChannels> decay_of(Floats<kChannels> gates, bool gate_per_channel) {
  const float first = gpu::exp(gates[0]);
  if (!gate_per_channel) return {first, first, first, first};
  return {first, gpu::exp(gates[1]), gpu::exp(gates[2]), gpu::exp(gates[3])};
}

// The block copies a token's gates to one entry of a ring.
template <class Act>
TIGHTLANE_DEVICE void store_gates(float* entry, const StepInputs<Act>& in, int64_t token,
                                  int64_t head, int key_size) {
  const int gates = in.gate_per_channel ? key_size : 1;
  for (int at = thread_in_block() * kChannels; at < gates; at += block_threads() * kChannels) {
    store_floats(entry + at, load_gates(in, token, head, at, gates - at), gates - at);
  }
}

// Computes one token's factors, which every tile of the head can then use. The tile lends only its
// lanes; its state is not touched.
template <class Act, class Tile>
TIGHTLANE_DEVICE void prepare_factors(Factors* factors, Tile& tile, const StepInputs<Act>& in,
                                      const Place& place, int64_t token) {
  Floats<2> squares = {};
  tile.for_each_patch([&](auto& /*patch*/, int index, int count) {
    const int channel = index * kChannels;
    const auto q = load<kChannels>(in.q.row(token, place.key_head) + channel, count);
    const auto k = load<kChannels>(in.k.row(token, place.key_head) + channel, count);
    const Floats<kChannels> decay =
        decay_of(load_gates(in, token, place.head, channel, count), in.gate_per_channel);
    const Factors mine = {activate(q, in.silu), activate(k, in.silu), decay};
    squares[0] = add_dot(squares[0], mine.q, mine.q, count);
    squares[1] = add_dot(squares[1], mine.k, mine.k, count);
    factors[index] = mine;
  });
  float q_unit = 1.0f;
  float k_unit = 1.0f;
  if (in.l2norm) {
    squares = wave_sum(squares, tile.lanes);
    q_unit = fast_rsqrt(squares[0] + kNormEpsilon);
    k_unit = fast_rsqrt(squares[1] + kNormEpsilon);
  }
  tile.for_each_patch([&](auto& /*patch*/, int index, int /*count*/) {
    Factors& mine = factors[index];
    TIGHTLANE_UNROLL
    for (int i = 0; i < kChannels; ++i) {
      mine.q[i] = in.scale * (mine.q[i] * q_unit);
      mine.k[i] *= k_unit;
    }
  });
}

template <class Act>
TIGHTLANE_DEVICE float load_beta(const StepInputs<Act>& in, int64_t token, int64_t head) {
  const float beta = in.beta.at(in.beta.strides.offset(token, head));
  return in.a_log != nullptr ? sigmoid(beta) : beta;
}

template <int kRows>
struct StepResult {
  Floats<kRows> correction;  // d
  Floats<kRows> output;
};

// Advances the tile's state by one token, and gives every lane the result for each row.
template <class Tile, int kRows>
TIGHTLANE_DEVICE StepResult<kRows> step(Tile& tile, const Factors* factors, const Floats<kRows>& v,
                                        float beta) {
  // Local copies cost a GPU nothing, and spare the CPU executor a check of each element's access.
  Floats<kRows> sums = {};
  tile.for_each_patch([&](Patch<kRows>& held, int index, int count) {
    const Factors token = factors[index];
    Patch<kRows> patch = held;
    TIGHTLANE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kChannels; ++i) patch[row][i] *= token.decay[i];
      sums[row] = add_dot(sums[row], patch[row], token.k, count);
    }
    held = patch;
  });
  const Floats<kRows> recalled = wave_sum(sums, tile.lanes);

  Floats<kRows> correction;
  TIGHTLANE_UNROLL
  for (int row = 0; row < kRows; ++row) correction[row] = beta * (v[row] - recalled[row]);

  sums = {};
  tile.for_each_patch([&](Patch<kRows>& held, int index, int count) {
    const Factors token = factors[index];
    Patch<kRows> patch = held;
    TIGHTLANE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kChannels; ++i)
        patch[row][i] = gpu::fma(correction[row], token.k[i], patch[row][i]);
      sums[row] = add_dot(sums[row], patch[row], token.q, count);
    }
    held = patch;
  });
  return {correction, wave_sum(sums, tile.lanes)};
}

// `rows` is the tile's first row in a pool of State.
template <class State, class Tile>
TIGHTLANE_DEVICE void load_rows(Tile& tile, const State* rows, int64_t row_stride, int row_count) {
  tile.for_each_patch([&](auto& patch, int index, int count) {
    const auto given = load_strided<kChannels, Tile::kRows>(
        rows + int64_t{index} * kChannels, row_stride, Rectangle{row_count, count});
    TIGHTLANE_UNROLL
    for (int row = 0; row < Tile::kRows; ++row) patch[row] = to_floats(given[row]);
  });
}

template <class State, class Tile>
TIGHTLANE_DEVICE void store_rows(State* rows, int64_t row_stride, int row_count, Tile& tile) {
  tile.for_each_patch([&](auto& patch, int index, int count) {
    store_strided(rows + int64_t{index} * kChannels, row_stride, patch,
                  Rectangle{row_count, count});
  });
}

// States in f32 or bf16. An index on each of kAxes axes chooses a request's; then come its heads
// and their rows.
template <int kAxes>
struct StatePool {
  void* data;
  Strides<kAxes + 2> strides;
  bool is_float;

  StatePool(const Tensor& tensor)
      : data(tensor.data), strides(tensor), is_float(tensor.dtype == DType::kFloat32) {}

  template <class Tile, class... Index>
  TIGHTLANE_DEVICE void load(Tile& tile, const Place& place, Index... index) const {
    const int64_t offset = strides.offset(index..., place.head, place.first_row);
    if (is_float) {
      load_rows(tile, static_cast<const float*>(data) + offset, row_stride(), place.rows);
    } else {
      load_rows(tile, static_cast<const BFloat16*>(data) + offset, row_stride(), place.rows);
    }
  }

  template <class Tile, class... Index>
  TIGHTLANE_DEVICE void store(Tile& tile, const Place& place, Index... index) const {
    const int64_t offset = strides.offset(index..., place.head, place.first_row);
    if (is_float) {
      store_rows(static_cast<float*>(data) + offset, row_stride(), place.rows, tile);
    } else {
      store_rows(static_cast<BFloat16*>(data) + offset, row_stride(), place.rows, tile);
    }
  }

  TIGHTLANE_DEVICE int64_t row_stride() const { return strides.by_axis[kAxes + 1]; }
};

}  // namespace tightlane::kernels::gated_delta
