// Products of matrices in shared memory, summed in float32 into a 16 x 16 fragment that one wave
// holds in registers. bf16 and f16 use the matrix cores (mma.sync, MFMA), and f32 uses FMA.
#pragma once

#include <type_traits>

#include "tightlane/gpu/vector.h"
#include "tightlane/gpu/wave.h"

namespace tightlane::gpu {

inline constexpr int kFragmentSize = 16;
inline constexpr int kMaxProductDepth = 128;

// One lane's share. Its element [r][c] lies at row(r) and column(c), as the matrix cores of a
// device with this wave size leave it. Columns c and c + 1 are adjacent when c is even.
struct Fragment {
  static constexpr int kRows = 64 / kWaveSize;
  static constexpr int kColumns = 4;

  Array<Floats<kColumns>, kRows> values;

  TIGHTLANE_DEVICE static constexpr int row(int r, int lane = lane_in_wave()) {
    return kWaveSize == 32 ? lane / 4 + 8 * r : lane % 16;
  }

  TIGHTLANE_DEVICE static constexpr int column(int c, int lane = lane_in_wave()) {
    return kWaveSize == 32 ? lane % 4 * 2 + c / 2 * 8 + c % 2 : lane / 16 * 4 + c;
  }
};

// A row-major matrix in shared memory. Every row is aligned to 16 bytes.
template <class T>
struct SharedMatrix {
  T* data;
  int pitch;

  TIGHTLANE_DEVICE T* at(int row, int column) const { return data + (row * pitch + column); }
  TIGHTLANE_DEVICE SharedMatrix from(int row, int column) const { return {at(row, column), pitch}; }
};

// Room for a SharedMatrix. The gap after each row puts neighbouring rows on different banks.
template <class T, int kRows, int kColumns>
struct alignas(kVectorBytes) MatrixStorage {
  static constexpr int kPitch = kColumns + kVectorSize<T>;

  T elements[kRows * kPitch];

  TIGHTLANE_DEVICE SharedMatrix<T> matrix() { return {elements, kPitch}; }
};

// How the right operand of a product is stored.
enum class Operand : uint8_t {
  kPlain,       // [depth, 16]
  kTransposed,  // [16, depth]
};

namespace detail {

#if defined(TIGHTLANE_CPU_WAVE_SIZE)

// The executor's model. The lanes load each operand element once between them, as checked accesses,
// and pass it on through this, which stands for their registers and so is not instrumented.
class WaveOperands {
 public:
  // A lane may start the next product while others still sum this one, so two sets alternate.
  __attribute__((no_sanitize("thread", "coverage"))) static WaveOperands& next() {
    static thread_local WaveOperands sets[kMaxBlockThreads / kWaveSize][2];
    return sets[thread_in_block() / kWaveSize][turn()];
  }

  __attribute__((no_sanitize("thread", "coverage"))) static void wait_for_all_lanes() {
    const int used = turn();
    tightlane_cpu_exchange(0);
    turn() = 1 - used;
  }

  template <class T, int kSize>
  __attribute__((no_sanitize("thread", "coverage"), noinline)) void set_left(
      int row, int k, Vector<T, kSize> values) {
    for (int i = 0; i < kSize; ++i) left_[row][k + i] = to_float(values[i]);
  }

  // The values run along the depth if the operand is transposed, and along the columns if not.
  template <Operand kRight, class T, int kSize>
  __attribute__((no_sanitize("thread", "coverage"), noinline)) void set_right(
      int k, int column, Vector<T, kSize> values) {
    for (int i = 0; i < kSize; ++i) {
      float& element = kRight == Operand::kPlain ? right_[k][column + i] : right_[k + i][column];
      element = to_float(values[i]);
    }
  }

