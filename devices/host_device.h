// Plain host memory, on which work runs at once. A GPU's worker runs host functions here.
#pragma once

#include "devices/device.h"

namespace tightlane {

class HostDevice : public Device {
 public:
  explicit HostDevice(std::span<std::byte> shared) : sparse_(shared.subspan(wire::kSparseOffset)) {}

  std::string name() const override { return "host"; }
  bool is_host() const override { return true; }

  std::byte* upload(std::span<std::byte> data, std::int64_t /*bytes*/) override {
    return data.data();
  }
  void download(std::span<std::byte> /*data*/) override {}
  std::byte* pin(std::span<std::byte> data) override { return data.data(); }
  void copy(std::byte* target, const std::byte* source, std::int64_t bytes) override {
    std::memcpy(target, source, bytes);
  }
  void fill(std::span<std::byte> target, std::uint8_t byte) override {
    std::memset(target.data(), byte, target.size());
  }

  std::byte* allocate(std::int64_t bytes, std::uint8_t fill, void* stream) override;
  void free(std::byte* block, std::int64_t bytes) override;
  void read(std::span<const std::byte* const> places, std::span<std::byte> target) override;

  void with_sparse(std::span<const Slabs> slabs,
                   const std::function<void(std::byte*)>& work) override;

  double seconds_for(const std::function<void()>& work) override;

 private:
  std::span<std::byte> sparse_;
};

}  // namespace tightlane
