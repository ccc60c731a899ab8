#include "core/case_file.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "core/error.h"
#include "core/files.h"

namespace tightlane {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr std::uint64_t kMaxHeaderBytes = 16 << 20;
constexpr int kMaxNesting = 16;

void add_placement(Json& fields, const Placement& placement) {
  if (!placement.gaps.empty()) fields["gaps"] = placement.gaps;
  if (placement.offset != 0) fields["offset"] = placement.offset;
  if (!placement.order.empty()) fields["order"] = placement.order;
  if (placement.far_stride != 0) fields["far_stride"] = placement.far_stride;
  if (placement.relocates) fields["relocates"] = true;
  if (!placement.overwrites.empty()) fields["overwrites"] = placement.overwrites;
}

class CaseWriter {
 public:
  std::string write(const Case& saved) {
    Json steps = Json::array();
    for (const Step& step : saved.steps) {
      Json arguments = Json::object();
      for (const Argument& argument : step.call.arguments) {
        arguments[argument.name] = describe(argument, step, steps.size());
      }
      steps.push_back({{"action", name_of(step.action)},
                       {"sentinel", step.sentinel},
                       {"dead_fill", step.dead_fill},
                       {"schedule", step.schedule},
                       {"arguments", arguments}});
      if (step.tuning != 0) steps.back()["tuning"] = step.tuning;
      if (step.workspace != 0)
        steps.back()["workspace"] =
            step.workspace == kLeftOver ? Json("left over") : Json(step.workspace);
    }
    Json metadata{{"format", kFormatVersion},
                  {"op", saved.op},
                  {"kernel", saved.kernel},
                  {"conventions", saved.conventions},
                  {"steps", steps}};
    if (!saved.settings.empty()) metadata["settings"] = saved.settings;
    if (!saved.choices.empty()) {
      metadata["choices"] = {{"generator", kGeneratorVersion}, {"bytes", saved.choices}};
    }
    header_["__metadata__"] = {
        {"tightlane", metadata.dump(-1, ' ', false, Json::error_handler_t::replace)}};
    std::string header = header_.dump();
    header.resize((header.size() + 7) / 8 * 8, ' ');
    const std::uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data_;
  }

 private:
  Json describe(const Argument& argument, const Step& step, std::size_t step_index) {
    return std::visit(
        [&]<typename T>(const T& value) -> Json {
          if constexpr (std::is_same_v<T, Tensor>) {
            Json fields{{"dtype", name_of(value.dtype())}, {"shape", value.shape()}};
            if (value.has_contents()) fields["data"] = store(argument.name, value, step_index);
            if (const Tensor* expected = step.expected.find_tensor(argument.name)) {
              fields["expected"] = store("expected." + argument.name, *expected, step_index);
            }
            add_placement(fields, value.placement());
            return fields;
          } else if constexpr (std::is_same_v<T, double>) {
            return std::isfinite(value)
                       ? Json(value)
                       : Json{{"real", fmt::format("{}", std::isnan(value) ? kNaN : value)}};
          } else {
            return value;
          }
        },
        argument.value);
  }

  std::string store(const std::string& name, Tensor tensor, std::size_t step_index) {
    tensor.place({});
    auto& versions = stored_[name];
    for (const auto& [key, earlier] : versions) {
      if (earlier == tensor) return key;
    }
    std::string key = versions.empty() ? name : fmt::format("{}.{}", name, step_index);
    const auto bytes = tensor.bytes();
    header_[key] = {{"dtype", format_of(tensor.dtype()).stored_as},
                    {"shape", tensor.shape()},
                    {"data_offsets", {data_.size(), data_.size() + bytes.size()}}};
    data_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    versions.emplace_back(key, std::move(tensor));
    return key;
  }

  Json header_ = Json::object();
  std::string data_;
  std::map<std::string, std::vector<std::pair<std::string, Tensor>>> stored_;
};

Json parse(const std::string& text) {
  // Copying a value recurses as deep as it nests.
  return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxNesting) throw Error("its JSON nests deeper than {} levels", kMaxNesting);
    return true;
  });
}

// A misspelt field would otherwise be left out in silence.
void check_fields(const Json& object, std::string_view what,
                  std::initializer_list<std::string_view> required,
                  std::initializer_list<std::string_view> optional) {
  for (const std::string_view name : required) {
    if (!object.contains(name)) throw Error("{} lacks `{}`", what, name);
  }
  for (const auto& field : object.items()) {
    if (std::ranges::count(required, field.key()) + std::ranges::count(optional, field.key()) ==
        0) {
      throw Error("{} has the unknown field `{}`", what, field.key());
    }
  }
}

