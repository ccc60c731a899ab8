// One token's step of the gated delta rule, on a few rows of one head's state.
#pragma once

#include "tightlane/gpu/math.h"
#include "tightlane/gpu/vector.h"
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

// kChannels key channels of kRows state rows, with the current token's factors for them.
template <int kRows>
struct Patch {
  Floats<kChannels> state[kRows];
  Floats<kChannels> q;
  Floats<kChannels> k;
  Floats<kChannels> decay;
};

// A tile is kRows whole state rows, spread over `lanes` lanes of a wave. for_each_patch calls
// visit(patch, first channel, channel count) for each patch of the calling lane.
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
  static size_t shared_bytes(int /*key_size*/) { return 0; }

  template <class Visit>
  TIGHTLANE_DEVICE void for_each_patch(Visit visit) {
    visit(patch, lane * kChannels, count_before(key_size, int64_t{lane} * kChannels, kChannels));
  }
};

// For longer rows: a block is one tile, in dynamic shared memory. No two lanes share a patch.
struct SharedTile {
  static constexpr int kRows = 2;
  static constexpr int kMaxThreads = kWaveSize;
  static constexpr int kMaxKeySize = 2048;

  int lane;
  int lanes;
  int key_size;

  static int lanes_for(int /*key_size*/) { return kMaxThreads; }
  static size_t shared_bytes(int key_size) {
    return ceil_div(key_size, kChannels) * sizeof(Patch<kRows>);
  }

  template <class Visit>
  TIGHTLANE_DEVICE void for_each_patch(Visit visit) {
    for (int channel = lane * kChannels; channel < key_size; channel += lanes * kChannels) {
      visit(dynamic_shared<Patch<kRows>>()[channel / kChannels], channel,
            count_before(key_size, channel, kChannels));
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

// exp(gate), from g + dt_bias. `rate` is exp(A_log).
template <class Act>
TIGHTLANE_DEVICE float decay_of(const StepInputs<Act>& in, float rate, float g) {
  if (in.a_log == nullptr) return gpu::exp(g);
  return gpu::exp(in.lower_bound < 0 ? in.lower_bound * sigmoid(rate * g) : -rate * softplus(g));
}

template <class Act>
TIGHTLANE_DEVICE Floats<kChannels> load_decay(const StepInputs<Act>& in, int64_t token,
                                              int64_t head, int channel, int count) {
  const float rate = in.a_log != nullptr ? gpu::exp(in.a_log[head]) : 1.0f;
  const bool biased = in.dt_bias.data != nullptr;
  const int64_t g_offset = in.g.strides.offset(token, head);
  const int64_t bias_offset = in.dt_bias.strides.offset(head);
  if (!in.gate_per_channel) {
    const float bias = biased ? in.dt_bias.at(bias_offset) : 0.0f;
    const float decay = decay_of(in, rate, in.g.at(g_offset) + bias);
    return {decay, decay, decay, decay};
  }
  Floats<kChannels> bias = {};
  if (biased) bias = in.dt_bias.template at<kChannels>(bias_offset + channel, count);
  Floats<kChannels> decay = in.g.template at<kChannels>(g_offset + channel, count);
  TIGHTLANE_UNROLL
  for (int i = 0; i < kChannels; ++i) decay[i] = decay_of(in, rate, decay[i] + bias[i]);
  return decay;
}

// Fills each patch's q, k and decay with the token's final factors.
template <class Act, class Tile>
TIGHTLANE_DEVICE void load_factors(Tile& tile, const StepInputs<Act>& in, const Place& place,
                                   int64_t token) {
  Floats<2> squares = {};
  tile.for_each_patch([&](auto& patch, int channel, int count) {
    const auto q = load<kChannels>(in.q.row(token, place.key_head) + channel, count);
    const auto k = load<kChannels>(in.k.row(token, place.key_head) + channel, count);
    patch.decay = load_decay(in, token, place.head, channel, count);
    patch.q = activate(q, in.silu);
    patch.k = activate(k, in.silu);
    squares[0] = add_dot(squares[0], patch.q, patch.q, count);
    squares[1] = add_dot(squares[1], patch.k, patch.k, count);
  });
  float q_unit = 1.0f;
  float k_unit = 1.0f;
  if (in.l2norm) {
    squares = wave_sum(squares, tile.lanes);
    q_unit = fast_rsqrt(squares[0] + kNormEpsilon);
    k_unit = fast_rsqrt(squares[1] + kNormEpsilon);
  }
  tile.for_each_patch([&](auto& patch, int /*channel*/, int /*count*/) {
    TIGHTLANE_UNROLL
    for (int i = 0; i < kChannels; ++i) {
      patch.q[i] = in.scale * (patch.q[i] * q_unit);
      patch.k[i] *= k_unit;
    }
  });
}

// Advances the tile's state by one token, and gives every lane the output of each row.
template <class Act, class Tile>
TIGHTLANE_DEVICE Floats<Tile::kRows> step(Tile& tile, const StepInputs<Act>& in, const Place& place,
                                          int64_t token) {
  constexpr int kRows = Tile::kRows;
  const auto given_v = load<kRows>(in.v.row(token, place.head) + place.first_row, place.rows);
  load_factors(tile, in, place, token);
  const float given_beta = in.beta.at(in.beta.strides.offset(token, place.head));

  Floats<kRows> recalled = {};
  tile.for_each_patch([&](auto& patch, int /*channel*/, int count) {
    TIGHTLANE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      TIGHTLANE_UNROLL
      for (int i = 0; i < kChannels; ++i) patch.state[row][i] *= patch.decay[i];
      recalled[row] = add_dot(recalled[row], patch.state[row], patch.k, count);
    }
  });
  recalled = wave_sum(recalled, tile.lanes);

  const Floats<kRows> v = activate(given_v, in.silu);
  const float beta = in.a_log != nullptr ? sigmoid(given_beta) : given_beta;
  Floats<kRows> output = {};
  tile.for_each_patch([&](auto& patch, int /*channel*/, int count) {
    TIGHTLANE_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const float correction = beta * (v[row] - recalled[row]);
      TIGHTLANE_UNROLL
      for (int i = 0; i < kChannels; ++i) {
        patch.state[row][i] = gpu::fma(correction, patch.k[i], patch.state[row][i]);
      }
      output[row] = add_dot(output[row], patch.state[row], patch.q, count);
    }
  });
  return wave_sum(output, tile.lanes);
}

// `rows` is the tile's first row in a pool of State.
template <class State, class Tile>
TIGHTLANE_DEVICE void load_state(Tile& tile, const State* rows, int64_t row_stride, int row_count) {
  tile.for_each_patch([&](auto& patch, int channel, int count) {
    Vector<State, kChannels> given[Tile::kRows] = {};
    TIGHTLANE_UNROLL
    for (int row = 0; row < Tile::kRows; ++row) {
      if (row < row_count) given[row] = load<kChannels>(rows + row * row_stride + channel, count);
    }
    TIGHTLANE_UNROLL
    for (int row = 0; row < Tile::kRows; ++row) patch.state[row] = to_floats(given[row]);
  });
}

template <class State, class Tile>
TIGHTLANE_DEVICE void store_state(State* rows, int64_t row_stride, int row_count, Tile& tile) {
  tile.for_each_patch([&](auto& patch, int channel, int count) {
    TIGHTLANE_UNROLL
    for (int row = 0; row < Tile::kRows; ++row) {
      if (row < row_count) store_floats(rows + row * row_stride + channel, patch.state[row], count);
    }
  });
}

}  // namespace tightlane::kernels::gated_delta
