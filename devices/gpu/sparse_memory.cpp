#include "devices/gpu/sparse_memory.h"

#include <set>
#include <vector>

#include "devices/gpu/runtime.h"

#ifdef __HIP_PLATFORM_AMD__
#define VIRTUAL(name, ...) check(hipMem##name(__VA_ARGS__))
using Address = void*;
using Granule = hipMemGenericAllocationHandle_t;
using Properties = hipMemAllocationProp;
using Access = hipMemAccessDesc;
constexpr hipMemLocation kCard{hipMemLocationTypeDevice, 0};
constexpr auto kPinned = hipMemAllocationTypePinned;
constexpr auto kReadWrite = hipMemAccessFlagsProtReadWrite;
constexpr auto kLeastGranule = hipMemAllocationGranularityMinimum;
#else
#include <cuda.h>
// Looked up as the worker runs, so that it starts, and can say so, where there is no driver.
#define VIRTUAL(name, ...) in_driver<decltype(cuMem##name)>("cuMem" #name, __VA_ARGS__)
using Address = CUdeviceptr;
using Granule = CUmemGenericAllocationHandle;
using Properties = CUmemAllocationProp;
using Access = CUmemAccessDesc;
constexpr CUmemLocation kCard{CU_MEM_LOCATION_TYPE_DEVICE};
constexpr auto kPinned = CU_MEM_ALLOCATION_TYPE_PINNED;
constexpr auto kReadWrite = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
constexpr auto kLeastGranule = CU_MEM_ALLOC_GRANULARITY_MINIMUM;

template <typename Function, typename... Arguments>
static void in_driver(const char* name, Arguments... arguments) {
  void* function = nullptr;
  tightlane::check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
  if (const CUresult status = reinterpret_cast<Function*>(function)(arguments...);
      status != CUDA_SUCCESS) {
    throw tightlane::Error("{} fails with status {}", name, static_cast<int>(status));
  }
}
#endif

namespace tightlane {
namespace {

// Room on both sides, so that an offset that has wrapped lands in nobody's memory.
constexpr std::int64_t kMargin = std::int64_t{17} << 30;

class SparseMemory {
 public:
  SparseMemory() {
    properties_.type = kPinned;
    properties_.location = kCard;
    VIRTUAL(GetAllocationGranularity, &granule_bytes_, &properties_, kLeastGranule);
    Address reserved{};
    VIRTUAL(AddressReserve, &reserved, kMaxFarBytes + 2 * kMargin, 0, Address{}, 0);
    base_ = std::bit_cast<std::byte*>(reserved) + kMargin;
  }

  void use(std::span<const Slabs> tensors, const std::function<void(std::byte*)>& work) {
    std::set<std::size_t> touched;
    for (const Slabs& slabs : tensors) {
      for (std::int64_t slab = 0; slab < slabs.count; ++slab) {
        const std::size_t begin = slabs.offset + slab * slabs.stride;
        for (std::size_t at = begin / granule_bytes_; at * granule_bytes_ < begin + slabs.bytes;
             ++at)
          touched.insert(at);
      }
    }
    while (granules_.size() < touched.size()) {
      VIRTUAL(Create, &granules_.emplace_back(), granule_bytes_, &properties_, 0);
    }
    const Access access{kCard, kReadWrite};
    auto granule = granules_.begin();
    for (const std::size_t at : touched) {
      VIRTUAL(Map, address_of(at), granule_bytes_, 0, *granule++, 0);
      VIRTUAL(SetAccess, address_of(at), granule_bytes_, &access, 1);
    }
    work(base_);
    check(GPU(DeviceSynchronize)());
    for (const std::size_t at : touched) VIRTUAL(Unmap, address_of(at), granule_bytes_);
  }

 private:
  Address address_of(std::size_t granule) const {
    return std::bit_cast<Address>(base_ + granule * granule_bytes_);
  }

  Properties properties_{};
  std::size_t granule_bytes_ = 0;
  std::byte* base_ = nullptr;
  std::vector<Granule> granules_;
};

}  // namespace

void with_sparse_memory(std::span<const Slabs> slabs, const std::function<void(std::byte*)>& work) {
  static SparseMemory memory;
  memory.use(slabs, work);
}

}  // namespace tightlane
