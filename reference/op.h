#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/declaration.h"
#include "core/schema.h"

namespace tightlane {

class BoundCall;
struct Contract;
struct DeclaredOp;
class Draw;
class Request;

// Fixes one named choice of a draw: a size, an option, a dtype, or 1 for an optional argument.
struct Pin {
  Pin(std::string key, std::int64_t size) : name(std::move(key)), number(size) {}
  Pin(std::string key, std::string option) : name(std::move(key)), text(std::move(option)) {}

  std::string name;
  std::int64_t number = 1;
  std::string text;
};

// A shape that a real model runs. Optional arguments that it does not pin are absent, and `act` is
// bfloat16 unless it pins "float32".
struct Production {
  std::string name;
  std::int64_t requests;  // A full batch.
  std::vector<Pin> pins;
};

// Gives the rule that a call breaks, or nothing.
using Rule = std::string (*)(const BoundCall&);

struct Op {
  Schema schema;
  void (*arrange)(Contract&) = nullptr;  // Changes the shapes that depend on a convention.
  Rule rejection = nullptr;              // What a validating kernel must refuse, beyond the schema.
  Rule precondition = nullptr;           // What no kernel is ever given.
  void (*reference)(Request&) = nullptr;
  // The reference is then given padded requests and the tail too, whatever `pad_output` is.
  bool handles_padding = false;
  void (*draw)(Draw&) = nullptr;
  std::vector<Production> production;
  std::shared_ptr<const DeclaredOp> declared;  // Of a user's own op: what its hooks work from.
};

std::span<const Op> all_ops();     // The catalogue.
std::vector<const Op*> own_ops();  // Those that sources have declared so far.
const Op& op_named(std::string_view name);

// An op as one kernel reads it.
struct Contract {
  // Throws if a convention or its value is unknown.
  Contract(const Op& of_op, const Conventions& chosen, Precision of_kernel = {});

  // Empty if the op has no such convention.
  std::string_view convention(std::string_view name) const;

  const Op* op;
  Schema schema;
  Conventions conventions;  // With every default filled in.
  Precision precision;
};

}  // namespace tightlane
