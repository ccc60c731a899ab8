#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tightlane {

class Hash {
 public:
  Hash& add(std::span<const std::byte> bytes);
  Hash& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  Hash& add(std::uint64_t number) { return add(std::as_bytes(std::span(&number, 1))); }

  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

}  // namespace tightlane
