#include "suites/calls.h"

#include "core/error.h"

namespace tightlane {
namespace {

constexpr int kFreeAttempts = 6;
constexpr int kAttemptsAtAModel = 24;
constexpr int kAttemptsForAModel = 20000;
constexpr int kUnhintedAttempts = 16;
constexpr std::uint32_t kSpareModels = 128;  // For a kernel whose sizes free draws rarely meet.

// Few models are drawn, so they take turns at being small and large.
constexpr std::array<double, 7> kModelBudgets{64, 2048, 256, 16384, 32, 512, 65536};

std::vector<std::uint8_t> fresh_choices(Random& random) {
  std::vector<std::uint8_t> bytes(kChoiceBytes);
  std::ranges::generate(bytes, [&] { return static_cast<std::uint8_t>(random.next()); });
  return bytes;
}

}  // namespace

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
  aim.is_deployed = !declared.deploy.empty() && model % 2 == 1;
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
  return draw_of(model_numbered(declared.jit ? model : model % kSpareModels, aim), random, aim);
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

const Model& CallSource::model_numbered(std::uint32_t number, Aim aim) const {
  const std::lock_guard lock(mutex_);
  if (const auto known = models_.find(number); known != models_.end()) return known->second;
  Random random(Hash().add(seed_).add(kernel_.name).add(number).value());
  std::string obstacle;
  for (int tried = 0; tried < kAttemptsForAModel; ++tried) {
    Model model;
    aim = {.budget = kModelBudgets.at(number % kModelBudgets.size()),
           .is_deployed = aim.is_deployed,
           .takes_hints = tried >= kUnhintedAttempts,
           .record = &model};
    const std::vector<std::uint8_t> bytes = fresh_choices(random);
    Choices choices(bytes);
    std::optional<Call> call = attempt(choices, aim, obstacle);
    if (!call) continue;
    model.sample = std::move(*call);
    return models_[number] = std::move(model);
  }
  throw Error("no call of {} was found that kernel {} takes; the last one failed because {}",
              kernel_.schema().name, kernel_.name, obstacle);
}

std::optional<Call> CallSource::draw_production(Choices& choices, const Aim& aim) const {
  std::string obstacle;
  return attempt(choices, aim, obstacle);
}

}  // namespace tightlane