  __attribute__((no_sanitize("thread", "coverage"), noinline)) void add_product(Fragment& sum,
                                                                                int depth) const {
    using Four __attribute__((vector_size(16))) = float;
    constexpr int kSecondPair = Fragment::column(2, 0);
    constexpr int kRowStep = Fragment::row(1, 0);
    const int first_row = Fragment::row(0);
    const int first_column = Fragment::column(0);
    Four sums[Fragment::kRows];
    __builtin_memcpy(sums, &sum, sizeof(sum));
    for (int k = 0; k < depth; ++k) {
      const float* row = right_[k] + first_column;
      const Four right = {row[0], row[1], row[kSecondPair], row[kSecondPair + 1]};
      for (int r = 0; r < Fragment::kRows; ++r)
        sums[r] += left_[first_row + r * kRowStep][k] * right;
    }
    __builtin_memcpy(&sum, sums, sizeof(sum));
  }

 private:
  // One for the wave: all its lanes read it before the exchange, and all write the same after it.
  __attribute__((no_sanitize("thread", "coverage"))) static int& turn() {
    static thread_local int by_wave[kMaxBlockThreads / kWaveSize];
    return by_wave[thread_in_block() / kWaveSize];
  }

  float left_[kFragmentSize][kMaxProductDepth];
  float right_[kMaxProductDepth][kFragmentSize];
};

template <Operand kRight, class T>
void multiply_in_model(Fragment& sum, SharedMatrix<T> left, SharedMatrix<T> right, int depth) {
  constexpr int kSize = kVectorSize<T>;
  if (depth > kMaxProductDepth || depth % kFragmentSize != 0) __builtin_trap();
  WaveOperands& operands = WaveOperands::next();
  for (int vector = lane_in_wave(); vector < depth / kSize * kFragmentSize; vector += kWaveSize) {
    const int row = vector % kFragmentSize;
    const int k = vector / kFragmentSize * kSize;
    operands.set_left(row, k, load_aligned<kSize>(left.at(row, k)));
    if constexpr (kRight == Operand::kTransposed) {
      operands.set_right<kRight>(k, row, load_aligned<kSize>(right.at(row, k)));
    } else {
      const int right_k = vector * kSize / kFragmentSize;
      const int column = vector * kSize % kFragmentSize;
      operands.set_right<kRight>(right_k, column, load_aligned<kSize>(right.at(right_k, column)));
    }
  }
  WaveOperands::wait_for_all_lanes();
  operands.add_product(sum, depth);
}

#else

// Four elements of the right operand, from depth k on.
template <Operand kRight, class T>
TIGHTLANE_DEVICE Vector<T, 4> load_down_column(SharedMatrix<T> right, int k, int column) {
  if (kRight == Operand::kTransposed) return load_aligned<4>(right.at(column, k));
  Vector<T, 4> result = {};
  TIGHTLANE_UNROLL
  for (int i = 0; i < 4; ++i) result.set(i, *right.at(k + i, column));
  return result;
}

template <Operand kRight, class T>
TIGHTLANE_DEVICE void multiply_by_fma(Fragment& sum, SharedMatrix<T> left, SharedMatrix<T> right,
                                      int depth) {
  for (int k = 0; k < depth; k += 4) {
    TIGHTLANE_UNROLL
    for (int r = 0; r < Fragment::kRows; ++r) {
      const Floats<4> a = to_floats(load_aligned<4>(left.at(Fragment::row(r), k)));
      TIGHTLANE_UNROLL
      for (int c = 0; c < Fragment::kColumns; ++c) {
        const Floats<4> b = to_floats(load_down_column<kRight>(right, k, Fragment::column(c)));
        TIGHTLANE_UNROLL
        for (int i = 0; i < 4; ++i) sum.values[r][c] = gpu::fma(a[i], b[i], sum.values[r][c]);
      }
    }
  }
}

#endif

#if TIGHTLANE_PTX >= 800

// The four 8 x 8 quarters of a 16 x 16 square: top left, bottom left, top right, bottom right.
template <bool kTransposeEach, class T>
TIGHTLANE_DEVICE Array<uint32_t, 4> load_quarters(SharedMatrix<T> square) {
  const int lane = lane_in_wave();
  const auto address =
      static_cast<uint32_t>(__cvta_generic_to_shared(square.at(lane % 16, lane / 16 * 8)));
  Array<uint32_t, 4> words;
  if constexpr (kTransposeEach) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  }
  return words;
}

// One instruction, which gives the eight columns that a lane knows as c and c + 1.
template <class T>
TIGHTLANE_DEVICE void multiply_half(Fragment& sum, int c, const Array<uint32_t, 4>& left,
                                    uint32_t shallow, uint32_t deep) {
#define TIGHTLANE_MMA(type)                                                                  \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                        \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"        \
               : "+f"(sum.values[0][c]), "+f"(sum.values[0][c + 1]), "+f"(sum.values[1][c]), \
                 "+f"(sum.values[1][c + 1])                                                  \
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(shallow), "r"(deep))
  if constexpr (std::is_same_v<T, BFloat16>) {
    TIGHTLANE_MMA("bf16");
  } else {
    TIGHTLANE_MMA("f16");
  }
#undef TIGHTLANE_MMA
}

