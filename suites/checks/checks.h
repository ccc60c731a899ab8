// The checks, and what their twists share.
#pragma once

#include <functional>

#include "suites/check.h"

namespace tightlane {

extern const Check kCrash;
extern const Check kDistribution;
extern const Check kFar;
extern const Check kFootprint;
extern const Check kIsolation;
extern const Check kLayout;
extern const Check kPadding;
extern const Check kPoison;
extern const Check kReject;
extern const Check kRepeat;
extern const Check kReplay;
extern const Check kSequence;
extern const Check kSignature;
extern const Check kSplit;
extern const Check kSpecials;
extern const Check kStream;
extern const Check kValues;
extern const Check kWorkspace;

// Twists know no op's rules. They edit a copy of `call`, a few times if need be, and keep the
// first that has the standing they want.
bool try_edit(Call& call, const Kernel& kernel, int attempts,
              const std::function<void(Call&)>& edit, Standing wanted = Standing::kValid);

// As `try_edit`, on a copy of the last step, which is then added to the case.
bool add_edited_step(Case& twisted, const Kernel& kernel, const std::function<void(Call&)>& edit);

// The last step's call, as a plain launch with a clean workspace.
Step last_launch(const Case& twisted);

// For the same buffers: other lengths and slots in each place, and other values.
Call another_batch(Call call, const Kernel& kernel, Random& random);

// Adds a step with `count` copies of one live request, if that is small enough.
bool repeat_a_request(Case& twisted, const Kernel& kernel, std::int64_t count, Random& random);

bool any_tensor(const Case& of, const std::function<bool(const Tensor&)>& test);

// Whether an axis of the tensor divides it among requests.
bool is_per_request(const Schema& schema, std::string_view argument);

inline Tensor& tensor_of(Call& call, const Span& span) {
  return *call.arguments[span.argument].tensor();
}
inline const Tensor& tensor_of(const Call& call, const Span& span) {
  return *call.arguments[span.argument].tensor();
}

// Whether a float in `span` passes `test`.
bool any_value(const Call& call, const Span& span, const std::function<bool(double)>& test);

// For a float: NaN, an infinity, a zero, a denormal, or a value beside a limit of one of the call's
// formats. For an integer: a neighbour of `element`, or one that a narrower type cannot hold.
Code special_code(const Call& call, const Tensor& tensor, std::int64_t element, Random& random);

}  // namespace tightlane
