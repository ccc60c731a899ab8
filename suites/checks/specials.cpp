#include <algorithm>

#include "suites/checks/checks.h"

namespace tightlane {
namespace {

// In one element, a few, a whole row, or all that a request read at once.
void plant(Call& call, const Span& read, Random& random) {
  Tensor& tensor = tensor_of(call, read);
  const auto special = [&] { return special_code(call, tensor, read.begin, random); };
  const std::int64_t row = tensor.rank() > 1 ? std::min(tensor.shape().back(), read.count) : 1;
  switch (random.below(5)) {
    case 0:
      return tensor.set_code(random.pick({read.begin, read.end() - 1}), special());
    case 1:
      return tensor.fill_code(read.begin + random.below(read.count / row) * row, row, special());
    case 2:
      return tensor.fill_code(read.begin, read.count, special());
    default:
      for (auto left = random.pick({1, 1, 3, 16}); left > 0; --left) {
        tensor.set_code(read.begin + random.below(read.count), special());
      }
  }
}

bool twist(Case& twisted, const Kernel& kernel, Random& random) {
  Call& call = twisted.steps.back().call;
  // By argument, or those that are read in many pieces would get all the attention.
  std::vector<std::vector<Span>> reads(call.arguments.size());
  for (const Span& read : run_reference(BoundCall(kernel.contract, call)).reads) {
    if (read.is_result_bearing) reads[read.argument].push_back(read);
  }
  std::erase_if(reads, [](const std::vector<Span>& spans) { return spans.empty(); });
  bool planted = false;
  for (auto left = random.between(1, 3); left > 0 && !reads.empty(); --left) {
    planted |= try_edit(call, kernel, 4, [&](Call& edited) {
      const std::vector<Span>& spans = reads[random.below(std::ssize(reads))];
      plant(edited, spans[random.below(std::ssize(spans))], random);
    });
  }
  return planted;
}

bool explains(const Evidence& evidence) {
  for (const Evidence::ValidStep& valid : evidence.valid_steps) {
    const Call& call = valid.step->call;
    // The range that every format of the call holds as normal numbers.
    double least = power_of_two(format_of(DType::kFloat32).least_exponent);
    double largest = format_of(DType::kFloat32).largest;
    for (const Argument& argument : call.arguments) {
      if (argument.tensor() == nullptr || !is_float(argument.tensor()->dtype())) continue;
      const Format& format = format_of(argument.tensor()->dtype());
      least = std::max(least, power_of_two(format.least_exponent));
      largest = std::min(largest, format.largest);
    }
    const auto is_special = [&](double value) {
      if (value == 0) return std::signbit(value);
      return !(std::abs(value) >= least && std::abs(value) < largest / 2);
    };
    if (std::ranges::any_of(valid.ownership.reads,
                            [&](const Span& read) { return any_value(call, read, is_special); })) {
      return true;
    }
  }
  return false;
}

}  // namespace

const Check kSpecials{
    "specials", "NaN, infinities, denormals and each format's limits give the contract's result.",
    nullptr, twist, explains};

}  // namespace tightlane
