#include "reference/math/paging_draws.h"

#include <algorithm>

#include "reference/math/lse.h"

namespace tightlane {
namespace {

struct Sequence {
  std::int64_t rows = 0;
  std::int64_t length = 0;
  Selection pages;
};

Tensor int32_tensor(Shape shape, const Selection& entries) {
  return Tensor::of(DType::kInt32, std::move(shape), {entries.begin(), entries.end()});
}

void pack_rows(Draw& draw, std::string_view offsets, const PagedShape& shape) {
  if (draw.convention("lse_layout") != "BHQ") return draw.pack(shape.requests, shape.rows);
  Selection starts = positions(0, shape.requests + 1);
  for (std::int64_t& start : starts) start *= shape.rows;
  draw.set(offsets, int32_tensor({shape.requests + 1}, starts));
  draw.set_size("T", starts.back());
  set_lse_shape(draw, shape.requests, shape.rows);
}

class PagingDraw {
 public:
  PagingDraw(Draw& draw, const PagedShape& shape)
      : draw_(draw), random_(draw.random()), shape_(shape), page_size_(draw_page_size(draw)) {}

  void draw_lengths(const Tensor& starts) {
    const std::int64_t longest = shape_.context.length;
    const std::int64_t full = random_.below(shape_.requests);
    for (std::int64_t request = 0; request < shape_.requests; ++request) {
      const std::int64_t rows = starts.code(request + 1) - starts.code(request);
      std::int64_t length = longest;
      if (draw_.production()) {
        if (request != full) length = random_.between(longest / 2, longest);
      } else if (request != full || (!shape_.context.is_long && random_.one_in(4))) {
        length = random_.one_in(6) ? 0 : beside_boundary(random_, longest, page_size_);
      }
      // A request with more rows than positions has empty rows, which is the rarer kind.
      if (length > 0 && length < rows && (draw_.production() || !random_.one_in(4))) {
        length += rows - 1;
      }
      if (draw_.convention("short_requests") == "never") length = std::max(length, rows);
      sequences_.push_back({rows, length});
    }
  }

  void draw_pages() {
    const bool shares = draw_.chance("shared prefixes", 3);
    std::int64_t taken = 0;
    for (std::int64_t request = 0; request < shape_.requests; ++request) {
      Selection& pages = sequences_[request].pages;
      const std::int64_t needed = (sequences_[request].length + page_size_ - 1) / page_size_;
      if (shares && request > 0 && !random_.one_in(4)) {
        pages = sequences_[random_.below(request)].pages;
        const std::int64_t most = std::min(std::ssize(pages), needed);
        pages.resize(random_.one_in(2) ? most : random_.between(0, most));
      }
      while (std::ssize(pages) < needed) pages.push_back(taken++);
    }
    pool_ = draw_.pool_size(std::max<std::int64_t>(taken, 1));
    draw_.set_size("P", pool_);
    Selection numbers = positions(sentinel() + 1, pool_);
    if (!draw_.chance("pages in order", 8)) random_.shuffle(numbers);
    for (Sequence& sequence : sequences_) {
      for (std::int64_t& page : sequence.pages) page = numbers[page];
    }
  }

  Selection landmarks() {
    Selection slots;
    for (const Sequence& sequence : sequences_) {
      const std::int64_t last = sequence.length - 1;
      const std::int64_t some_row = last - random_.below(sequence.rows);
      const std::int64_t window = shape_.window_left < 0 ? 0 : some_row - shape_.window_left;
      const auto edge = [&] { return beside_boundary(random_, sequence.length, page_size_); };
      for (const std::int64_t position :
           {last, some_row, window, window - 1, edge(), edge(), edge(), random_.below(last + 1)}) {
        if (position < 0 || position > last || random_.one_in(4)) continue;
        slots.push_back(sequence.pages[position / page_size_] * page_size_ + position % page_size_);
      }
    }
    return slots;
  }