template <Operand kRight, class T>
TIGHTLANE_DEVICE void multiply_squares(Fragment& sum, SharedMatrix<T> left, SharedMatrix<T> right) {
  constexpr bool kPlain = kRight == Operand::kPlain;
  const Array<uint32_t, 4> a = load_quarters<false>(left);
  const Array<uint32_t, 4> b = load_quarters<kPlain>(right);
  multiply_half<T>(sum, 0, a, b[0], b[kPlain ? 1 : 2]);
  multiply_half<T>(sum, 2, a, b[kPlain ? 2 : 1], b[3]);
}

#elif defined(__gfx942__)

// MFMA gives a lane four rows of one column. With its operands swapped it computes the transpose,
// and so gives four columns of one row.
template <Operand kRight, class T>
TIGHTLANE_DEVICE void multiply_squares(Fragment& sum, SharedMatrix<T> left, SharedMatrix<T> right) {
  using Sums __attribute__((ext_vector_type(4))) = float;
  using Shorts __attribute__((ext_vector_type(4))) = short;
  using Halves __attribute__((ext_vector_type(4))) = _Float16;
  const int line = lane_in_wave() % 16;
  const int k = lane_in_wave() / 16 * 4;
  const Vector<T, 4> a = load_aligned<4>(left.at(line, k));
  const Vector<T, 4> b = load_down_column<kRight>(right, k, line);
  if constexpr (std::is_same_v<T, BFloat16>) {
    sum = bit_cast<Fragment>(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k(
        bit_cast<Shorts>(b), bit_cast<Shorts>(a), bit_cast<Sums>(sum), 0, 0, 0));
  } else {
    sum = bit_cast<Fragment>(__builtin_amdgcn_mfma_f32_16x16x16f16(
        bit_cast<Halves>(b), bit_cast<Halves>(a), bit_cast<Sums>(sum), 0, 0, 0));
  }
}

#endif

}  // namespace detail

// sum += left[16, depth] right[depth, 16]. `depth` is a multiple of 16, up to kMaxProductDepth.
// Every lane of the wave must make the same call.
template <Operand kRight, class T>
TIGHTLANE_DEVICE void multiply_add(Fragment& sum, SharedMatrix<T> left, SharedMatrix<T> right,
                                   int depth) {
#if defined(TIGHTLANE_CPU_WAVE_SIZE)
  detail::multiply_in_model<kRight>(sum, left, right, depth);
#elif TIGHTLANE_PTX >= 800 || defined(__gfx942__)
  if constexpr (std::is_same_v<T, float>) {
    detail::multiply_by_fma<kRight>(sum, left, right, depth);
  } else {
    for (int k = 0; k < depth; k += kFragmentSize) {
      detail::multiply_squares<kRight>(
          sum, left.from(0, k), kRight == Operand::kPlain ? right.from(k, 0) : right.from(0, k));
    }
  }
#else
  detail::multiply_by_fma<kRight>(sum, left, right, depth);
#endif
}

}  // namespace tightlane::gpu
