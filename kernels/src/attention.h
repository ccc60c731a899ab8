// What paged_attention, mla_decode and sparse_mla_decode all come down to.
#pragma once

#include <cstdint>
#include <optional>

#include "tightlane/kernels/status.h"
#include "tightlane/kernels/tensor.h"
#include "validator.h"

namespace tightlane::kernels {

// A slot of a packed cache: e4m3fn codes, an f32 scale for each group of them, bf16 rotary values.
struct PackedSlot {
  static constexpr int kLatentWidth = 512;
  static constexpr int kGroupWidth = 128;
  static constexpr int kRotaryWidth = 64;
  static constexpr int kScalesByte = kLatentWidth;
  static constexpr int kRotaryByte = kScalesByte + kLatentWidth / kGroupWidth * 4;
  static constexpr int kBytes = kRotaryByte + kRotaryWidth * 2;
};

// How requests own tokens and pages.
struct PagedRequests {
  Tensor query_start_loc;  // i32 [B+1]
  Tensor seq_lens;         // i32 [B]
  int64_t max_queries;     // No request has more tokens.
};

struct Attention {
  Tensor q;       // act or e4m3fn [T, H, D]
  Tensor keys;    // act, e4m3fn or packed uint8 [P, S, Hkv, *]
  Tensor values;  // as keys; the first Dv elements of each vector count
  // With `paged`, a request's pages. Without, each token is a request and this lists its slots.
  Tensor table;
  std::optional<PagedRequests> paged;
  float score_scale;
  float value_scale = 1;
  float logit_cap = 0;
  bool causal = false;
  int64_t window_left = -1;
  std::optional<Tensor> sinks;
  Tensor out;  // act [T, H, Dv]
  std::optional<Tensor> lse;
  Tensor workspace;
};

// Safe on arguments that have not been validated.
int64_t workspace_bytes(const Attention& attention);

// Checks only the workspace.
Status attend(const Attention& attention, Stream stream);

// A cache of shape [P, S, *] as one of shape [P, S, 1, *].
Tensor with_one_head(Tensor cache);

// Rounds once, and cannot overflow on the way.
float product_of_scales(float sm_scale, float q_scale, float k_scale);

void check_scale(Validator& check, const char* name, float scale);

// A scale that undoes the quantisation of a tensor.
void check_descale(Validator& check, const char* name, float scale, const char* tensor_name,
                   const Tensor& tensor);

// Checks `block_table`, `seq_lens` and the offsets of the requests' tokens.
void check_paged_requests(Validator& check, const Tensor& block_table, const Tensor& seq_lens,
                          const char* offsets_name, const Tensor& offsets);

}  // namespace tightlane::kernels
