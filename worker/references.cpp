#include "worker/references.h"

#include <map>

#include "core/error.h"
#include "core/nearest.h"

namespace tightlane {
namespace {

struct Written {
  std::int32_t position;
  std::int64_t time;
  TightlaneNumber number;
};

// What one request does with one argument.
struct Use {
  const wire::Argument* argument;
  std::span<const std::byte> bytes;  // Empty for a pure output.
  std::vector<wire::Run> reads;
  std::vector<Written> writes;
  std::int64_t time = 0;
  bool writes_are_settled = true;

  // Sorted, and only the last for each element.
  const std::vector<Written>& settled_writes() {
    if (!std::exchange(writes_are_settled, true)) {
      std::ranges::sort(writes, {},
                        [](const Written& one) { return std::pair(one.position, -one.time); });
      writes.erase(std::ranges::unique(writes, {}, &Written::position).begin(), writes.end());
    }
    return writes;
  }
};

// The ABI's functions work on the one request that is running.
struct Running {
  DType act;
  std::vector<TightlanePart> parts;
  std::vector<Use> uses;
  wire::Text<TIGHTLANE_REFERENCE_MESSAGE_BYTES> message;
  std::string misuse;  // No exception may cross the C interface.

  Use& use_of(const TightlanePart* part) { return uses[part - parts.data()]; }
};

Running* running = nullptr;

bool lie_inside(const TightlanePart& part, std::span<const std::int32_t> positions) {
  std::uint32_t highest = 0;
  for (const std::int32_t position : positions)
    highest = std::max<std::uint32_t>(highest, position);
  if (positions.empty() || highest < part.elements) return true;
  running->misuse = fmt::format("it addresses `{}` outside its shape", part.name);
  return false;
}

void read_input(const TightlanePart* part, const std::int32_t* positions, std::int64_t count,
                double* values) {
  Use& use = running->use_of(part);
  if (count > 0 && use.bytes.empty())
    running->misuse = fmt::format("it reads `{}` where it has not written it", part->name);
  if (use.bytes.empty() || !lie_inside(*part, {positions, positions + count})) return;
  const DType dtype = use.argument->dtype;
  for (std::int64_t first = 0, end = 1; first < count; first = end++) {
    while (end < count && positions[end] == positions[end - 1] + 1) ++end;
    const std::int64_t begin = positions[first];
    load_reals(dtype, &use.bytes[begin * format_of(dtype).bytes], end - first, values + first);
    use.reads.push_back({.begin = begin, .count = end - first});
  }
}

void read_output(const TightlanePart* part, const std::int32_t* positions, std::int64_t count,
                 TightlaneNumber* numbers) {
  const std::vector<Written>& writes = running->use_of(part).settled_writes();
  for (std::int64_t index = 0; index < count; ++index) {
    const auto found = std::ranges::lower_bound(writes, positions[index], {}, &Written::position);
    if (found != writes.end() && found->position == positions[index]) {
      numbers[index] = found->number;
    } else {
      double value = 0;
      read_input(part, &positions[index], 1, &value);
      numbers[index] = {value, value, value};
    }
  }
}

void write(const TightlanePart* part, const std::int32_t* positions, std::int64_t count,
           const TightlaneNumber* numbers) {
  if (part->is_output == 0) running->misuse = fmt::format("it writes the input `{}`", part->name);
  if (!lie_inside(*part, {positions, positions + count})) return;
  Use& use = running->use_of(part);
  for (std::int64_t index = 0; index < count; ++index) {
    use.writes_are_settled &= use.writes.empty() || use.writes.back().position < positions[index];
    use.writes.push_back({positions[index], ++use.time, numbers[index]});
  }
}

std::int32_t type_named(const char* name) {
  std::map<std::string, DType, std::less<>> types{{"act", running->act}};
  for (std::size_t index = 0; index < kFormats.size(); ++index)
    types.emplace(kFormats.at(index).name, static_cast<DType>(index));
  for (const Use& use : running->uses) {
    if (use.argument->kind == kTightlaneTensor)
      types.emplace(use.argument->name.view(), use.argument->dtype);
  }
  std::erase_if(types, [](const auto& entry) {
    return !is_float(entry.second) || entry.second == DType::kFloat64;
  });
  if (const auto found = types.find(name); found != types.end())
    return static_cast<std::int32_t>(found->second);
  running->message.assign(
      fmt::format("`{}` is not a float dtype or a tensor of one{}", name,
                  suggestion(name, types, [](const auto& entry) { return entry.first; })));
  return -1;
}

TightlaneRounding rounding_of(std::int32_t type) {
  const Format& format = kFormats.at(type);
  return {half_spacing(format, 1), half_spacing(format, 0), format.largest};
}

double round_to_type(std::int32_t type, double value) {
  const Format& format = kFormats.at(type);
  const double rounded = std::isfinite(value) ? round_to(format, value) : value;
  return std::isinf(rounded) && format.bytes == 1 ? kNaN : rounded;
}

// Runs that touch or overlap become one. They must come sorted.
void append(std::vector<wire::Run>& runs, const wire::Run& run) {
  if (runs.empty() || runs.back().argument != run.argument ||
      runs.back().begin + runs.back().count < run.begin) {
    runs.push_back(run);
  } else {
    runs.back().count = std::max(runs.back().count, run.begin + run.count - runs.back().begin);
  }
}

wire::Answer collect(Running& request) {
  wire::Answer answer;
  for (std::int64_t index = 0; index < std::ssize(request.uses); ++index) {
    Use& use = request.uses[index];
    const std::int64_t first = request.parts[index].first;
    std::ranges::sort(use.reads, {}, &wire::Run::begin);
    for (const wire::Run& run : use.reads)
      append(answer.reads, {index, run.begin - first, run.count});
    for (const Written& written : use.settled_writes()) {
      append(answer.writes, {index, written.position - first, 1});
      answer.numbers.push_back(written.number);
    }
  }
  return answer;
}

TightlanePart part_of(const wire::Argument& argument, const wire::Slice& slice, bool is_output) {
  const bool is_tensor = argument.kind == kTightlaneTensor;
  return {
      .name = argument.name.c_str(),
      .kind = argument.kind,
      .is_float = (is_tensor ? is_float(argument.dtype) : argument.kind == kTightlaneReal) ? 1 : 0,
      .is_boolean = argument.dtype == DType::kBool ? 1 : 0,
      .is_output = is_output ? 1 : 0,
      .rank = static_cast<std::int32_t>(slice.rank),
      .first = slice.first,
      .elements = product(std::span(argument.shape).first(argument.rank)),
      .shape = slice.shape.data(),
      .strides = slice.strides.data(),
      .integer = argument.integer,
      .real = argument.real,
      .text = argument.text.c_str()};
}

}  // namespace

void answer_question(wire::Control& control, std::byte* data, std::span<const LoadedOp> ops) {
  wire::Tape tape(data);
  const wire::Question& question = tape.get<wire::Question>()[0];
  const auto loaded = std::ranges::find(ops, question.op.view(),
                                        [](const LoadedOp& each) { return each.op->name; });
  if (loaded == ops.end()) throw Error("its source no longer declares it");
  const TightlaneOp* op = loaded->op;
  const std::span arguments = tape.get<wire::Argument>();
  const std::span is_output = tape.get<std::uint8_t>();
  std::vector<Use> unused;
  for (const wire::Argument& argument : arguments)
    unused.push_back({&argument, tape.get<std::byte>()});

  Running request{question.act};
  running = &request;
  for (std::span slices = tape.get<wire::Slice>(); !slices.empty();
       slices = slices.subspan(arguments.size())) {
    request.uses = unused;
    request.parts.clear();
    for (std::size_t index = 0; index < arguments.size(); ++index)
      request.parts.push_back(part_of(arguments[index], slices[index], is_output[index] != 0));
    const TightlaneRequest raw{request.parts.data(),
                               static_cast<std::int32_t>(request.parts.size()),
                               op->context,
                               request.message.letters.data(),
                               question.accumulator,
                               question.intermediate,
                               question.dot_bits,
                               question.cuts_to_tf32 ? 1 : 0,
                               read_input,
                               read_output,
                               write,
                               type_named,
                               rounding_of,
                               round_to_type};
    const std::int32_t status = op->reference(&raw);
    if (!request.misuse.empty()) throw Error("{}", request.misuse);
    if (status != kTightlaneReferenceOk && status != kTightlaneReferenceUndecided)
      throw Error("{}", request.message.view());
    (status == kTightlaneReferenceOk ? collect(request) : wire::Answer{true}).put(tape);
    ++control.pulse;
  }
}

}  // namespace tightlane
