// What a user's reference says of each request of a call.
#pragma once

#include <memory>

#include "reference/declared/declared_op.h"

namespace tightlane {

struct Answers {
  std::vector<const Parameter*> given;  // The arguments that the reference sees.
  std::vector<std::shared_ptr<const wire::Answer>> of_request;  // Null for padding.
};

// Requests that were seen lately are not asked about again. Throws if the reference fails.
Answers answers_for(const BoundCall& bound);

}  // namespace tightlane
