// The pass that makes what is left of a case plain: default placement, zeros, then simple values.
#include <algorithm>
#include <utility>

#include "fuzz/shrink/search.h"
#include "fuzz/shrink/simpler_values.h"

namespace tightlane {
namespace {

constexpr std::int64_t kMostElementsSimplified = 256;

// Returns whether `set` took one.
bool offer_simpler(DType dtype, Code code, const std::function<bool(Code)>& set) {
  return std::ranges::any_of(simpler_codes(dtype, code), set);
}

void simplify_tensor(Search& search, const std::string& name) {
  const auto edit = [&](const std::function<void(Tensor&)>& change) {
    return search.edit_steps([&](Step& step) {
      if (step.call.has(name)) change(step.call.tensor(name));
    });
  };
  edit([](Tensor& tensor) { tensor.place({}); });
  // A fault that any stride shows is not one of far offsets.
  edit([](Tensor& tensor) {
    Placement placement = tensor.placement();
    if (placement.relocates || std::exchange(placement.far_stride, 0) == 0) return;
    placement.gaps.resize(tensor.rank());
    placement.gaps[tensor.axis_in_memory(0)] = 1;
    tensor.place(placement);
  });
  for (const auto reset : {+[](Placement& placement) { placement.offset = 0; },
                           +[](Placement& placement) { placement.order = {}; },
                           +[](Placement& placement) { placement.gaps = {}; }}) {
    edit([&](Tensor& tensor) {
      Placement placement = tensor.placement();
      reset(placement);
      tensor.place(placement);
    });
  }

  // The failing step can change, and with it whether the tensor is there.
  const auto size = [&] {
    const Tensor* tensor = search.call().find_tensor(name);
    return tensor != nullptr && tensor->has_contents() ? tensor->size() : 0;
  };
  const auto code_at = [&](std::int64_t element) {
    return element < size() ? search.call().tensor(name).code(element) : 0;
  };
  const auto set_range = [&](std::int64_t begin, std::int64_t end, Code code) {
    return edit([&](Tensor& tensor) {
      if (begin < tensor.size())
        tensor.fill_code(begin, std::min(end, tensor.size()) - begin, code);
    });
  };
  search.try_ranges(size, [&](std::int64_t begin, std::int64_t end) {
    while (begin < std::min(end, size()) && code_at(begin) == 0) ++begin;
    return begin >= std::min(end, size()) || set_range(begin, end, 0);
  });
  for (std::int64_t element = 0, left = kMostElementsSimplified; element < size() && left > 0;
       ++element) {
    const auto set = [&](Code code) { return set_range(element, element + 1, code); };
    left -= code_at(element) != 0 ? 1 : 0;
    while (code_at(element) != 0 &&
           offer_simpler(search.call().tensor(name).dtype(), code_at(element), set)) {
    }
  }
}

}  // namespace

void simplify_arguments(Search& search) {
  for (const Parameter& parameter : search.kernel().schema().parameters) {
    const std::string& name = parameter.name;
    if (!search.call().has(name)) continue;
    const auto set = [&](const Value& simpler) {
      return search.edit_steps([&](Step& step) {
        if (step.call.has(name)) step.call.set(name, simpler);
      });
    };
    if (parameter.kind == Kind::kTensor) {
      simplify_tensor(search, name);
    } else if (parameter.kind == Kind::kInteger) {
      offer_simpler(DType::kInt64, search.call().integer(name), set);
    } else if (parameter.kind == Kind::kReal) {
      offer_simpler(DType::kFloat64, encode(DType::kFloat64, search.call().real(name)),
                    [&](Code code) { return set(decode(DType::kFloat64, code)); });
    } else if (parameter.kind == Kind::kFlag) {
      set(false);
    }
  }
}

}  // namespace tightlane
