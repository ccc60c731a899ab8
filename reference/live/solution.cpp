#include "reference/live/solution.h"

#include "reference/fates.h"

namespace tightlane {
namespace {

// Gives each element the value at the centre of its fate.
class Writer : public Fates {
 public:
  explicit Writer(Call& after) : after_(after) {}

  bool near(const Span& span, const double* value, const double*, const double*) override {
    Tensor& written = tensor(span.argument);
    std::byte* first = written.mutable_bytes().data() + span.begin * written.element_bytes();
    store_reals(written.dtype(), first, span.count, value);
    return true;
  }

  void exact(const Span& span, const Code* codes, Match, std::string_view) override {
    for (std::int64_t index = 0; index < span.count; ++index)
      tensor(span.argument).set_code(span.begin + index, codes[index]);
  }

  void unspecified(const Span&) override {}
  void broken(const Span&, std::string) override {}
  const std::byte* observed(int argument) const override { return tensor(argument).bytes().data(); }

 private:
  Tensor& tensor(int argument) const { return std::get<Tensor>(after_.arguments[argument].value); }

  Call& after_;
};

}  // namespace

Solution solve(const Contract& contract, const LiveCall& live) {
  const auto direction = [&](const std::string& name) {
    return contract.schema.parameter(name)->direction;
  };
  Call before = shells_of(contract.schema, live);
  Call after = before;
  for (const auto& [name, tensor] : live.tensors) {
    after.set(name, contents_of(tensor, before.tensor(name)));
    if (direction(name) != Direction::kOut) before.set(name, after.value(name));
  }
  const BoundCall bound(contract, before);
  if (Validity validity = validate(bound); validity.standing != Standing::kValid)
    return {.refusal = std::move(validity.reason)};
  Writer writer(after);
  run_reference(bound, &writer);
  std::erase_if(after.arguments,
                [&](const Argument& each) { return direction(each.name) == Direction::kIn; });
  return {.outputs = std::move(after)};
}

}  // namespace tightlane
