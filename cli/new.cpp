// Writes a starting point for a kernel, from a template in starters/ and the op's schema.
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "cli/commands.h"
#include "cli/shell_words.h"
#include "core/error.h"
#include "core/files.h"
#include "core/process.h"
#include "reference/op.h"
#include "reports/text.h"
#include "suites/manual.h"

namespace tightlane {
namespace {

constexpr unsigned char kNumPy[] = {
#embed "starters/numpy.py.in" suffix(, 0)
};
constexpr unsigned char kTriton[] = {
#embed "starters/triton.py.in" suffix(, 0)
};
constexpr unsigned char kTorchOnHost[] = {
#embed "starters/torch_on_host.py.in" suffix(, 0)
};
constexpr unsigned char kCuda[] = {
#embed "starters/cuda.cu.in" suffix(, 0)
};
constexpr unsigned char kCppOnHost[] = {
#embed "starters/cpp_on_host.cu.in" suffix(, 0)
};

using Words = std::vector<std::string>;

std::string joined(const Words& words, std::string_view between) {
  return fmt::format("{}", fmt::join(words, between));
}

// With commas, on as many lines as it needs.
std::string listed(const Words& words, std::size_t indent) {
  constexpr std::size_t kColumns = 96;
  std::string text;
  std::size_t column = indent;
  for (const std::string& word : words) {
    if (!text.empty()) {
      const bool fits = column + word.size() + 2 <= kColumns;
      text += fits ? ", " : ",\n" + std::string(indent, ' ');
      column = fits ? column + 2 : indent;
    }
    text += word;
    column += word.size();
  }
  return text;
}

std::string commented(const std::string& text, const std::string& marker) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);)
    lines.push_back(line.empty() ? marker : fmt::format("{} {}", marker, line));
  while (lines.back() == marker) lines.pop_back();
  return joined(lines, "\n");
}

// "out: act [N, D], optional"
std::string note_on(const Parameter& parameter) {
  std::string note = type_of(parameter);
  std::erase(note, '`');
  if (parameter.kind == Kind::kTensor) {
    constexpr std::array kUses{"", "writes ", "updates "};
    note = kUses.at(static_cast<int>(parameter.direction)) + shape_of(parameter) + " " + note;
  }
  if (parameter.is_on_host) note += "; on the host";
  if (!parameter.overwritten.empty()) note += "; may be " + parameter.overwritten;
  return parameter.is_optional ? note + "; may be absent" : note;
}

std::string python_text(const std::string& text) { return '"' + text + '"'; }

std::string cpp_type(const Parameter& parameter) {
  constexpr std::array kScalars{"", "int64_t", "double", "bool", "std::string_view"};
  if (parameter.kind != Kind::kTensor) return kScalars.at(static_cast<int>(parameter.kind));
  // The starter declares float32 activations. Where a choice is left, the elements have no type.
  constexpr std::array<std::string_view, kFormats.size()> kElements{
      "float", "void", "void",    "double",  "void", "void",
      "void",  "void", "int32_t", "int64_t", "bool", "uint8_t"};
  std::string_view element = parameter.types.has_act() ? "float" : "";
  for (std::size_t index = 0; index < kFormats.size(); ++index) {
    if (parameter.types.names(static_cast<DType>(index)))
      element = element.empty() || element == kElements.at(index) ? kElements.at(index) : "void";
  }
  return fmt::format("{}{}", parameter.direction == Direction::kIn ? "const " : "", element);
}

std::string cpp_getter(const Parameter& parameter) {
  constexpr std::array kGetters{"", "integer", "real", "boolean", "text"};
  const std::string name = python_text(parameter.name);
  if (parameter.kind == Kind::kTensor) {
    return fmt::format("call.{}tensor<{}>({})", parameter.is_optional ? "optional_" : "",
                       cpp_type(parameter), name);
  }
  std::string getter =
      fmt::format("call.{}({})", kGetters.at(static_cast<int>(parameter.kind)), name);
  if (!parameter.is_optional) return getter;
  return fmt::format("call.has({}) ? {} : {}()", name, getter, cpp_type(parameter));
}

