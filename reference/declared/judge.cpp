// Turns what a user's reference read and wrote into ownership and fates.
#include "reference/declared/answers.h"
#include "reference/declared/slices.h"
#include "reference/request.h"

namespace tightlane {
namespace {

constexpr double kMostCandidates = 16;  // For an integer that rounding could change.

void expect_floats(const Part& part, std::span<const TightlaneNumber> numbers) {
  const Format& format = format_of(part.dtype());
  Row value(part.size());
  Row below(part.size());
  Row above(part.size());
  for (std::int64_t index = 0; index < part.size(); ++index) {
    const TightlaneNumber& number = numbers[index];
    // What a cast to FP8 makes of an overflow is the op's to say, with a clip.
    const bool overflows =
        is_fp8(part.dtype()) && std::max(-number.low, number.high) > format.largest;
    const bool is_finite = std::isfinite(number.value);
    value[index] = overflows ? 0 : number.value;
    below[index] = overflows ? kInfinity : is_finite ? number.value - number.low : 0;
    above[index] = is_finite ? number.high - number.value : 0;
  }
  part.expect(value, below, above);
}

void expect_integer(const Part& element, const TightlaneNumber& number) {
  const double least = std::trunc(number.low);
  const double most = std::trunc(number.high);
  if (!(most - least < kMostCandidates && std::abs(most) < 0x1p53))
    return element.leave_unspecified();
  std::vector<Code> allowed{encode(element.dtype(), number.value)};
  for (auto code = static_cast<Code>(least); code <= static_cast<Code>(most); ++code) {
    if (least < most && code != allowed[0]) allowed.push_back(code);
  }
  element.expect_one_of(allowed);
}

// Row by row, since a bound is sharp or not by its row.
void expect(Request& request, int argument, std::int64_t begin,
            std::span<const TightlaneNumber> numbers) {
  const Tensor& tensor = *request.call().arguments[argument].tensor();
  const std::int64_t row =
      is_float(tensor.dtype()) && tensor.rank() > 0 ? tensor.shape().back() : 1;
  while (!numbers.empty()) {
    const std::int64_t count = std::min(row - begin % row, std::ssize(numbers));
    const Part part = request.elements(argument, begin, count);
    if (is_float(tensor.dtype())) {
      expect_floats(part, numbers.first(count));
    } else {
      expect_integer(part, numbers[0]);
    }
    begin += count;
    numbers = numbers.subspan(count);
  }
}

void for_each_part(Request& request, const Parameter& parameter, void (Part::*say)() const) {
  if (request.call().find_tensor(parameter.name) == nullptr) return;
  const int argument = request.call().index_of(parameter.name);
  for_each_run(slice_of(request.bound(), parameter, request.lane()),
               [&](std::int64_t begin, std::int64_t count) {
                 (request.elements(argument, begin, count).*say)();
               });
}

// These hold even where rounding or a NaN leaves the reference's own choice open.
void judge_output_rules(Request& request, const Parameter& output) {
  const Tensor* tensor = request.call().find_tensor(output.name);
  if (tensor == nullptr || tensor->size() == 0 || is_float(tensor->dtype())) return;
  const std::int64_t row = tensor->rank() > 0 ? tensor->shape().back() : 1;
  for_each_run(slice_of(request.bound(), output, request.lane()), [&](std::int64_t begin,
                                                                      std::int64_t count) {
    for (const std::int64_t end = begin + count; begin < end; begin += row) {
      const Part part =
          request.elements(request.call().index_of(output.name), begin, std::min(row, end - begin));
      const std::optional<Row> written = part.observed();
      if (!written) return;
      std::string broken = broken_output_row(request.bound(), output,
                                             {written->data(), written->data() + written->size()});
      if (!broken.empty()) part.report_broken(std::move(broken));
    }
  });
}

void judge_padding(Request& request) {
  const Schema& schema = request.bound().schema();
  const std::string_view form = request.convention("pad_output");
  for (const Parameter& parameter : schema.parameters) {
    const auto has = [&](AxisRole role) { return schema.position_of(parameter, role) >= 0; };
    const bool has_rows = has(AxisRole::kRequest) ? !request.is_tail() : has(AxisRole::kToken);
    if (parameter.direction == Direction::kIn || !has_rows || has(AxisRole::kSlot) ||
        form == "unwritten")
      continue;
    for_each_part(request, parameter,
                  form == "zero" ? &Part::expect_zero : &Part::leave_unspecified);
  }
}

}  // namespace

void judge_as_declared(Request& request) {
  if (request.padded()) return judge_padding(request);
  const Schema& schema = request.bound().schema();
  for (const Axis& axis : schema.axes) {
    if (axis.role == AxisRole::kSlot) request[schema.index_into(axis).name].locate();
  }
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.direction == Direction::kOut) judge_output_rules(request, parameter);
  }
  const Answers& answers = request.of_whole_call(answers_for);
  const wire::Answer& answer = *answers.of_request[request.index()];
  if (answer.is_undecided) {
    for (const Parameter* parameter : answers.given) {
      if (parameter->direction != Direction::kOut) for_each_part(request, *parameter, &Part::touch);
      if (parameter->direction != Direction::kIn)
        for_each_part(request, *parameter, &Part::leave_unspecified);
    }
    return;
  }
  std::vector<std::pair<int, std::int64_t>> places;  // Each argument's position, and first element.
  places.reserve(answers.given.size());
  for (const Parameter* parameter : answers.given) {
    places.emplace_back(request.call().index_of(parameter->name),
                        slice_of(request.bound(), *parameter, request.lane()).first);
  }
  for (const wire::Run& run : answer.reads) {
    const auto [argument, first] = places.at(run.argument);
    request.elements(argument, first + run.begin, run.count).touch();
  }
  std::span numbers(answer.numbers);
  for (const wire::Run& run : answer.writes) {
    const auto [argument, first] = places.at(run.argument);
    expect(request, argument, first + run.begin, numbers.first(run.count));
    numbers = numbers.subspan(run.count);
  }
}

}  // namespace tightlane
