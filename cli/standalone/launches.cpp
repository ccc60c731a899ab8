// The part of a script that runs the steps, as suites/execute.cpp does.
#include <fmt/format.h>

#include "cli/standalone/lines.h"
#include "cli/standalone/literals.h"

namespace tightlane::standalone {
namespace {

class Launches {
 public:
  explicit Launches(const Subject& subject)
      : subject_(subject), adapter_(subject.adapter), mismatch_(subject.failure.mismatch) {}

  Lines write() {
    Lines lines = workspaces();
    for (int step = 0; step < count(); ++step) {
      const int first = step;
      Lines block;
      if (subject_.action(step) == Action::kLaunch) {
        block = whole_call(step, {.state = state_name(step)});
      } else if (subject_.action(step) == Action::kLate) {
        while (step + 1 < count() && subject_.action(step + 1) == Action::kOverlap) ++step;
        block = late(first, step + 1);
      } else {
        block = graph(step);
      }
      if (subject_.is_on_gpu) block.emplace_back("torch.cuda.synchronize()");
      append(lines, judged(block, first <= mismatch_.step && mismatch_.step <= step ? mismatch_.step
                                                                                    : first));
      lines.emplace_back();
    }
    return lines;
  }

 private:
  // Where a call finds its tensors and its state.
  struct Site {
    std::string buffers;  // Empty for the step's own.
    std::string state;
    bool gives_shapes = false;
  };

  int count() const { return static_cast<int>(subject_.steps().size()); }

  std::string numbered(const std::string& name, int step) const {
    return subject_.local(count() == 1 ? name : fmt::format("{}_{}", name, step));
  }
  std::string state_name(int step) const { return numbered(state_parameter_, step); }

  std::string workspace_name(int step) const {
    return subject_.local(subject_.action(step) == Action::kOverlap ? "other_workspace"
                                                                    : "workspace");
  }

  std::string workspace_size(int step) const {
    return adapter_.workspace_size ? call(*adapter_.workspace_size, step, {.gives_shapes = true})
                                   : std::to_string(adapter_.workspace_bytes);
  }

  std::string argument(const std::string& name, int step, const Site& site) const {
    if (name == state_parameter_) return site.state;
    if (name == "workspace") {
      const bool is_whole = count() == 1 || !adapter_.workspace_size;
      return workspace_name(step) + (is_whole ? "" : "[: " + workspace_size(step) + "]");
    }
    const Call& given = subject_.steps()[step].call;
    constexpr std::string_view kHost = "_host";
    if (!given.has(name) &&
        !(name.ends_with(kHost) && given.has(name.substr(0, name.size() - kHost.size())))) {
      return "None";
    }
    return site.buffers.empty() ? subject_.variable(step, name) : site.buffers + "." + name;
  }

  std::string call(const Function& function, int step, const Site& site) const {
    Lines given;
    for (const std::string& name : function.takes) {
      std::string value = argument(name, step, site);
      if (const std::int64_t spacing = subject_.spacing(step, name); spacing > 1)
        value = fmt::format("{}({}, {})", subject_.helpers.use("whole_pool"), value, spacing);
      if (site.gives_shapes && subject_.steps()[step].call.find_tensor(name) != nullptr)
        value = fmt::format("tuple({}.shape)", value);
      if (value != "None" || std::ranges::count(function.has_defaults, name) == 0)
        given.push_back(fmt::format("{}={}", name, value));
    }
    return fmt::format("{}({})", function.name, fmt::join(given, ", "));
  }

  Lines workspaces() const {
    if (!adapter_.takes("workspace")) return {};
    std::set<std::string> names;
    std::set<std::string> sizes;
    for (int step = 0; step < count(); ++step) {
      names.insert(workspace_name(step));
      sizes.insert(workspace_size(step));
    }
    const std::string size =
        sizes.size() == 1 ? *sizes.begin() : fmt::format("max({})", fmt::join(sizes, ", "));
    Lines lines;
    for (const std::string& name : names) {
      lines.push_back(adapter_.is_torch
                          ? fmt::format("{} = torch.zeros({}, dtype=torch.uint8{})", name, size,
                                        subject_.is_on_gpu ? ", device=\"cuda\"" : "")
                          : fmt::format("{} = np.zeros({}, np.uint8)", name, size));
    }
    return lines;
  }

  Lines preparation(int step, const Site& site, bool sets_up) const {
    Lines lines;
    if (const int fill = subject_.steps()[step].workspace;
        adapter_.takes("workspace") && fill != kLeftOver) {
      lines.push_back(fmt::format("{}[:] = 0x{:02X}", workspace_name(step), fill));
    }
    const std::optional<Function>& maker = adapter_.setup ? adapter_.setup : adapter_.plan;
    if (sets_up && maker && std::ranges::count(maker->takes, state_parameter_) > 0)
      lines.push_back(site.state + " = None");
    if (sets_up && adapter_.setup)
      lines.push_back(site.state + " = " + call(*adapter_.setup, step, site));
    if (adapter_.plan)
      lines.push_back((adapter_.setup ? "" : site.state + " = ") +
                      call(*adapter_.plan, step, site));
    return lines;
  }

