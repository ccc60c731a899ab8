#include "suites/calls.h"

#include <fmt/core.h>

#include <set>

#include "core/error.h"

namespace tightlane {
namespace {

constexpr int kFreeAttempts = 6;
constexpr int kAttemptsAtAModel = 24;
constexpr int kAttemptsForAModel = 20000;
constexpr int kUnhintedAttempts = 16;
constexpr int kRivalModels = 48;
constexpr int kAttemptsAtRivals = 3000;
constexpr std::size_t kMostListedSizes = 24;
constexpr std::uint32_t kSpareModels = 128;  // For a kernel whose sizes free draws rarely meet.

// Few models are drawn, so they take turns at being small and large.
constexpr std::array<double, 7> kModelBudgets{64, 2048, 256, 16384, 32, 512, 65536};

// What a few models should cover between them: each dtype, option and listed size.
std::set<std::string> traits_of(const Kernel& kernel, const Call& call) {
  std::set<std::string> traits;
  for (const Parameter& parameter : kernel.schema().parameters) {
    const std::string& name = parameter.name;
    traits.insert(name + (!call.has(name) ? " absent"
                          : parameter.kind == Kind::kTensor
                              ? fmt::format(" {}", name_of(call.tensor(name).dtype()))
                          : parameter.kind == Kind::kText                    ? " " + call.text(name)
                          : parameter.kind == Kind::kFlag && call.flag(name) ? " true"
                                                                             : ""));
  }
  const BoundCall bound(kernel.contract, call);
  for (const Formula* formula : {&kernel.declaration.sizes, &kernel.declaration.deploy}) {
    for (const std::string& name : formula->names()) {
      const std::optional<std::int64_t> size = size_named(bound, name);
      if (size && std::ranges::count(formula->constants(), *size) > 0)
        traits.insert(fmt::format("={} {}", name, *size));
    }
  }
  return traits;
}

}  // namespace

std::vector<std::uint8_t> fresh_choices(Random& random) {
  std::vector<std::uint8_t> bytes(kChoiceBytes);
  std::ranges::generate(bytes, [&] { return static_cast<std::uint8_t>(random.next()); });
  return bytes;
}

std::optional<Call> CallSource::attempt(Choices& choices, const Aim& aim,
                                        std::string& obstacle) const {
  try {
    Call call = draw_call(kernel_.contract, kernel_.declaration, choices, aim);
    Validity validity = admit(kernel_, call);
    if (validity.standing == Standing::kValid) {
      if (!aim.is_deployed || is_deployed(kernel_, call)) return call;
      validity.reason = fmt::format("it is deployed at `{}`", kernel_.declaration.deploy.text());
    }
    obstacle = std::move(validity.reason);
  } catch (const Oversized&) {
    if (obstacle.empty()) obstacle = "its sizes make a tensor too large";
  }
  return std::nullopt;
}

Call CallSource::draw(std::span<const std::uint8_t> bytes, Aim aim, std::uint32_t model) const {
  const Declaration& declared = kernel_.declaration;
  aim.is_deployed = aims_at_deployment(model);
  std::string obstacle;
  if (Choices choices(bytes); !declared.jit) {
    if (auto call = attempt(choices, aim, obstacle)) return std::move(*call);
  }
  Random random(Hash().add(std::as_bytes(bytes)).value());
  for (int tried = 1; tried < kFreeAttempts && !declared.jit; ++tried) {
    const std::vector<std::uint8_t> other = fresh_choices(random);
    Choices choices(other);
    if (auto call = attempt(choices, aim, obstacle)) return std::move(*call);
  }
  return draw_of(model_numbered(declared.jit ? model : model % kSpareModels), random, aim);
}

Call CallSource::draw_of(const Model& model, Random& random, Aim aim) const {
  const BoundCall sample(kernel_.contract, model.sample);
  aim.model = &model;
  std::optional<Call> unlike;
  std::string obstacle;
  for (int tried = 0; tried < kAttemptsAtAModel; ++tried) {
    // Only the op knows which of its chances shape the call, so more and more are the model's.
    aim.kept_chances = tried / (kAttemptsAtAModel / 2.0);
    const std::vector<std::uint8_t> bytes = fresh_choices(random);
    Choices choices(bytes);
    std::optional<Call> call = attempt(choices, aim, obstacle);
    if (!call) continue;
    unlike = std::move(call);
    if (of_one_model(BoundCall(kernel_.contract, *unlike), sample)) break;
  }
  if (!unlike) return model.sample;
  // A scalar is often compiled in too. One that must follow the batch fails the test below.
  for (const Argument& argument : model.sample.arguments) {
    const bool is_free = kernel_.schema().parameter(argument.name)->role == Role::kData;
    if (!kernel_.declaration.jit || argument.tensor() != nullptr || !is_free ||
        !unlike->has(argument.name) || unlike->value(argument.name) == argument.value)
      continue;
    Call edited = *unlike;
    edited.set(argument.name, argument.value);
    if (admit(kernel_, edited).standing == Standing::kValid) unlike = std::move(edited);
  }
  return std::move(*unlike);
}

bool CallSource::aims_at_deployment(std::uint32_t model) const {
  return !kernel_.declaration.deploy.empty() && model % 2 == 1;
}

std::uint32_t CallSource::models_for_listed_sizes() const {
  const Declaration& declared = kernel_.declaration;
  const auto listed = [](const Formula& formula) {
    return std::min(formula.constants().size(), kMostListedSizes);
  };
  return std::max(listed(declared.sizes), listed(declared.deploy)) *
         (declared.deploy.empty() ? 1 : 2);
}

const Model& CallSource::model_numbered(std::uint32_t number) const {
  const std::lock_guard lock(mutex_);
  // One that is compiled has few models, so each is chosen with an eye on those before it.
  for (std::uint32_t next = kernel_.declaration.jit ? models_.size() : number; next <= number;
       ++next) {
    if (!models_.contains(next)) models_.emplace(next, find_model(next));
  }
  return models_.at(number);
}

Model CallSource::find_model(std::uint32_t number) const {
  std::set<std::string> covered;
  for (const auto& [earlier, model] : models_) {
    if (kernel_.declaration.jit && aims_at_deployment(earlier) == aims_at_deployment(number))
      covered.merge(traits_of(kernel_, model.sample));
  }
  Random random(Hash().add(seed_).add(kernel_.name).add(number).value());
  std::string obstacle;
  std::optional<Model> best;
  std::int64_t best_novelty = -1;
  int rivals = kernel_.declaration.jit ? kRivalModels : 1;
  for (int tried = 0; rivals > 0 && tried < (best ? kAttemptsAtRivals : kAttemptsForAModel);
       ++tried) {
    Model model;
    const Aim aim{.budget = kModelBudgets.at(number % kModelBudgets.size()),
                  .is_deployed = aims_at_deployment(number),
                  .takes_hints = tried >= kUnhintedAttempts,
                  .record = &model};
    const std::vector<std::uint8_t> bytes = fresh_choices(random);
    Choices choices(bytes);
    std::optional<Call> call = attempt(choices, aim, obstacle);
    if (!call) continue;
    --rivals;
    std::int64_t novelty = 0;
    for (const std::string& trait : traits_of(kernel_, *call))
      novelty += covered.contains(trait) ? 0 : trait.starts_with('=') ? 100 : 1;  // Sizes first.
    if (novelty <= best_novelty) continue;
    model.sample = std::move(*call);
    best = std::move(model);
    best_novelty = novelty;
  }
  if (best) return std::move(*best);
  throw Error("no call of {} was found that kernel {} takes; the last one failed because {}",
              kernel_.schema().name, kernel_.name, obstacle);
}

std::optional<Call> CallSource::draw_production(Choices& choices, const Aim& aim) const {
  std::string obstacle;
  return attempt(choices, aim, obstacle);
}

}  // namespace tightlane
