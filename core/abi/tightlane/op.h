// Declares an op of one's own in C++17, CUDA or HIP; see docs/own-ops.md. A kernel then names it.
//
//   const bool kOp = tightlane::declare_op("softcap", R"(
//       axis T requests 0..64
//       in   x act[T]
//       out  y act[T])",
//     [](const tightlane::Request& request) {
//       request["y"].write(30 * tanh(request["x"].real() / 30));
//     });
#pragma once

#include "tightlane/kernel.h"
#include "tightlane/suggestion.h"
#include "tightlane/sums.h"

namespace tightlane {
inline namespace v2 {

using tracked::Real;

// One request's part of a tensor, or a block of that. What a reference never reads is dead.
class Part {
 public:
  explicit Part(const TightlanePart& whole)
      : whole_(&whole),
        first_(whole.first),
        shape_(whole.shape, whole.shape + whole.rank),
        strides_(whole.strides, whole.strides + whole.rank) {}

  int64_t size(int axis = 0) const { return shape_.at(axis); }

  // Both work on the first axis.
  Part slice(int64_t begin, int64_t count) const {
    if (shape_.empty() || begin < 0 || count < 0 || begin + count > size())
      fail("is indexed outside its shape");
    Part part = *this;
    part.first_ += begin * strides_[0];
    part.shape_[0] = count;
    return part;
  }
  Part operator[](int64_t index) const {
    Part part = slice(index, 1);
    part.shape_.erase(part.shape_.begin());
    part.strides_.erase(part.strides_.begin());
    return part;
  }

  // All its elements, row by row.
  std::vector<Real> reals() const {
    const std::vector<int32_t> at = positions();
    std::vector<Real> numbers(at.size());
    const auto count = static_cast<int64_t>(at.size());
    if (whole_->is_output != 0) {
      tracked::current->read_output(whole_, at.data(), count, numbers.data());
    } else {
      std::vector<double> values(at.size());
      tracked::current->read_input(whole_, at.data(), count, values.data());
      std::transform(values.begin(), values.end(), numbers.begin(), Real::exact);
    }
    return numbers;
  }

  // Of a single element, or of a scalar argument.
  Real real() const {
    if (whole_->kind == kTightlaneReal) return whole_->real;
    if (whole_->kind == kTightlaneInteger) return static_cast<double>(whole_->integer);
    const std::vector<Real> numbers = reals();
    if (numbers.size() != 1) fail("is not one element");
    return numbers[0];
  }
  int64_t integer() const {
    if (whole_->kind == kTightlaneInteger) return whole_->integer;
    if (whole_->is_float != 0) fail("holds no integers");
    return static_cast<int64_t>(tracked::decided(real()));
  }
  std::string text() const { return whole_->text; }

  void write(const std::vector<Real>& numbers) const {
    const std::vector<int32_t> at = positions();
    if (whole_->is_output == 0) fail("is an input, so it cannot be written");
    if (numbers.size() != at.size()) {
      fail("has " + std::to_string(at.size()) + " elements here, and is given " +
           std::to_string(numbers.size()));
    }
    tracked::current->write(whole_, at.data(), static_cast<int64_t>(at.size()), numbers.data());
  }
  void write(const Real& each) const { write(std::vector<Real>(positions().size(), each)); }

 private:
  [[noreturn]] void fail(const std::string& why) const {
    throw std::invalid_argument(std::string("`") + whole_->name + "` " + why);
  }

  std::vector<int32_t> positions() const {
    if (whole_->kind != kTightlaneTensor) fail("is not a tensor");
    std::vector<int32_t> outer{static_cast<int32_t>(first_)};
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      std::vector<int32_t> inner;
      inner.reserve(outer.size() * shape_[axis]);
      for (const int32_t start : outer) {
        for (int64_t index = 0; index < shape_[axis]; ++index)
          inner.push_back(static_cast<int32_t>(start + index * strides_[axis]));
      }
      outer = std::move(inner);
    }
    return outer;
  }

  const TightlanePart* whole_;
  int64_t first_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
};

// What a reference sees: one request, with no packing, slot or padding.
class Request {
 public:
  explicit Request(const TightlaneRequest& raw) {
    for (int32_t index = 0; index < raw.part_count; ++index)
      names_.push_back(raw.parts[index].name);
    parts_ = raw.parts;
  }

  bool has(const std::string& name) const {
    return std::find(names_.begin(), names_.end(), name) != names_.end();
  }

  Part operator[](const std::string& name) const {
    if (!has(name))
      throw std::invalid_argument("this call has no `" + name + "`" +
                                  detail::suggest(name, names_));
    return Part(parts_[std::find(names_.begin(), names_.end(), name) - names_.begin()]);
  }

 private:
  const TightlanePart* parts_;
  std::vector<std::string> names_;
};

using Reference = void (*)(const Request&);

// Initialise a constant with this. Both texts must last, as literals do.
inline bool declare_op(const char* name, const char* declaration, Reference reference) {
  const auto run = [](const TightlaneRequest* raw) -> int32_t {
    tracked::current = raw;
    try {
      reinterpret_cast<Reference>(raw->context)(Request(*raw));
      return kTightlaneReferenceOk;
    } catch (const tracked::Undecided&) {
      return kTightlaneReferenceUndecided;
    } catch (const std::exception& failure) {
      std::snprintf(raw->message, TIGHTLANE_REFERENCE_MESSAGE_BYTES, "%s", failure.what());
      return kTightlaneReferenceFailed;
    }
  };
  Registry::of_this_module().add(
      TightlaneOp{name, declaration, run, reinterpret_cast<void*>(reference)});
  return true;
}

}  // namespace v2
}  // namespace tightlane
