#include "suites/compose.h"

#include <fmt/core.h>

#include <algorithm>

#include "suites/describe.h"
#include "suites/image.h"

namespace tightlane {
namespace {

bool can_play(const Kernel& kernel, const Scenario& scenario, const std::string& op) {
  const Conventions usual = Contract(*kernel.contract.op, {}).conventions;
  const auto needed = scenario.needs.find(op);
  const auto takes = std::bind_front(&Declaration::takes, &kernel.declaration);
  if (needed != scenario.needs.end() && !std::ranges::all_of(needed->second, takes)) return false;
  return kernel.schema().name == op && missing_arguments(kernel).empty() &&
         kernel.declaration.unavailable.empty() &&
         std::ranges::all_of(kernel.contract.conventions, [&](const auto& chosen) {
           return chosen.second == usual.at(chosen.first) ||
                  std::ranges::count(scenario.indifferent_to, chosen.first) > 0 ||
                  (chosen.first == "query_padding" && chosen.second == "any");
         });
}

// The lead itself; or a chosen kernel of its module; or the in-tree one. Never another module's,
// which a replay would not have.
const Kernel* player_of(const Scenario& scenario, const std::string& op, const Kernel& lead,
                        const std::vector<Kernel>& chosen, const std::vector<Kernel>& available) {
  if (can_play(lead, scenario, op)) return &lead;
  for (const Kernel& kernel : chosen) {
    if (kernel.module.path == lead.module.path && can_play(kernel, scenario, op)) return &kernel;
  }
  for (const Kernel& kernel : available) {
    const bool is_in_tree = !kernel.module.is_users && kernel.module.defect.empty();
    if (is_in_tree && can_play(kernel, scenario, op)) return &kernel;
  }
  return nullptr;
}

Kernel composite_of(const Scenario& scenario, const Kernel& lead, std::vector<Kernel> members) {
  const Kernel& first = members.front();
  Declaration declaration{.precision = {.intermediate = DType::kFloat32}, .capturable = false};
  for (const Parameter& parameter : scenario.op.schema.parameters) {
    if (std::ranges::count(scenario.without, parameter.name) > 0) continue;
    if (!parameter.is_optional || first.declaration.takes(parameter.name))
      declaration.arguments.push_back(parameter.name);
  }
  for (const Kernel& member : members) {
    std::erase_if(declaration.dtypes, [&](DType dtype) {
      return std::ranges::count(member.declaration.dtypes, dtype) == 0;
    });
    const Precision& own = member.declaration.precision;
    if (own.intermediate != DType::kFloat32) declaration.precision.intermediate = own.intermediate;
    if (own.accumulator != DType::kFloat32) declaration.precision.accumulator = own.accumulator;
    declaration.precision.products = std::max(declaration.precision.products, own.products);
  }
  if (scenario.roundings > 0) {
    declaration.conventions = first.declaration.conventions;
    declaration.precision.slack = scenario.roundings;
    if (members.size() > 1) declaration.precision.intermediate.reset();  // Parts pass on as act.
  }
  Contract contract(scenario.op, declaration.conventions, declaration.precision);
  return {scenario.op.schema.name + (lead.module.is_users ? ":" + lead.name : ""),
          -1,
          lead.module,
          std::move(declaration),
          std::move(contract),
          &scenario,
          std::move(members)};
}

// Ends a scenario at the call that went wrong.
struct Halt {
  std::optional<Death> death;
  StepOutcome outcome;
};

class JudgingEngine : public Engine {
 public:
  JudgingEngine(Worker& worker, const Kernel& composite) : worker_(worker), composite_(composite) {}

  Call launch(std::string_view op, const Call& call) override {
    return run(member(op), {.steps = {{.call = call}}});
  }

  Call replay(std::string_view op, const Call& call) override {
    const Kernel& kernel = member(op);
    if (!why_not_capturable(kernel).empty()) return launch(op, call);
    const auto captured = std::ranges::find_if(
        captured_, [&](const Call& earlier) { return same_but_for_contents(earlier, call); });
    if (captured == captured_.end())
      return run(kernel, {.steps = {{Action::kCapture, captured_.emplace_back(call)}}});
    return run(kernel, {.steps = {{Action::kCapture, *captured}, {Action::kReplay, call}}});
  }