  void set_block_table() {
    std::int64_t width = 0;
    for (const Sequence& sequence : sequences_) width = std::max(width, std::ssize(sequence.pages));
    // An engine's table has room for the longest request that it could ever serve.
    const bool is_wide = shape_.context.length > 2 && draw_.chance("wide table", 32);
    width += is_wide ? 2048 / page_size_ : random_.pick({0, 0, 1, page_size_ <= 16 ? 3 : 0});
    Selection entries;
    Selection lengths;
    for (const Sequence& sequence : sequences_) {
      for (std::int64_t entry = 0; entry < width; ++entry) {
        const bool is_live = entry >= freed_pages(sequence) && entry < std::ssize(sequence.pages);
        entries.push_back(is_live ? sequence.pages[entry] : dead_entry());
      }
      lengths.push_back(sequence.length);
    }
    draw_.set("block_table", int32_tensor({shape_.requests, width}, entries));
    draw_.set("seq_lens", int32_tensor({shape_.requests}, lengths));
  }

  void set_csr() {
    Selection starts{0};
    Selection entries;
    Selection last_lengths;
    for (const Sequence& sequence : sequences_) {
      entries.insert(entries.end(), sequence.pages.begin(), sequence.pages.end());
      starts.push_back(std::ssize(entries));
      last_lengths.push_back(sequence.length > 0 ? (sequence.length - 1) % page_size_ + 1
                                                 : random_.between(0, page_size_));
    }
    for (int spare = random_.pick({0, 0, 1, 5}); spare > 0; --spare)
      entries.push_back(dead_entry());
    draw_.set("kv_indptr", int32_tensor({shape_.requests + 1}, starts));
    draw_.set("kv_indices", int32_tensor({std::ssize(entries)}, entries));
    draw_.set("kv_last_page_lens", int32_tensor({shape_.requests}, last_lengths));
  }

 private:
  // A page adds little work, so its size does not come out of the budget of the other sizes.
  static std::int64_t draw_page_size(Draw& draw) {
    Random& random = draw.random();
    const Pin* pinned = draw.pin("S");
    const std::int64_t size =
        pinned != nullptr
            ? pinned->number
            : random.pick<std::int64_t>({1, 1, 2, 3, 4, 8, 16, 16, 32, 64, random.between(1, 20),
                                         random.between(1, 130)});
    return draw.constant("S", size);
  }

  std::int64_t sentinel() const { return pad_sentinel(draw_.convention("pad_slot")); }
  std::int64_t dead_entry() { return random_.one_in(3) ? random_.below(pool_) : sentinel(); }

  std::int64_t freed_pages(const Sequence& sequence) const {
    if (draw_.convention("window_pages") != "freed" || shape_.window_left < 0) return 0;
    return (sequence.length - sequence.rows - shape_.window_left) / page_size_;
  }

  Draw& draw_;
  Random& random_;
  PagedShape shape_;
  std::int64_t page_size_;
  std::int64_t pool_ = 0;
  std::vector<Sequence> sequences_;
};

}  // namespace

Selection draw_paging(Draw& draw, std::string_view offsets, const PagedShape& shape) {
  pack_rows(draw, offsets, shape);
  PagingDraw paging(draw, shape);
  paging.draw_lengths(*draw.tensor(offsets));
  paging.draw_pages();
  if (shape.is_csr) {
    paging.set_csr();
  } else {
    paging.set_block_table();
  }
  return paging.landmarks();
}

std::int64_t draw_paged_requests(Draw& draw, bool are_heavy) {
  if (are_heavy) return draw.requests(2);
  return draw.requests(draw.chance("many requests", 8) ? 40 : 3);
}

void draw_paged_types(Draw& draw, std::string_view cache) {
  const bool is_quantised = draw.chance("fp8 cache", 3);
  draw.set_type(cache, is_quantised ? DType::kE4m3fn : draw.act());
  draw.set_type("q", draw.chance("fp8 query", is_quantised ? 3 : 12) ? DType::kE4m3fn : draw.act());
}

}  // namespace tightlane
