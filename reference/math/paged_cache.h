#pragma once

#include "reference/draw.h"

namespace tightlane {

// Draws the page size Z and enough pages P for `tokens` distinct slots.
inline void draw_pages(Draw& draw, std::int64_t tokens) {
  const std::int64_t page_size = draw.size("Z", 1, 64);
  draw.set_size("P", (draw.pool_size(tokens) + page_size - 1) / page_size);
}

}  // namespace tightlane
