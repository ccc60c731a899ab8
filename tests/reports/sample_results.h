// A small run with one finding, for the tests of every format to alter.
#pragma once

#include <limits>

#include "core/results.h"

namespace tightlane {

inline Finding sample_finding() {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {
      .op = "grouped_conv",
      .kernel = "my_conv",
      .check = "isolation",
      .message = "out[request 1, token 0, channel 0] is NaN",
      .details = {"expected  1", "got       nan"},
      .hints = {"Request 0 holds a NaN."},
      .original_size = "5 requests, 96 channels",
      .shrunk_size = "2 requests, 1 channel",
      .steps = {{"launch",
                 {{"x", "bfloat16 [2, 1]", "[[nan], [1]]"},
                  {"block_size", "", "1"},
                  {"out", "bfloat16 [2, 1]", ""}}}},
      .heat_map = HeatMap{.argument = "out",
                          .column_axis = "channel",
                          .columns = 1,
                          .total_rows = 2,
                          .total_columns = 1,
                          .rows = {{"token 0", "request 0"}, {"token 1", "request 1"}},
                          .cells = {{CellState::kConforms, -kInfinity, -kInfinity, 0},
                                    {CellState::kWrong, 1, kNan, kInfinity}}},
      .case_path = "out/cases/a.safetensors",
      .replay_command = "tightlane replay out/cases/a.safetensors --device cpu",
  };
}

inline Results sample_results() {
  const CheckTally no_padding = {"padding", 0, "the op has no padding"};
  return {
      .command = "check",
      .device = "cpu",
      .seed = 7,
      .seconds = 2,
      .kernels = {{.op = "grouped_conv",
                   .kernel = "my_conv",
                   .cases = 40,
                   .failing_cases = 1,
                   .owed_elements = 100000,
                   .judged_elements = 99999,
                   .worst_error_over_bound = 0.5,
                   .checks = {{"values", 40, ""}, {"isolation", 9, ""}, no_padding}},
                  {.op = "fp8_quantize",
                   .kernel = "fp8_quantize",
                   .cases = 460,
                   .refusals = {{"D is odd", 3}},
                   .owed_elements = 10,
                   .judged_elements = 10,
                   .checks = {{"values", 460, ""}, no_padding}}},
      .findings = {sample_finding()},
  };
}

}  // namespace tightlane
