// An op that a user declares as text, with a reference that runs elsewhere; see docs/own-ops.md.
// It becomes an `Op` like any other, whose hooks all work from this data.
#pragma once

#include <functional>
#include <optional>

#include "core/reference_protocol.h"
#include "reference/edits.h"

namespace tightlane {

// "1..D step 2" or "64|128".
struct WholeRange {
  Formula least;
  Formula most;
  std::int64_t step = 1;
  std::vector<std::int64_t> choices;

  bool empty() const { return least.empty(); }
  bool has_on_its_grid(std::int64_t number) const {
    return number % step == 0 && (choices.empty() || std::ranges::count(choices, number) > 0);
  }
};

struct DeclaredAxis {
  WholeRange sizes;  // Of a token axis, a request's rows.
  Formula derived;
};

struct DeclaredArgument {
  WholeRange wholes;
  std::optional<std::pair<double, double>> reals;
  double scale = 1;
  bool is_finite = false;
  bool is_distinct = false;  // Along its last axis.
  bool is_unique = false;    // In the whole call.
  bool marks_padding = false;
  Formula sentinel;
};

// Some requests of one call, for the reference.
struct Questions {
  wire::Question common;
  std::vector<const Argument*> arguments;
  std::vector<wire::Slice> slices;  // For each request, one for each argument.
  std::int64_t requests = 0;
};

// Throws if the reference fails.
using Evaluator = std::function<std::vector<wire::Answer>(const BoundCall&, const Questions&)>;

struct DeclaredOp {
  std::string text;
  std::vector<DeclaredAxis> axes;  // These two are in the order of the schema's.
  std::vector<DeclaredArgument> arguments;
  std::vector<Formula> requirements;
  Evaluator evaluate;
};

// Throws, quoting the line, if the text has a mistake.
Op parse_op(const std::string& name, const std::string& text, Evaluator evaluate);

// From now on `op_named` finds it, in place of any earlier one of that name. It lasts.
const Op& add_own_op(Op op);

// Offsets and slots only say where a request lies, so its reference never sees them.
bool is_given_to_reference(const Schema& schema, const Parameter& parameter);

// Whether a declaration keeps all of the argument in a range, even the elements that are dead.
bool has_declared_range(const Op& op, std::string_view argument);

// What is wrong with one row that a kernel wrote, by the output's range and `distinct`.
std::string broken_output_row(const BoundCall& bound, const Parameter& output,
                              std::span<const double> row);

// The hooks of every such op.
std::string broken_declaration(const BoundCall& bound);
void draw_as_declared(Draw& draw);
void judge_as_declared(Request& request);

// `edited` is the call with only `kept` left of one axis. Cuts the axes that follow from that one.
Call with_derived_sizes(const BoundCall& before, const Axis& axis, const Selection& kept,
                        Call edited);

}  // namespace tightlane
