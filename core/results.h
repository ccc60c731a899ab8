// What a run found: plain data, from which every report is written.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tightlane {

enum class CellState : std::uint8_t {
  kConforms,     // Owed, and it meets its fate.
  kWrong,        // Owed and written, but it misses its fate.
  kUnwritten,    // Owed, but it holds what it held before the call.
  kStray,        // Not owed, but it changed.
  kUntouched,    // Not owed, and unchanged.
  kUnspecified,  // Any value conforms.
};

struct Cell {
  CellState state = CellState::kUntouched;
  double expected = 0;
  double got = 0;
  double error_over_bound = 0;  // Infinite if an exact or non-finite fate is missed.
};

struct HeatMapRow {
  std::string label;  // "token 3, head 0"
  std::string owner;  // "request 1", "request 2 (padded)", "pad rows", or empty for no one.
};

// A window on one tensor around its first wrong element. Columns are the last axis and rows are
// all the others; a tensor of rank 1 is one column.
struct HeatMap {
  std::string argument;
  std::string column_axis;  // "channel"; empty for rank 1.
  std::int64_t first_column = 0;
  std::int64_t columns = 0;
  std::int64_t total_rows = 0;
  std::int64_t total_columns = 0;
  std::vector<HeatMapRow> rows;
  std::vector<Cell> cells;  // Row-major, rows.size() by columns.
};

struct ShownArgument {
  std::string name;
  std::string type;    // "bfloat16 [2, 1]"; empty for a scalar.
  std::string values;  // "[[nan], [1]]", elided when long; empty for an output.
};

struct ShownStep {
  std::string action;                    // "launch", "capture" or "replay"
  std::vector<ShownArgument> arguments;  // After the first step, only those that differ from it.
};

struct Finding {
  std::string op;
  std::string kernel;
  std::string defect;  // Empty unless the kernel is a faulty copy.
  std::string check;
  std::string message;               // One sentence, in the op's terms.
  std::vector<std::string> details;  // Aligned lines: "expected  1", "got       nan".
  std::vector<std::string> hints;  // Sentences: "This case conforms under pad_output = unwritten."
  std::string original_size;       // "5 requests, 83 tokens, 96 channels"
  std::string shrunk_size;
  std::vector<ShownStep> steps;
  int failing_step = 0;
  std::optional<HeatMap> heat_map;  // Absent if the kernel died before it left any output.
  std::string case_path;
  std::string replay_command;
  std::string script_path;  // Of a Python kernel: shows the fault without Tightlane.
  bool is_deployed = true;  // If not, it lies outside the stated sizes and does not fail the run.
};

struct CheckTally {
  std::string check;
  std::int64_t cases = 0;
  std::string not_run_because;  // Set exactly when `cases` is 0.
};

struct KernelResult {
  std::string op;
  std::string kernel;
  std::string defect;
  std::int64_t cases = 0;  // Distinct and unrefused. With 0, the kernel did not run.

  std::int64_t production_cases = 0;
  std::int64_t failing_cases = 0;
  std::map<std::string, std::int64_t> refusals;  // Valid cases that were refused, by cause.
  std::int64_t owed_elements = 0;
  std::int64_t judged_elements = 0;   // Owed and not unspecified.
  std::int64_t sharp_elements = 0;    // Exact, or bounded below a tenth of their row's RMS.
  double worst_error_over_bound = 0;  // Over the cases that passed.
  std::vector<CheckTally> checks;
};

struct Results {
  std::string command;      // "check", "fuzz" or "replay"
  std::string device;       // "cuda"
  std::string device_name;  // "NVIDIA H100 80GB HBM3"
  std::uint64_t seed = 0;
  double seconds = 0;
  std::vector<KernelResult> kernels;
  std::vector<Finding> findings;
  std::vector<Finding> undeployed_findings;
};

}  // namespace tightlane
