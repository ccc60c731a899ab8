#include "cli/standalone/literals.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <unordered_map>

namespace tightlane::standalone {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::int64_t kMostInFull = 32;  // Beyond this, a value that repeats is said once.
constexpr std::int64_t kMostWritten = 512;
constexpr std::size_t kMostNaNs = 64;

std::string python_of(const Json& value) {
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value ? "True" : "False";
  if (!value.is_structured()) return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::vector<std::string> items;
  for (const auto& item : value.items()) {
    items.push_back((value.is_object() ? text_literal(item.key()) + ": " : "") +
                    python_of(item.value()));
  }
  const std::string list = fmt::format("{}", fmt::join(items, ", "));
  return value.is_object() ? "{" + list + "}" : "[" + list + "]";
}

// The fewest digits that the type rounds to this element, also by way of float32.
std::string shortest(DType dtype, Code code) {
  const double value = decode(dtype, code);
  const bool is_short = value == std::trunc(value) && std::abs(value) < 1e6;
  if (dtype == DType::kFloat64 || !std::isfinite(value) || is_short) return real_literal(value);
  for (int digits = 1;; ++digits) {
    const double near = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
    if (std::abs(near) <= format_of(dtype).largest && encode(dtype, near) == code &&
        encode(dtype, static_cast<float>(near)) == code) {
      return real_literal(near);
    }
  }
}

class Contents {
 public:
  Contents(const Tensor& tensor, Helpers& helpers)
      : tensor_(tensor),
        helpers_(helpers),
        is_bits_(is_held_as_bits(tensor.dtype(), helpers.is_torch())),
        dtype_(dtype_literal(tensor.dtype(), helpers.is_torch())),
        shape_(fmt::format("[{}]", fmt::join(tensor.shape(), ", "))) {}

  std::string of_bytes(std::uint8_t byte) {
    return fmt::format("{}(0x{:02X}, {}, {})", helpers_.use("of_bytes"), byte, shape_, dtype_);
  }

  std::string from_case(int step, const std::string& name) {
    return fmt::format("{}({}, {}, {}, {})", helpers_.use("from_case"), step, text_literal(name),
                       shape_, dtype_);
  }

  std::string in_full(const std::string& dtype) const {
    std::int64_t next = 0;
    return fmt::format("{}({}, dtype={})", helpers_.is_torch() ? "torch.tensor" : "np.array",
                       nested(0, next), dtype);
  }

  // Empty if it would be too long.
  std::string written_out() {
    if (tensor_.size() == 0) return of_bytes(0);
    const std::span<const std::byte> bytes = tensor_.bytes();
    if (tensor_.size() > kMostInFull && std::ranges::count(bytes, bytes[0]) == std::ssize(bytes))
      return of_bytes(static_cast<std::uint8_t>(bytes[0]));
    std::unordered_map<Code, std::int64_t> counts;
    std::vector<std::string> nans;
    for (std::int64_t index = 0; index < tensor_.size(); ++index) {
      ++counts[tensor_.code(index)];
      if (!is_bits_ && std::isnan(tensor_.real(index))) nans.push_back(hex(tensor_.code(index)));
      if (std::ssize(counts) > kMostWritten) return {};
    }
    if (std::ranges::count(nans, nans.empty() ? "" : nans[0]) == std::ssize(nans) && !nans.empty())
      nans.resize(1);
    if (nans.size() > kMostNaNs) return {};
    // Dead memory gives a boolean other bytes than 0 and 1.
    const bool is_odd_bool =
        tensor_.dtype() == DType::kBool &&
        std::ranges::any_of(bytes, [](std::byte byte) { return byte > std::byte{1}; });
    const std::string dtype =
        is_odd_bool ? dtype_literal(DType::kUInt8, helpers_.is_torch()) : dtype_;
    const auto [common, repeats] = *std::ranges::max_element(counts, {}, [](const auto& count) {
      return std::pair(count.second, -std::abs(count.first / 2));
    });
    std::string text = values(common, tensor_.size() - repeats, dtype);
    if (text.empty()) return text;
    if (is_odd_bool) return fmt::format("{}.view({})", text, dtype_);
    const bool are_plain = nans == std::vector{hex(format_of(tensor_.dtype()).nan_code)};
    if (nans.empty() || are_plain) return text;
    return fmt::format("{}({}, [{}])", helpers_.use("with_nans"), text, fmt::join(nans, ", "));
  }