// The tensor whose first axis a starter's grid covers.
std::string rows_of(const Schema& schema) {
  const auto rank = [&](const Parameter& parameter) {
    const Axis* axis = schema.leading_axis(parameter);
    const bool has_lanes =
        axis != nullptr && (axis->role == AxisRole::kToken || axis->role == AxisRole::kRequest);
    return std::tuple(parameter.kind == Kind::kTensor, !parameter.is_optional,
                      !parameter.has_any_shape, has_lanes, parameter.direction != Direction::kIn);
  };
  return std::ranges::max_element(schema.parameters, {}, rank)->name;
}

std::string starter(const unsigned char* pattern, const Schema& schema, const std::string& file,
                    bool is_cpp) {
  const std::string marker = is_cpp ? "//" : "#";
  Words quoted, keywords, parameters, fields, getters, pointers;
  for (const Parameter& parameter : schema.parameters) {
    const std::string& name = parameter.name;
    quoted.push_back(python_text(name));
    keywords.push_back(fmt::format("{0}={0}", name));
    parameters.push_back(fmt::format("    {},  # {}", name, note_on(parameter)));
    const bool is_tensor = parameter.kind == Kind::kTensor;
    const std::string type = cpp_type(parameter);
    fields.push_back(fmt::format("  {} {};  // {}",
                                 is_tensor ? "tightlane::View<" + type + ">" : type, name,
                                 note_on(parameter)));
    getters.push_back(fmt::format("      .{} = {},", name, cpp_getter(parameter)));
    if (is_tensor && !parameter.is_on_host) pointers.push_back(name);
  }
  Words axes;
  for (const Axis& axis : schema.axes) axes.push_back(axis.name + " " + axis.noun);
  Words conventions, choices;
  for (const Convention& convention : schema.conventions) {
    conventions.push_back(
        fmt::format("{}: {}", python_text(convention.name), python_text(convention.values[0])));
    choices.push_back(fmt::format("{}: {}", convention.name, joined(convention.values, " | ")));
  }
  std::string about =
      schema.summary + "\n\n" + schema.definition.substr(schema.definition.find_first_not_of('\n'));
  while (about.ends_with('\n')) about.pop_back();
  if (!axes.empty()) about += "\n\nAxes: " + listed(axes, 6) + ".";
  if (!choices.empty()) {
    about += fmt::format("\n\nConventions, which `tightlane explain {}` describes:\n    {}",
                         schema.name, joined(choices, "\n    "));
  }
  return fmt::format(
      fmt::runtime(reinterpret_cast<const char*>(pattern)), fmt::arg("op", schema.name),
      fmt::arg("file", file), fmt::arg("about", commented(about, marker)),
      fmt::arg("conventions", listed(conventions, is_cpp ? 22 : 15)),
      fmt::arg("parameters", joined(parameters, "\n")), fmt::arg("keywords", listed(keywords, 8)),
      fmt::arg("pointers", listed(pointers, 8)), fmt::arg("rows", rows_of(schema)),
      fmt::arg("arguments", listed(quoted, 18)), fmt::arg("fields", joined(fields, "\n")),
      fmt::arg("getters", joined(getters, "\n")));
}

}  // namespace

int run_new(const Options& options) {
  const Schema& schema = op_named(options.topic).schema;
  const std::filesystem::path named = options.sources.empty() ? "" : options.sources.front();
  std::string language = options.language;
  if (language.empty()) language = named.extension() == ".cu" ? "cuda" : "numpy";
  const bool is_cpp = language == "cuda";
  const std::string extension = is_cpp ? ".cu" : ".py";
  const std::filesystem::path path =
      named.empty()
          ? std::filesystem::path(fmt::format("my_{}{}{}", schema.name,
                                              language == "triton" ? "_triton" : "", extension))
          : named;
  if (path.extension() != extension)
    throw Error("a {} kernel goes in a {} file, not in {}", language, extension, path.string());

  const unsigned char* pattern = language == "numpy" ? kNumPy
                                 : schema.on_host    ? (is_cpp ? kCppOnHost : kTorchOnHost)
                                                     : (is_cpp ? kCuda : kTriton);
  const std::string word = shell_path(path);
  const std::string text = starter(pattern, schema, printable(word), is_cpp);
  // Creating it claims the name, so that no file is ever replaced.
  if (Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666)).number() < 0) {
    if (errno == EEXIST) throw Error("{} exists; name another file after the op", path.string());
    throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
  }
  write_file(path, text);
  fmt::print("Wrote {}. Check it with:\n  tightlane check {}\n", printable(path.string()), word);
  return 0;
}

}  // namespace tightlane