std::int64_t integer_up_to(const Json& number, std::int64_t most, std::string_view what) {
  if (!number.is_number_unsigned() || number.get<std::uint64_t>() > std::uint64_t(most)) {
    throw Error("{} is {}, not an integer from 0 to {}", what, number.dump(), most);
  }
  return number;
}

Shape extents_of(const Json& list, const std::string& what) {
  if (!list.is_array() || list.size() > kMaxRank) {
    throw Error("{} is not a list of at most {} integers", what, kMaxRank);
  }
  Shape extents;
  for (const Json& extent : list) extents.push_back(integer_up_to(extent, kMaxCaseBytes, what));
  return extents;
}

class CaseReader {
 public:
  explicit CaseReader(const std::filesystem::path& path) : file_(path, std::ios::binary) {
    std::error_code failure;
    const std::uint64_t size = std::filesystem::file_size(path, failure);
    if (failure || !file_) throw Error("{}", failure ? failure.message() : std::strerror(errno));
    std::uint64_t length = 0;
    file_.read(reinterpret_cast<char*>(&length), sizeof length);
    if (!file_ || length > size - sizeof length) {
      throw Error("it is truncated, or not a safetensors file");
    }
    if (length > kMaxHeaderBytes) throw Error("its header is past the limit of 16 MiB");
    std::string header(length, '\0');
    file_.read(header.data(), std::ssize(header));
    header_ = parse(header);
    data_begin_ = static_cast<std::int64_t>(sizeof length + length);
    data_bytes_ = static_cast<std::int64_t>(size) - data_begin_;
  }

  Case read() {
    const Json::json_pointer key("/__metadata__/tightlane");
    if (!header_.contains(key)) throw Error("it has no `tightlane` metadata");
    const Json metadata = parse(header_[key]);
    if (metadata.contains("format") && metadata["format"] != kFormatVersion) {
      throw Error("it has format {}, and this release reads format {}",
                  metadata.at("format").dump(), kFormatVersion);
    }
    check_fields(metadata, "its metadata", {"format", "op", "steps"},
                 {"kernel", "conventions", "choices", "settings"});
    Case loaded{.op = metadata.at("op"),
                .kernel = metadata.value("kernel", ""),
                .conventions = metadata.value("conventions", Conventions{}),
                .settings = metadata.value("settings", "")};
    const Json& steps = metadata.at("steps");
    if (steps.empty() || steps.size() > kMaxSteps) {
      throw Error("it has {} steps, not 1 to {}", steps.size(), kMaxSteps);
    }
    for (const Json& step : steps) loaded.steps.push_back(read_step(step));
    if (!loaded.steps_fit())
      throw Error(
          "a replay follows no capture of the same shapes, or another step lacks the one before "
          "it");
    if (metadata.value(Json::json_pointer("/choices/generator"), 0) == kGeneratorVersion) {
      metadata.at("choices").at("bytes").get_to(loaded.choices);
    }
    return loaded;
  }

 private:
  Step read_step(const Json& fields) {
    check_fields(fields, "a step", {"arguments"},
                 {"action", "sentinel", "dead_fill", "schedule", "workspace", "tuning"});
    const std::string action = fields.value("action", "launch");
    const auto* known = std::ranges::find(kActionNames, action);
    if (known == kActionNames.end()) throw Error("`{}` is not an action", action);
    const auto byte = [&](const char* name, std::uint64_t fallback) {
      return static_cast<std::uint8_t>(
          integer_up_to(fields.value(name, Json(fallback)), 255, name));
    };
    Step step{.action = static_cast<Action>(known - kActionNames.begin()),
              .sentinel = byte("sentinel", kDefaultSentinel),
              .dead_fill = byte("dead_fill", kDefaultDeadFill),
              .schedule = fields.value("schedule", std::uint64_t{0}),
              .workspace = fields.value("workspace", Json()) == "left over" ? kLeftOver
                                                                            : byte("workspace", 0),
              .tuning = static_cast<std::uint32_t>(
                  integer_up_to(fields.value("tuning", Json(0U)), UINT32_MAX, "tuning"))};
    for (const auto& [name, value] : fields.at("arguments").items()) {
      if (value.contains("dtype")) {
        Tensor tensor = read_shell(name, value);
        if (value.contains("expected")) step.expected.set(name, filled(tensor, value["expected"]));
        step.call.set(name, value.contains("data") ? filled(tensor, value["data"]) : tensor);
      } else {
        step.call.set(name, read_scalar(name, value));
      }
    }
    // Writers may order the arguments as they like.
    std::ranges::sort(step.call.arguments, {}, &Argument::name);
    return step;
  }

