#include <cmath>

#include "attention.h"

namespace tightlane::kernels {

Tensor with_one_head(Tensor cache) {
  cache.rank = 4;
  cache.shape[3] = cache.shape[2];
  cache.strides[3] = cache.strides[2];
  cache.shape[2] = 1;
  return cache;
}

float product_of_scales(float sm_scale, float q_scale, float k_scale) {
  return static_cast<float>(double{sm_scale} * q_scale * k_scale);
}

void check_scale(Validator& check, const char* name, float scale) {
  check.require(std::isfinite(scale) && scale > 0, "%s is %g; expected a finite number above 0",
                name, scale);
}

void check_descale(Validator& check, const char* name, float scale, const char* tensor_name,
                   const Tensor& tensor) {
  check_scale(check, name, scale);
  check.require(scale == 1 || tensor.dtype == DType::kE4m3fn,
                "%s is %g; expected 1, since %s is not e4m3fn", name, scale, tensor_name);
}

void check_paged_requests(Validator& check, const Tensor& block_table, const Tensor& seq_lens,
                          const char* offsets_name, const Tensor& offsets) {
  Axis requests{"B"}, table_width{"M"};
  check.tensor("block_table", block_table, DType::kInt32, {&requests, &table_width});
  check.tensor("seq_lens", seq_lens, DType::kInt32, {&requests});
  Axis bounds{"B+1", requests.size + 1, "block_table"};
  check.tensor(offsets_name, offsets, DType::kInt32, {&bounds});
}

}  // namespace tightlane::kernels