 private:
  // Only float64's codes can be negative.
  static std::string hex(Code code) { return fmt::format("{:#x}", code); }

  std::string element(Code code) const {
    if (is_bits_) return hex(code);
    return is_float(tensor_.dtype()) ? shortest(tensor_.dtype(), code) : std::to_string(code);
  }

  std::string nested(int axis, std::int64_t& next) const {
    if (axis == tensor_.rank()) return element(tensor_.code(next++));
    std::vector<std::string> items(tensor_.shape()[axis]);
    for (std::string& item : items) item = nested(axis + 1, next);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }

  std::string values(Code common, std::int64_t others, const std::string& dtype) {
    if (tensor_.size() > kMostInFull && others * 8 <= std::min(tensor_.size(), kMostWritten)) {
      std::vector<std::string> entries;
      for (std::int64_t index = 0; index < tensor_.size(); ++index) {
        if (tensor_.code(index) == common) continue;
        entries.push_back(
            fmt::format("({}): {}", index_literal(tensor_, index), element(tensor_.code(index))));
      }
      return fmt::format("{}({}, {}, {}, {{{}}})", helpers_.use("mostly"), element(common), shape_,
                         dtype, fmt::join(entries, ", "));
    }
    return tensor_.size() > kMostWritten ? "" : in_full(dtype);
  }

  const Tensor& tensor_;
  Helpers& helpers_;
  bool is_bits_;
  std::string dtype_;
  std::string shape_;
};

}  // namespace

std::string text_literal(std::string_view text) { return python_of(Json(text)); }

std::string real_literal(double value) {
  if (std::isnan(value)) return "nan";
  const std::string text = fmt::format("{}", value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string scalar_literal(const Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return real_literal(*real);
  if (const auto* text = std::get_if<std::string>(&value)) return text_literal(*text);
  if (const auto* flag = std::get_if<bool>(&value)) return python_of(*flag);
  return std::to_string(std::get<std::int64_t>(value));
}

std::string json_literal(const std::string& json) { return python_of(Json::parse(json)); }

std::string index_literal(const Tensor& tensor, std::int64_t element) {
  if (tensor.rank() == 0) return "()";
  return fmt::format("{}", fmt::join(tensor.position_of(element), ", "));
}

bool is_held_as_bits(DType dtype, bool is_torch) {
  return !is_torch && (is_fp8(dtype) || dtype == DType::kBFloat16);
}

std::string dtype_literal(DType dtype, bool is_torch) {
  if (is_torch) return fmt::format("torch.{}{}", is_fp8(dtype) ? "float8_" : "", name_of(dtype));
  if (is_held_as_bits(dtype, is_torch)) return is_fp8(dtype) ? "np.uint8" : "np.uint16";
  return fmt::format("np.{}{}", name_of(dtype), dtype == DType::kBool ? "_" : "");
}

std::string contents_literal(const Step& step, const std::string& name,
                             std::optional<int> stored_in, Helpers& helpers) {
  const Tensor& tensor = step.call.tensor(name);
  Contents contents(tensor, helpers);
  if (!tensor.has_contents()) return contents.of_bytes(step.sentinel);
  std::string text = contents.written_out();
  if (!text.empty()) return text;
  return stored_in ? contents.from_case(*stored_in, name)
                   : contents.in_full(dtype_literal(tensor.dtype(), helpers.is_torch()));
}

}  // namespace tightlane::standalone
