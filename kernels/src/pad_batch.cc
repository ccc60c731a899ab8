#include "tightlane/kernels/pad_batch.h"

#include "offsets.h"
#include "validator.h"

namespace tightlane::kernels {
namespace {

constexpr int kPadSlot = -1;

// The dummy request comes on top of the requests that the graph was captured for.
int64_t requests_seen(const PadBatchArgs& args) {
  return args.num_reqs_padded + (args.query_padding == QueryPadding::kDummyRequest ? 1 : 0);
}

int64_t real_tokens(const PadBatchArgs& args) {
  return args.query_start_loc.as<const int32_t>()[args.num_reqs];
}

void check_capacity(Validator& check, const char* name, const Tensor& buffer, int64_t needed) {
  check.require(buffer.shape[0] >= needed, "%s holds %ld entries; the padded batch needs %ld", name,
                buffer.shape[0], needed);
}

void check_buffers(Validator& check, const PadBatchArgs& args) {
  Axis bounds{"capacity"}, requests{"capacity"}, tokens{"capacity"};
  check.tensor("query_start_loc", args.query_start_loc, DType::kInt32, {&bounds});
  check.tensor("slots", args.slots, DType::kInt32, {&requests});
  check.tensor("slot_mapping", args.slot_mapping, kIndexTypes, {&tokens});
  check.fixed_length("num_reqs_out", args.num_reqs_out, DType::kInt32, 1);
  check.require(args.num_reqs >= 0, "num_reqs is %ld; expected at least 0", args.num_reqs);
  check.require(args.num_reqs_padded >= args.num_reqs && args.num_reqs_padded < INT32_MAX,
                "num_reqs_padded is %ld; expected from num_reqs = %ld to 2^31 - 2",
                args.num_reqs_padded, args.num_reqs);
  if (!check.ok()) return;
  check_capacity(check, "query_start_loc", args.query_start_loc, requests_seen(args) + 1);
  check_capacity(check, "slots", args.slots, requests_seen(args));
  if (args.slot_mapping) {
    check_capacity(check, "slot_mapping", *args.slot_mapping, args.num_tokens_padded);
  }
}

void check_form(Validator& check, const PadBatchArgs& args) {
  if (args.query_padding == QueryPadding::kCollapsed) return;
  check.require(args.num_tokens_padded <= INT32_MAX,
                "num_tokens_padded is %ld, more than query_start_loc's int32 holds",
                args.num_tokens_padded);
  const int64_t padded_requests = args.num_reqs_padded - args.num_reqs;
  if (args.query_padding == QueryPadding::kDummyRequest) {
    check.require(padded_requests == 0,
                  "num_reqs_padded is %ld; a dummy request needs it to equal num_reqs = %ld",
                  args.num_reqs_padded, args.num_reqs);
    return;
  }
  check.require(args.query_padding == QueryPadding::kUniform, "query_padding is unknown");
  check.require(args.query_len >= 1, "query_len is %ld; expected at least 1", args.query_len);
  if (!check.ok()) return;
  const int64_t padded_tokens = args.num_tokens_padded - real_tokens(args);
  // Divides, because the product can overflow.
  check.require(
      padded_tokens % args.query_len == 0 && padded_tokens / args.query_len == padded_requests,
      "num_tokens_padded leaves %ld padded tokens; expected query_len = %ld for each of the %ld "
      "requests that num_reqs_padded adds to num_reqs",
      padded_tokens, args.query_len, padded_requests);
}

Status validate(const PadBatchArgs& args) {
  Validator check;
  check_buffers(check, args);
  if (!check.ok()) return check.status();
  check_offsets(check, "query_start_loc", args.query_start_loc.as<const int32_t>(), args.num_reqs);
  check.require(args.num_tokens_padded >= real_tokens(args),
                "num_tokens_padded is %ld; query_start_loc already holds %ld tokens",
                args.num_tokens_padded, real_tokens(args));
  check_form(check, args);
  return check.status();
}

int64_t tokens_per_padded_request(const PadBatchArgs& args) {
  if (args.query_padding == QueryPadding::kCollapsed) return 0;
  if (args.query_padding == QueryPadding::kUniform) return args.query_len;
  return args.num_tokens_padded - real_tokens(args);
}

template <class Slot>
void fill_pad_slots(const Tensor& slots, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) slots.as<Slot>()[i] = kPadSlot;
}

}  // namespace

Status pad_batch(const PadBatchArgs& args) {
  if (const Status status = validate(args); !status.ok()) return status;

  const int64_t requests = requests_seen(args);
  const int64_t length = tokens_per_padded_request(args);
  auto* starts = args.query_start_loc.as<int32_t>();
  for (int64_t request = args.num_reqs; request < requests; ++request) {
    starts[request + 1] = static_cast<int32_t>(starts[request] + length);
  }
  fill_pad_slots<int32_t>(args.slots, args.num_reqs, requests);
  if (args.slot_mapping) {
    const auto fill = args.slot_mapping->dtype == DType::kInt64 ? fill_pad_slots<int64_t>
                                                                : fill_pad_slots<int32_t>;
    fill(*args.slot_mapping, real_tokens(args), args.num_tokens_padded);
  }
  *args.num_reqs_out.as<int32_t>() = static_cast<int32_t>(requests);
  return {};
}

}  // namespace tightlane::kernels