  static Value read_scalar(const std::string& name, const Json& value) {
    if (value.is_boolean()) return value.get<bool>();
    if (value.is_number_integer()) return value.get<std::int64_t>();
    if (value.is_number()) return value.get<double>();
    if (value.is_string()) return value.get<std::string>();
    for (const double real : {kNaN, kInfinity, -kInfinity}) {
      if (value == Json{{"real", fmt::format("{}", real)}}) return real;
    }
    throw Error("argument `{}` is neither a scalar nor a tensor", name);
  }

  // A tensor's type, shape and placement.
  Tensor read_shell(const std::string& name, const Json& fields) {
    check_fields(
        fields, name, {"dtype", "shape"},
        {"data", "expected", "gaps", "offset", "order", "far_stride", "overwrites", "relocates"});
    const auto dtype = dtype_named(fields["dtype"].get<std::string>());
    if (!dtype) throw Error("`{}` has the unknown dtype {}", name, fields["dtype"].dump());
    const Shape shape = extents_of(fields.at("shape"), "the shape of " + name);
    Placement placement{
        extents_of(fields.value("gaps", Json::array()), "a gap of " + name),
        integer_up_to(fields.value("offset", Json(0U)), kMaxCaseBytes, "the offset of " + name),
        extents_of(fields.value("order", Json::array()), "the order of " + name),
        integer_up_to(fields.value("far_stride", Json(0U)), kMaxFarBytes,
                      "the far stride of " + name),
        fields.value("overwrites", ""),
        fields.value("relocates", false)};
    Shape axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    if (!placement.order.empty() && (!std::ranges::is_permutation(placement.order, axes) ||
                                     placement.order.back() != axes.back())) {
      throw Error("the order of `{}` must list each axis once, and the last one last", name);
    }
    if (!placement.gaps.empty() &&
        (placement.gaps.size() != shape.size() || placement.gaps.back())) {
      throw Error("`{}` needs a gap for each axis, and 0 for the last", name);
    }
    double elements = 1;  // Not an integer, which could wrap.
    for (const std::int64_t axis :
         std::views::reverse(placement.order.empty() ? axes : placement.order)) {
      if (!placement.gaps.empty()) elements += static_cast<double>(placement.gaps[axis]);
      elements *= std::max(static_cast<double>(shape[axis]), 1.0);
    }
    placed_bytes_ += (elements + static_cast<double>(placement.offset)) * format_of(*dtype).bytes;
    if (placed_bytes_ > kMaxCaseBytes) throw Error("its tensors are past the limit of 16 GiB");
    Tensor tensor = Tensor::output(*dtype, shape);
    tensor.place(std::move(placement));
    return tensor;
  }

  Tensor filled(const Tensor& shell, const std::string& key) {
    if (!header_.contains(key)) throw Error("it lacks the tensor `{}`", key);
    const Json& stored = header_[key];
    if (stored.at("dtype").get<std::string>() != format_of(shell.dtype()).stored_as ||
        stored.at("shape").get<Shape>() != shell.shape()) {
      throw Error("tensor `{}` is not of the dtype and shape that the metadata gives", key);
    }
    const Shape range = extents_of(stored.at("data_offsets"), "an offset of " + key);
    const std::int64_t bytes = shell.size() * shell.element_bytes();
    if (range.size() != 2 || range[1] - range[0] != bytes || range[1] > data_bytes_) {
      throw Error("tensor `{}` is truncated", key);
    }
    Tensor tensor = Tensor::zeros(shell.dtype(), shell.shape());
    tensor.place(shell.placement());
    file_.seekg(data_begin_ + range[0]);
    if (!file_.read(reinterpret_cast<char*>(tensor.mutable_bytes().data()), bytes)) {
      throw Error("tensor `{}` cannot be read", key);
    }
    return tensor;
  }

  std::ifstream file_;
  Json header_;
  std::int64_t data_begin_ = 0;
  std::int64_t data_bytes_ = 0;
  double placed_bytes_ = 0;
};

}  // namespace

void save_case(const Case& saved, const std::filesystem::path& path) {
  write_file(path, CaseWriter().write(saved));
}

Case load_case(const std::filesystem::path& path) {
  try {
    return CaseReader(path).read();
  } catch (const std::exception& cause) {
    throw Error("cannot open the case {}: {}", path.string(), cause.what());
  }
}

}  // namespace tightlane
