#include "reference/math/paging.h"

#include <fmt/core.h>

#include <algorithm>

namespace tightlane {
namespace {

// One request's entries of `block_table` or `kv_indices`.
struct PageList {
  std::int64_t first_entry = 0;
  std::int64_t length = 0;
  std::int64_t freed = 0;  // Its pages from `freed` up to `used` are live.
  std::int64_t used = 0;
};

bool is_csr(const BoundCall& bound) { return bound->has("kv_indices"); }

const char* entries_name(const BoundCall& bound) {
  return is_csr(bound) ? "kv_indices" : "block_table";
}

PageList page_list(const BoundCall& bound, std::int64_t request, std::int64_t rows) {
  const std::int64_t page_size = bound.size("S");
  PageList list;
  if (is_csr(bound)) {
    const Tensor& starts = bound->tensor("kv_indptr");
    list.first_entry = starts.code(request);
    list.used = starts.code(request + 1) - list.first_entry;
    if (list.used > 0) {
      list.length = (list.used - 1) * page_size + bound->tensor("kv_last_page_lens").code(request);
    }
  } else {
    list.first_entry = request * bound.size("M");
    list.length = bound->tensor("seq_lens").code(request);
    list.used = (list.length + page_size - 1) / page_size;
  }
  if (bound.convention("window_pages") == "freed") {
    list.freed = window_start(bound.call(), list.length - rows) / page_size;
  }
  return list;
}

std::string broken_length(const BoundCall& bound, std::int64_t request, const PageList& list) {
  const std::int64_t page_size = bound.size("S");
  if (is_csr(bound)) {
    const std::int64_t last = bound->tensor("kv_last_page_lens").code(request);
    if (list.used == 0 || (last >= 1 && last <= page_size)) return {};
    return fmt::format("kv_last_page_lens[{}] is {}, not from 1 to {}", request, last, page_size);
  }
  const std::int64_t room = bound.size("M") * page_size;
  if (list.length >= 0 && list.length <= room) return {};
  return fmt::format("seq_lens[{}] is {}, not from 0 to {}", request, list.length, room);
}

// For each page, how many of its slots are live for any request.
std::vector<std::int64_t> live_slots(const BoundCall& bound) {
  const Tensor& entries = bound->tensor(entries_name(bound));
  const std::int64_t page_size = bound.size("S");
  std::vector<std::int64_t> live(bound.size("P"));
  for (const Lane& lane : Batch(bound).lanes) {
    const PageList list = page_list(bound, lane.request, lane.tokens);
    for (std::int64_t entry = list.freed; entry < list.used; ++entry) {
      std::int64_t& slots = live.at(entries.code(list.first_entry + entry));
      slots = std::max(slots, std::min(list.length - entry * page_size, page_size));
    }
  }
  return live;
}

}  // namespace

Convention pad_page_convention() {
  return {"pad_slot",
          {"negative", "null_block"},
          "What an entry that names no page holds: anything below 0; or 0, whose page is dead."};
}

Convention short_requests_convention() {
  return {"short_requests",
          {"given", "never"},
          "A request may have fewer positions than rows, as in graph padding and on a rank of "
          "context parallelism; or the kernel relies on its cache holding every new token."};
}

std::string broken_paging(const BoundCall& bound) {
  const Tensor& entries = bound->tensor(entries_name(bound));
  std::vector<bool> is_live(entries.size());
  for (const Lane& lane : Batch(bound).lanes) {
    const PageList list = page_list(bound, lane.request, lane.tokens);
    std::string broken = broken_length(bound, lane.request, list);
    if (!broken.empty()) return broken;
    if (list.length < lane.tokens && bound.convention("short_requests") == "never")
      return fmt::format("request {} has fewer positions than rows", lane.request);
    std::fill_n(is_live.begin() + list.first_entry + list.freed, list.used - list.freed, true);
  }
  const std::string_view pad_slot = bound.convention("pad_slot");
  const std::int64_t pool = bound.size("P");
  for (std::int64_t entry = 0; entry < entries.size(); ++entry) {
    const std::int64_t page = entries.code(entry);
    if (page >= pool || (is_padding(pad_slot, page) ? is_live[entry] : page < 0)) {
      return fmt::format("entry {} of {} is {}, which is not a usable one of the {} pages", entry,
                         entries_name(bound), page, pool);
    }
  }
  return {};
}

std::int64_t window_start(const Call& call, std::int64_t position) {
  const std::int64_t window = call.has("window_left") ? call.integer("window_left") : -1;
  return window >= 0 && window < position ? position - window : 0;
}

Pages::Pages(Request& request) : request_(request) {
  if (request.is_tail()) return;
  const BoundCall& bound = request.bound();
  const PageList list = page_list(bound, request.index(), request.tokens());
  if (list.used == 0) return;
  // The slots read do not tell a longer request from a shared page, so the length is a cause too.
  request[is_csr(bound) ? "kv_last_page_lens" : "seq_lens"].integer();
  const Part entries = is_csr(bound) ? request["kv_indices"].slice(list.first_entry, list.used)
                                     : request["block_table"];
  const std::int64_t page_size = request.size("S");
  pages_ = entries.slice(list.freed, list.used - list.freed).locate();
  length_ = list.length;
  first_position_ = list.freed * page_size;
  slots_ = pages_.size() * page_size;
  if (pages_.size() > 0 && length_ % page_size != 0) {
    slots_ -= page_size - request.of_whole_call(live_slots).at(pages_[pages_.size() - 1]);
  }
}

Table Pages::gather(std::string_view cache) const {
  const Shape& shape = request_.call().tensor(cache).shape();
  const std::int64_t page_size = shape[1];
  const Part pool = request_.whole(cache);
  Table slots(slots_, product(std::span(shape).subspan(2)));
  for (std::int64_t first = 0; first < slots_; first += page_size) {
    const Part live = pool[pages_[first / page_size]].slice(0, std::min(page_size, slots_ - first));
    Row::Map(&slots(first, 0), live.size()) = live.row();
  }
  return slots;
}

}  // namespace tightlane
