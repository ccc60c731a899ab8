// How attention is divided among blocks. A request's division follows from its own sizes alone, so
// its bits do not depend on the batch. The host, which cannot see those sizes, leaves room for the
// worst, and the blocks that are not needed return at once.
#pragma once

#include "attention.h"
#include "tightlane/gpu/matrix.h"

namespace tightlane::kernels {

// A row is one head of one token. A tile's rows share their request and their KV head.
inline constexpr int kTileRows = gpu::kFragmentSize;
inline constexpr int kTileKeys = 64;

inline constexpr int kKeysPerSplit = 2 * kTileKeys;  // More, if the splits would be too many.
inline constexpr int kMaxSplits = 64;
// A request leaves at most this many partial rows. One with many rows fills the GPU without splits.
inline constexpr int kMaxPartRows = 1024;

// Positions from `begin` up to `end`. Empty if end <= begin.
struct KeyRange {
  int64_t begin;
  int64_t end;

  TIGHTLANE_DEVICE int64_t size() const { return gpu::greatest<int64_t>(0, end - begin); }

  TIGHTLANE_DEVICE KeyRange within(KeyRange other) const {
    return {gpu::greatest(begin, other.begin), gpu::least(end, other.end)};
  }
};

// Never less for more keys. `rows` is at least 1.
TIGHTLANE_HOST_DEVICE int split_count(int64_t rows, int64_t keys) {
  if (rows > kMaxPartRows) return 1;
  const int most = gpu::least(kMaxSplits, kMaxPartRows / static_cast<int>(rows));
  return static_cast<int>(
      gpu::greatest<int64_t>(1, gpu::least<int64_t>(most, gpu::ceil_div(keys, kKeysPerSplit))));
}

struct AttentionRequest {
  int64_t index;
  int64_t first_token;
  int64_t tokens;
  int64_t length;
};

// An item is one tile of rows with one split of the keys.
struct AttentionPlan {
  const int32_t* query_start_loc = nullptr;  // If null, each token is a request of max_length keys.
  const int32_t* seq_lens = nullptr;
  int64_t requests;
  int64_t tokens;
  int64_t heads;
  int64_t group_heads;  // That share a KV head.
  int64_t max_length;
  bool causal;
  int64_t window_left;

  // The most that any one request can need.
  int64_t spare_items = 1;  // Beyond one for each whole tile of rows.
  int64_t split_rows = 0;   // Rows, if it is split.
  int64_t part_rows = 0;

  explicit AttentionPlan(const Attention& attention)
      : requests(attention.table.shape[0]),
        tokens(attention.q.shape[0]),
        heads(attention.q.shape[1]),
        group_heads(heads / gpu::greatest<int64_t>(1, attention.keys.shape[2])),
        max_length(attention.table.shape[1]),
        causal(attention.causal),
        window_left(gpu::least<int64_t>(attention.window_left, UINT32_MAX)) {
    int64_t max_queries = 1;
    if (attention.paged) {
      query_start_loc = attention.paged->query_start_loc.as<const int32_t>();
      seq_lens = attention.paged->seq_lens.as<const int32_t>();
      max_length *= attention.keys.shape[1];
      max_queries = gpu::least(attention.paged->max_queries, tokens);
    }
    for (int64_t queries = 1; queries <= max_queries && heads > 0; ++queries) {
      const int splits = split_count(queries * heads, max_length);
      if (splits == 1) break;
      spare_items = gpu::greatest(spare_items, tiles(queries) * splits - whole_tiles(queries));
      split_rows = queries * heads;
      part_rows = gpu::greatest(part_rows, split_rows * splits);
    }
  }

  int64_t items() const {
    return whole_tiles(tokens) + requests * spare_items + (query_start_loc ? 1 : 0);
  }

  TIGHTLANE_HOST_DEVICE int64_t tiles(int64_t queries) const {
    return gpu::ceil_div(queries * group_heads, kTileRows);
  }

  TIGHTLANE_HOST_DEVICE int64_t whole_tiles(int64_t queries) const {
    return queries * group_heads / kTileRows;
  }

  TIGHTLANE_DEVICE int64_t first_token(int64_t index) const {
    return query_start_loc ? query_start_loc[index] : index;
  }

  TIGHTLANE_DEVICE int64_t first_item(int64_t index) const {
    return whole_tiles(first_token(index)) + index * spare_items;
  }

  // The tokens that belong to no request form one more, without keys.
  TIGHTLANE_DEVICE AttentionRequest request(int64_t index) const {
    const int64_t first = first_token(index);
    if (index == requests) return {index, first, tokens - first, 0};
    return {index, first, first_token(index + 1) - first, seq_lens ? seq_lens[index] : max_length};
  }

  TIGHTLANE_DEVICE AttentionRequest request_of_item(int64_t item) const {
    int64_t low = 0;
    int64_t high = requests;
    while (low < high) {
      const int64_t middle = (low + high + 1) / 2;
      if (first_item(middle) <= item) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return request(low);
  }

  // All that the request's tokens from `first` to `last` see between them.
  TIGHTLANE_DEVICE KeyRange visible(const AttentionRequest& request, int64_t first,
                                    int64_t last) const {
    const int64_t context = request.length - request.tokens;
    return {window_left < 0 ? 0 : gpu::greatest<int64_t>(0, context + first - window_left),
            causal ? context + last + 1 : request.length};
  }

  // The request must have a token.
  TIGHTLANE_DEVICE int splits(const AttentionRequest& request) const {
    return split_count(request.tokens * heads, visible(request, 0, request.tokens - 1).size());
  }

  TIGHTLANE_DEVICE KeyRange keys_of_split(const AttentionRequest& request, int split) const {
    const KeyRange all = visible(request, 0, request.tokens - 1);
    const int64_t step = gpu::round_up(gpu::ceil_div(all.size(), splits(request)), kTileKeys);
    return all.within({all.begin + split * step, all.begin + (split + 1) * step});
  }
};

}  // namespace tightlane::kernels
