#include "cli/standalone/script.h"

#include <fmt/format.h>

#include "cli/standalone/lines.h"
#include "cli/standalone/literals.h"
#include "reports/text.h"

namespace tightlane {
namespace standalone {
namespace {

constexpr std::size_t kColumns = 100;
constexpr int kCompileSeconds = 120;
constexpr int kTries = 10;
constexpr int kTriesAtASkew = 1000;  // Shrinking leaves it only just significant.

// Breaks a long line before an assertion's message, and after commas that lie between brackets.
std::string wrapped(const std::string& line) {
  const std::size_t margin = line.find_first_not_of(' ');
  const std::size_t message = std::min(line.find(", f\""), line.find(", \""));
  if (line.size() > kColumns && line.find("assert ") == margin && message != std::string::npos) {
    const std::string indent(margin, ' ');
    return wrapped(line.substr(0, message) + ", (") + indent + "    " + line.substr(message + 2) +
           "\n" + indent + ")\n";
  }
  std::string text;
  std::size_t start = 0;  // Of what has not been written.
  std::size_t indent = 0;
  std::size_t comma = 0;
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at < line.size() && (is_quoted || line[at] != '#'); ++at) {
    const char letter = line[at];
    if (letter == '"') is_quoted = !is_quoted;
    if (letter == '\\') ++at;
    if (!is_quoted) {
      if (std::string_view("([{").find(letter) != std::string::npos) ++depth;
      if (std::string_view(")]}").find(letter) != std::string::npos) --depth;
    }
    if (indent + at - start >= kColumns && comma > start) {
      text += line.substr(start, comma - start) + "\n" + std::string(indent = margin + 4, ' ');
      start = comma + 1;
    }
    if (!is_quoted && depth > 0 && letter == ',' && line[at + 1] == ' ') comma = at + 1;
  }
  return text + line.substr(start) + "\n";
}

std::string joined(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += wrapped(line);
  return text;
}

std::string heading(const Finding& finding) {
  // The first two lines could name an encoding, so they hold no text of a kernel's.
  Lines lines{"This script fails while the fault below is there, and exits 0 once it is fixed.", "",
              fmt::format("{} ({}): {}", finding.kernel, finding.op, finding.message)};
  append(lines, finding.details, 1);
  lines.push_back(fmt::format("Case: {}. Check: {}.", finding.shrunk_size, finding.check));
  std::string text;
  for (const std::string& line : lines)
    text += line.empty() ? "#\n" : "# " + printable(line) + "\n";
  return text + "\n";
}

// The kernel's source, with what `rest` imports besides.
std::string with_imports(const Subject& subject, const std::string& rest) {
  Lines imports;
  const auto add = [&](const std::string& module, const Lines& names) {
    Lines used;
    std::ranges::copy_if(names, std::back_inserter(used),
                         [&](const std::string& name) { return has_word(rest, name); });
    if (!used.empty())
      imports.push_back(fmt::format("from {} import {}", module, fmt::join(used, ", ")));
  };
  add("copy", {"deepcopy"});
  add("math", {"inf", "isnan", "nan"});
  add("types", {"SimpleNamespace"});
  const std::string& source = subject.adapter.source;
  const std::string library = subject.adapter.is_torch ? "import torch" : "import numpy as np";
  if (("\n" + source).find("\n" + library + "\n") == std::string::npos) imports.push_back(library);
  const std::size_t first = source.starts_with("from __future__") ? source.find('\n') + 1 : 0;
  const bool opens_with_import =
      source.compare(first, 7, "import ") == 0 || source.compare(first, 5, "from ") == 0;
  return source.substr(0, first) + joined(imports) + (opens_with_import ? "" : "\n\n") +
         source.substr(first);
}

std::string program(const Subject& subject, const Target& target) {
  const Mismatch& mismatch = subject.failure.mismatch;
  Helpers& helpers = subject.helpers;
  Lines body = tensor_lines(subject);
  if (mismatch.symptom == Symptom::kHang) {
    const auto seconds = static_cast<std::int64_t>(std::ceil(target.timeout.count()));
    body.push_back(fmt::format("{}({})", helpers.use("limit_time"),
                               seconds + (subject.kernel.declaration.jit ? kCompileSeconds : 0)));
  }
  const std::uint8_t sentinel = subject.steps()[mismatch.step].sentinel;
  if (mismatch.symptom == Symptom::kOutOfBounds) {
    body.push_back(fmt::format("{} = {}(0x{:02X})", subject.local("guards"),
                               helpers.use("guard_new_memory"), sentinel));
  }
  append(body, launch_lines(subject));
  const bool was_refused =
      mismatch.symptom == Symptom::kStray && subject.is_valid(mismatch.step) &&
      subject.failure.outcome.steps[mismatch.step].status == wire::Status::kRefused;
  if (!was_refused) append(body, assertion_lines(subject));
  while (body.back().empty()) body.pop_back();

  Lines start;
  if (subject.adapter.may_allocate) {
    // The worker cannot replace PyTorch's host allocator, and has it give NaN.
    const bool gives_nan = subject.adapter.is_torch && !subject.is_on_gpu;
    start.push_back(fmt::format("{}(0x{:02X})", helpers.use("poison_new_memory"),
                                gives_nan ? kDefaultSentinel : sentinel));
  }
  if (subject.adapter.is_torch && subject.adapter.may_allocate)
    start.emplace_back("torch.set_grad_enabled(False)");
  if (const std::string& settings = subject.failure.failing.settings; settings.size() > 2)
    start.push_back(fmt::format("{}({})", helpers.use("pin_autotuner"), json_literal(settings)));
  if (!start.empty()) start.insert(start.end(), {"", ""});

  const std::string main = helpers.free_name("main");
  Lines lines{fmt::format("def {}():", main)};
  append(lines, body, 1);
  append(lines, {"", ""});
  append(lines, start);
  lines.emplace_back("if __name__ == \"__main__\":");
  const bool is_by_chance = !subject.failure.recurs || mismatch.symptom == Symptom::kDiffers ||
                            mismatch.symptom == Symptom::kSkewed ||
                            subject.action(mismatch.step) >= Action::kLate;
  if (mismatch.ends_worker()) {
    lines.push_back(fmt::format("    {}({})", helpers.use("in_own_process"), main));
  } else if (is_by_chance) {
    lines.push_back(fmt::format("    for _ in range({}):  # It may not show at once.",
                                mismatch.symptom == Symptom::kSkewed ? kTriesAtASkew : kTries));
    lines.push_back(fmt::format("        {}()", main));
  } else {
    lines.push_back(fmt::format("    {}()", main));
  }
  const std::string own = joined(lines);
  return with_imports(subject, own) + "\n\n" + helpers.definitions() + own;
}

}  // namespace
}  // namespace standalone

Script standalone_script(const Target& target, const Kernel& kernel, const Failure& shrunk,
                         const Finding& finding) {
  const auto is_python = [](const Kernel& each) { return !each.declaration.script.empty(); };
  if (std::ranges::any_of(kernel.members, is_python))
    return {.why_not = "a scenario calls several kernels, with the harness's own code in between"};
  if (!is_python(kernel)) return {};
  if (shrunk.mismatch.symptom == Symptom::kLacksArguments)
    return {.why_not = "the kernel cannot be called"};
  const standalone::Adapter adapter(kernel.declaration.script);
  if (!adapter.why_not.empty()) return {.why_not = adapter.why_not};

  std::vector<std::string> taken = adapter.names;
  for (const Parameter& parameter : kernel.schema().parameters) taken.push_back(parameter.name);
  standalone::Helpers helpers(adapter.is_torch, std::move(taken));
  const bool is_on_gpu = target.is_gpu() && !kernel.runs_on_host();
  return {.text = standalone::heading(finding) +
                  standalone::program({kernel, shrunk, adapter, helpers, is_on_gpu}, target)};
}

}  // namespace tightlane
