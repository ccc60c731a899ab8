#include "reference/declared/answers.h"

#include <unordered_map>

#include "core/error.h"
#include "reference/declared/slices.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr std::size_t kMostRememberedBytes = 64 << 20;

// Most twists change few requests of a case, or none, and each asks what the case reads.
struct Memory {
  std::unordered_map<std::uint64_t, std::shared_ptr<const wire::Answer>> answers;
  std::size_t bytes = 0;
};

wire::Question question_of(const BoundCall& bound) {
  Ownership unused;
  const Request request(bound, unused, nullptr);
  const auto plain = [](const Rounding& each) {
    return TightlaneRounding{each.relative, each.underflow, each.largest};
  };
  const Precision& precision = bound.contract().precision;
  wire::Question question{.act = bound.act(),
                          .accumulator = plain(request.accumulator()),
                          .intermediate = plain(request.intermediate()),
                          .dot_bits = precision.dot_bits,
                          .cuts_to_tf32 = precision.products != Products::kExact};
  question.op.assign(bound.schema().name);
  return question;
}

template <typename T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

void hash_slice(Hash& hash, const Argument& argument, wire::Slice slice) {
  const Tensor* tensor = argument.tensor();
  if (tensor == nullptr) return;
  const std::int64_t width = tensor->element_bytes();
  for_each_run(slice, [&](std::int64_t begin, std::int64_t count) {
    if (tensor->has_contents()) hash.add(tensor->bytes().subspan(begin * width, count * width));
  });
  slice.first = 0;
  hash.add(bytes_of(slice));
}

// Of all that the requests have in common.
Hash hash_of(const BoundCall& bound, const Questions& questions) {
  const wire::Question& common = questions.common;
  Hash hash;
  hash.add(reinterpret_cast<std::uintptr_t>(bound.contract().op));
  hash.add(bytes_of(common.accumulator)).add(bytes_of(common.intermediate));
  hash.add(common.dot_bits).add(common.cuts_to_tf32 ? 1 : 0);
  hash_signature(hash, bound.call());
  for (const Argument* argument : questions.arguments) {
    const Parameter& parameter = *bound.schema().parameter(argument->name);
    if (!divides_among_requests(bound.schema(), parameter))
      hash_slice(hash, *argument, slice_of(bound, parameter, {}));
  }
  return hash;
}

// No kernel could meet both fates.
void require_one_writer(const BoundCall& bound, const Answers& answers) {
  std::vector<bool> is_shared;
  is_shared.reserve(answers.given.size());
  for (const Parameter* parameter : answers.given)
    is_shared.push_back(!divides_among_requests(bound.schema(), *parameter));
  std::vector<wire::Run> writes;
  for (const auto& answer : answers.of_request) {
    if (answer == nullptr) continue;
    std::ranges::copy_if(answer->writes, std::back_inserter(writes),
                         [&](const wire::Run& run) { return is_shared[run.argument]; });
  }
  std::ranges::sort(writes, {},
                    [](const wire::Run& run) { return std::pair(run.argument, run.begin); });
  const auto clash = std::ranges::adjacent_find(writes, [](const auto& run, const auto& next) {
    return run.argument == next.argument && run.begin + run.count > next.begin;
  });
  if (clash == writes.end()) return;
  throw Error(
      "the reference of op {} writes one element of {} for two requests; give it the request axis, "
      "or write it through an index that is `unique`",
      bound.schema().name, answers.given[clash->argument]->name);
}

}  // namespace

bool is_given_to_reference(const Schema& schema, const Parameter& parameter) {
  if (parameter.targets.empty()) return true;
  const AxisRole target = schema.axis(parameter.targets[0]).role;
  return target != AxisRole::kToken && target != AxisRole::kSlot;
}

Answers answers_for(const BoundCall& bound) {
  thread_local Memory memory;
  if (memory.bytes > kMostRememberedBytes) memory = {};
  const Schema& schema = bound.schema();
  Answers answers;
  Questions questions{question_of(bound)};
  for (const Parameter& parameter : schema.parameters) {
    if (!bound->has(parameter.name) || !is_given_to_reference(schema, parameter)) continue;
    answers.given.push_back(&parameter);
    questions.arguments.push_back(&bound->arguments[bound->index_of(parameter.name)]);
  }

  const Hash common = hash_of(bound, questions);
  const Batch batch(bound);
  std::vector<std::uint64_t> keys(batch.lanes.size());
  std::unordered_map<std::uint64_t, std::int64_t> asked;
  std::vector<wire::Slice> slices(answers.given.size());
  for (const Lane& lane : batch.lanes) {
    if (lane.padded) continue;
    Hash hash = common;
    for (std::size_t index = 0; index < slices.size(); ++index) {
      slices[index] = slice_of(bound, *answers.given[index], lane);
      if (divides_among_requests(schema, *answers.given[index]))
        hash_slice(hash, *questions.arguments[index], slices[index]);
    }
    const std::uint64_t key = keys[lane.request] = hash.value();
    if (memory.answers.contains(key) || !asked.try_emplace(key, questions.requests).second)
      continue;
    questions.slices.insert(questions.slices.end(), slices.begin(), slices.end());
    ++questions.requests;
  }

  std::vector<wire::Answer> fresh;
  if (!asked.empty()) fresh = bound.contract().op->declared->evaluate(bound, questions);
  for (const auto& [key, position] : asked) {
    wire::Answer& answer = fresh[position];
    memory.bytes += sizeof answer + std::span(answer.numbers).size_bytes() +
                    std::span(answer.reads).size_bytes() + std::span(answer.writes).size_bytes();
    memory.answers[key] = std::make_shared<const wire::Answer>(std::move(answer));
  }
  for (const Lane& lane : batch.lanes)
    answers.of_request.push_back(lane.padded ? nullptr : memory.answers[keys[lane.request]]);
  require_one_writer(bound, answers);
  return answers;
}

}  // namespace tightlane
