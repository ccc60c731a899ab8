#include <deque>
#include <mutex>

#include "reference/declared/declared_op.h"

namespace tightlane {
namespace {

struct Registry {
  std::mutex mutex;
  std::deque<Op> ever_added;  // Kernels point at these.
  std::vector<const Op*> current;
};

Registry& registry() {
  static Registry only;
  return only;
}

}  // namespace

const Op& add_own_op(Op op) {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  std::erase_if(all.current, [&](const Op* old) { return old->schema.name == op.schema.name; });
  return *all.current.emplace_back(&all.ever_added.emplace_back(std::move(op)));
}

std::vector<const Op*> own_ops() {
  const std::lock_guard lock(registry().mutex);
  return registry().current;
}

}  // namespace tightlane
