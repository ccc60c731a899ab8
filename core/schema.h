// An op's arguments as data. Roles on axes and arguments are all that checks, the shrinker and the
// reports know of an op.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/dtype.h"

namespace tightlane {

enum class AxisRole : std::uint8_t {
  kFeature,
  kRequest,   // Index i belongs to request i.
  kToken,     // Rows packed by an offsets or a block argument.
  kSlot,      // A pool: an index argument gives each request its entry.
  kPool,      // Pages or a table, which the reference indexes itself. Requests may share entries.
  kCapacity,  // A reused buffer, whose length may differ from tensor to tensor.
};

struct Axis {
  std::string name;  // "C"
  std::string noun;  // "channel"
  AxisRole role = AxisRole::kFeature;
  bool may_be_empty = role != AxisRole::kFeature;
  bool follows_batch = false;  // A feature axis that is no constant of a model: a table's width.
  bool holds_pages = false;    // A pool that is as large as memory allows.
};

// One extent of a tensor, such as "N", "C+E" or "B+1".
struct Extent {
  Extent(const char* formula);  // NOLINT(google-explicit-constructor): shapes read as lists.

  std::string text;
  std::vector<std::string> axes;
  std::int64_t constant = 0;
};

class TypeSet {
 public:
  constexpr TypeSet() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a type is the set of itself.
  constexpr TypeSet(DType dtype) : bits_(1U << static_cast<int>(dtype)) {}

  // One of float32, bfloat16 and float16, the same for every such tensor of a call.
  static constexpr TypeSet act() { return TypeSet(kActBit); }

  constexpr TypeSet operator|(TypeSet other) const { return TypeSet(bits_ | other.bits_); }
  constexpr bool names(DType dtype) const { return (bits_ & TypeSet(dtype).bits_) != 0; }
  constexpr bool has_act() const { return (bits_ & kActBit) != 0; }

 private:
  static constexpr unsigned kActBit = 1U << kFormats.size();
  constexpr explicit TypeSet(unsigned bits) : bits_(bits) {}

  unsigned bits_ = 0;
};

inline constexpr TypeSet kAct = TypeSet::act();
inline constexpr TypeSet kF32 = DType::kFloat32;
inline constexpr TypeSet kF64 = DType::kFloat64;
inline constexpr TypeSet kI32 = DType::kInt32;
inline constexpr TypeSet kI64 = DType::kInt64;
inline constexpr TypeSet kU8 = DType::kUInt8;
inline constexpr TypeSet kBoolean = DType::kBool;
inline constexpr TypeSet kFp8 =
    TypeSet(DType::kE4m3fn) | DType::kE4m3fnuz | DType::kE5m2 | DType::kE5m2fnuz;

// In the order of `Value`'s alternatives.
enum class Kind : std::uint8_t { kTensor, kInteger, kReal, kFlag, kText };

enum class Direction : std::uint8_t { kIn, kOut, kInOut };

enum class Role : std::uint8_t {
  kData,
  kOffsets,  // [requests + 1]: where each request's rows start on the target axis.
  kBlock,    // A scalar: each request has this many rows on the target axis.
  kRanges,   // [requests + 1]: each request's entries on another axis. None marks it as padding.
  kCount,    // A scalar: how many leading entries of the target axis are in use.
  kIndex,    // Positions on the target axes, row-major. Negative values name nothing.
  kSlots,    // Such positions for each request. If all are the `pad_slot` sentinel, it is padding.
  kLengths,  // A length for each request, of which 0 marks it as padding.
};

struct Parameter {
  std::string name;
  Kind kind = Kind::kTensor;
  Direction direction = Direction::kIn;
  TypeSet types;
  std::vector<Extent> extents;
  std::vector<std::string> options;  // Of a text.
  Role role = Role::kData;
  std::vector<std::string> targets;
  std::string type_source;  // An earlier argument whose dtype this one must have.
  std::string overwritten;  // An input whose buffer this output may be.
  bool is_on_host = false;
  bool is_optional = false;
  bool has_any_shape = false;
  bool may_lack_last_axis = false;

  Parameter optional() &&;
  Parameter on_host() &&;  // An input that the launcher can read, and so reject.
  Parameter may_overwrite(std::string input) &&;
  Parameter any_shape() &&;  // Its extents then name its last axes.
  Parameter last_axis_optional() &&;
  Parameter typed_as(std::string source) &&;
  Parameter as(Role new_role, std::vector<std::string> axes) &&;
};

Parameter in(std::string name, TypeSet types, std::vector<Extent> extents);
Parameter out(std::string name, TypeSet types, std::vector<Extent> extents);
Parameter inout(std::string name, TypeSet types, std::vector<Extent> extents);
Parameter scalar(std::string name, Kind kind);
Parameter one_of(std::string name, std::vector<std::string> options);

struct Convention {
  std::string name;
  std::vector<std::string> values;  // The first is the default.
  const char* meaning = "";
  // Under any value but the default, these tensors have their last two axes swapped.
  std::vector<std::string> transposes;
};

struct Schema {
  std::string name;
  std::string summary;
  std::string definition;     // Markdown: the formula, ownership and invalid input.
  bool on_host = false;       // Its tensors are in host memory, so bad contents can be rejected.
  bool is_validator = false;  // To refuse or not is its result, so every kernel of it validates.
  std::vector<Axis> axes;
  std::vector<Parameter> parameters;
  std::vector<Convention> conventions;

  int axis_index(std::string_view axis_name) const;  // -1 if there is none.
  const Axis& axis(std::string_view axis_name) const { return axes.at(axis_index(axis_name)); }
  // The axis that makes up the whole of `extent`, if one does.
  const Axis* sole_axis(const Extent& extent) const;
  const Axis* leading_axis(const Parameter& of) const;
  // The position of the first axis with this role; -1 if there is none.
  int position_of(const Parameter& in, AxisRole role) const;
  const Axis* axis_with(AxisRole role) const;
  // If not, a call is one request.
  bool has_requests() const { return axis_with(AxisRole::kRequest) || axis_with(AxisRole::kToken); }

  bool is_on_host(const Parameter& of) const { return on_host || of.is_on_host; }
  const Parameter* parameter(std::string_view parameter_name) const;
  const Parameter* parameter_with(Role role) const;
  // The index argument that gives each request its entry on a pool's axis.
  const Parameter& index_into(const Axis& pool) const;

  const Convention* convention(std::string_view convention_name) const;
};

}  // namespace tightlane
