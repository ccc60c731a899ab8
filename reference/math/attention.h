// Attention of some query rows over one set of keys, with the rules on NaN, infinity and size.
#pragma once

#include <span>

#include "reference/math/softmax_rows.h"

namespace tightlane {

// What every attention op's `definition` ends with.
extern const char* const kSoftmaxRowDefinition;

// Every position that a kernel may load for the rows, a row each, whether they see it or not.
struct KeysAndValues {
  Operand keys;
  Operand values;
};

struct QueryRow {
  std::int64_t token = 0;  // Within the request.
  std::int64_t head = 0;
  std::int64_t begin = 0;  // The positions that it sees. The others are masked.
  std::int64_t end = 0;
  double sink = -kInfinity;

  bool is_empty() const { return begin >= end; }
};

struct Scoring {
  double scale = 1;      // Of the product of a stored query and a dequantised key.
  double key_scale = 1;  // Which the keys already include.
  double cap = 0;
};

// `stored * scale`, which a kernel may round to its intermediate type.
Operand dequantised(const Request& request, const TableView& stored, double scale);

// The values are the first channels of the keys.
KeysAndValues latent_context(Operand keys, std::int64_t value_width);

// Reads these rows of `q`, and gives them their fates in `out` and `lse`.
void expect_attention(Request& request, KeysAndValues context, std::span<const QueryRow> rows,
                      const Scoring& scoring);

// An op's rejection for scalars that must be finite and above 0, where they are given.
std::string broken_attention_scales(const BoundCall& bound,
                                    std::initializer_list<std::string_view> names);

}  // namespace tightlane