  std::string run(int step, const Site& site) const {
    std::string text = call(adapter_.run, step, site);
    if (adapter_.returns.empty()) return text;
    Lines outputs;
    for (const std::string& name : adapter_.returns) outputs.push_back(argument(name, step, site));
    return fmt::format("{}([{}], {})", subject_.helpers.use("receive"), fmt::join(outputs, ", "),
                       text);
  }

  Lines whole_call(int step, const Site& site) const {
    Lines lines = preparation(step, site, true);
    lines.push_back(run(step, site));
    return lines;
  }

  std::string copy(const std::string& target, const std::string& source) const {
    return fmt::format("{}({}, {})", subject_.helpers.use("copy_batch"), target, source);
  }

  Lines graph(int step) {
    const std::string graph = subject_.local("graph");
    Lines lines;
    if (subject_.action(step) == Action::kCapture) {
      captured_ = {subject_.local("captured"), state_name(step)};
      lines = {"# Warm up and capture. A graph holds addresses, so each batch is copied to them.",
               fmt::format("{} = deepcopy({})", captured_.buffers, subject_.batch(step))};
      append(lines, whole_call(step, captured_));
      append(lines, {graph + " = torch.cuda.CUDAGraph()",
                     "with torch.cuda.graph(" + graph + "):", "    " + run(step, captured_)});
    }
    lines.push_back(copy(captured_.buffers, subject_.batch(step)));
    append(lines, preparation(step, captured_, false));
    append(lines, {graph + ".replay()", copy(subject_.batch(step), captured_.buffers)});
    return lines;
  }

  Lines late(int first, int end) const {
    const auto site = [&](int step) { return Site{numbered("buffers", step), state_name(step)}; };
    Lines lines;
    for (int step = first; step < end; ++step)
      lines.push_back(fmt::format("{} = deepcopy({})", site(step).buffers, subject_.batch(step)));
    lines.emplace_back("# Warm up: a first launch loads code, and so waits for every stream.");
    append(lines, whole_call(first, site(first)));
    const std::string streams = subject_.local("streams");
    lines.emplace_back("# Inputs arrive late on the stream, and outputs are read from it at once.");
    lines.push_back(
        fmt::format("{} = {}({})", streams, subject_.helpers.use("busy_streams"), end - first));
    for (int step = first; step < end; ++step) {
      lines.push_back(fmt::format("with torch.cuda.stream({}[{}]):", streams, step - first));
      append(lines, {copy(site(step).buffers, subject_.batch(step))}, 1);
      append(lines, preparation(step, site(step), step != first), 1);
      append(lines, {run(step, site(step))}, 1);
      append(lines, {copy(subject_.batch(step), site(step).buffers)}, 1);
    }
    return lines;
  }

  // Says what an exception means.
  Lines judged(const Lines& block, int step) const {
    const bool fails = step == mismatch_.step;
    const std::string error = subject_.local("error");
    const auto catching = [&](const Lines& types) {
      const std::string list = fmt::format("{}", fmt::join(types, ", "));
      return fmt::format("except {} as {}:", types.size() == 1 ? list : "(" + list + ")", error);
    };
    Lines handlers;
    if (!subject_.is_valid(step)) {
      const std::string reason =
          validate(BoundCall(subject_.kernel.contract, subject_.steps()[step].call)).reason;
      handlers = {
          catching(adapter_.refuses.empty() ? Lines{"ValueError"} : adapter_.refuses),
          fmt::format("    assert str({}), \"the kernel refuses without saying why\"", error),
          "else:",
          fmt::format("    raise AssertionError({})",
                      text_literal("the kernel accepts invalid input: " + reason))};
    } else if (fails && !adapter_.refuses.empty() && subject_.kernel.may_refuse_valid_input()) {
      handlers = {
          catching(adapter_.refuses),
          fmt::format("    print(\"The kernel refuses this input, as it may:\", {})", error)};
      // A write before a refusal is a fault, but may be the very write that a result needs.
      if (mismatch_.symptom == Symptom::kStray) append(handlers, assertion_lines(subject_), 1);
      handlers.emplace_back("    return");
    }
    const bool raises =
        mismatch_.symptom == Symptom::kFailed || mismatch_.symptom == Symptom::kRefused;
    if (fails && raises && subject_.is_valid(step)) {
      append(handlers,
             {"except ImportError:  # The kernel was not reached.", "    raise",
              catching({"Exception"}),
              fmt::format("    raise AssertionError(f\"valid input raises {{{0}!r}}\") from {0}",
                          error)});
    }
    if (handlers.empty()) return block;
    Lines lines{"try:"};
    append(lines, block, 1);
    append(lines, handlers);
    return lines;
  }

  const Subject& subject_;
  const Adapter& adapter_;
  const Mismatch& mismatch_;
  std::string state_parameter_ =
      subject_.kernel.schema().parameter("state") ? "kernel_state" : "state";
  Site captured_;
};

}  // namespace

Lines launch_lines(const Subject& subject) { return Launches(subject).write(); }

}  // namespace tightlane::standalone