 private:
  const Kernel& member(std::string_view op) const {
    return *std::ranges::find(composite_.members, op, [](const Kernel& kernel) {
      return std::string_view(kernel.schema().name);
    });
  }

  Call run(const Kernel& kernel, const Case& part) {
    const auto halt = [&](wire::Status status, const std::string& cause) {
      return Halt{.outcome = {status, status == wire::Status::kRefused
                                          ? fmt::format("{}: {}", kernel.name, cause)
                                          : fmt::format("in call {}, of {}, {}", calls_,
                                                        kernel.name, cause)}};
    };
    ++calls_;
    Call call = part.steps.back().call;
    if (const Validity validity = admit(kernel, call); validity.standing != Standing::kValid)
      throw halt(wire::Status::kRefused, validity.reason);
    const Outcome outcome = execute(worker_, kernel, {&part, 1}).front();
    if (outcome.death) throw Halt{outcome.death};
    const Verdict verdict = judge(kernel, part, outcome);
    if (verdict.mismatch)
      throw halt(wire::Status::kFailed,
                 describe_mismatch(kernel.contract, part, *verdict.mismatch));
    if (verdict.refusal) throw halt(wire::Status::kRefused, *verdict.refusal);

    const Observation observation(part.steps.back(), outcome.steps.back().image);
    for (int index = 0; index < std::ssize(call.arguments); ++index) {
      Argument& argument = call.arguments[index];
      if (kernel.schema().parameter(argument.name)->direction == Direction::kIn) continue;
      Tensor after = Tensor::zeros(argument.tensor()->dtype(), argument.tensor()->shape());
      std::copy_n(observation.dense(index), after.bytes().size(), after.mutable_bytes().begin());
      argument.value = std::move(after);
    }
    return call;
  }

  Worker& worker_;
  const Kernel& composite_;
  std::vector<Call> captured_;
  int calls_ = 0;
};

}  // namespace

std::vector<Kernel> compose_scenarios(const std::vector<Kernel>& chosen,
                                      const std::vector<Kernel>& available) {
  std::vector<Kernel> composites;
  for (const Scenario& scenario : all_scenarios()) {
    for (const Kernel& lead : chosen) {
      const auto is_its_own = [&](const Kernel& made) {
        return made.scenario == &scenario &&
               std::ranges::count(made.members, lead.index, &Kernel::index) > 0;
      };
      const auto plays = [&](const std::string& op) { return can_play(lead, scenario, op); };
      if (std::ranges::none_of(scenario.members, plays) ||
          std::ranges::any_of(composites, is_its_own))
        continue;
      std::vector<Kernel> members;
      for (const std::string& op : scenario.members) {
        const Kernel* player = player_of(scenario, op, lead, chosen, available);
        if (player != nullptr) members.push_back(*player);
      }
      if (members.size() < scenario.members.size()) continue;
      Kernel composite = composite_of(scenario, lead, std::move(members));
      if (!composite.declaration.dtypes.empty()) composites.push_back(std::move(composite));
    }
  }
  return composites;
}

Outcome perform(Worker& worker, const Kernel& composite, const Case& script) {
  Outcome outcome;
  std::vector<std::byte> images;
  for (const Step& step : script.steps) {
    Step after = step;
    StepOutcome& result = outcome.steps.emplace_back();
    try {
      JudgingEngine engine(worker, composite);
      const Call done =
          composite.scenario->perform(BoundCall(composite.contract, step.call), engine);
      for (Argument& argument : after.call.arguments) {
        if (composite.schema().parameter(argument.name)->direction == Direction::kIn) continue;
        const Placement placement = argument.tensor()->placement();
        argument.value = done.value(argument.name);
        argument.tensor()->place(placement);
      }
    } catch (const Halt& halt) {
      if (halt.death) {
        outcome.steps.clear();
        outcome.death = halt.death;
        return outcome;
      }
      result = halt.outcome;
    }
    const ImageLayout layout(after.call);
    images.resize(images.size() + layout.bytes);
    write_image(after, layout, &images.end()[-layout.bytes]);
    result.image = std::span(images).last(layout.bytes);  // Only its size lasts.
  }
  std::span<const std::byte> rest = images;
  for (StepOutcome& step : outcome.steps) {
    step.image = rest.first(step.image.size());
    rest = rest.subspan(step.image.size());
  }
  outcome.keep();
  return outcome;
}

}  // namespace tightlane
