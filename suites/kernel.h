#pragma once

#include <chrono>
#include <filesystem>

#include "reference/bound_call.h"

namespace tightlane {

struct Module {
  std::filesystem::path path;
  std::string defect;  // Set for a faulty copy.
  bool is_users = false;
};

// What a worker is started with.
struct Target {
  std::string device;
  std::vector<Module> modules;
  std::chrono::duration<double> timeout{10};  // For a small case; a large one gets more.

  bool is_gpu() const { return device == "cuda" || device == "hip"; }
};

struct Kernel {
  std::string name;
  int index = 0;  // Among those that the worker announces.
  Module module;
  Declaration declaration;
  Contract contract;

  const Schema& schema() const { return contract.schema; }
};

// Throws if the declaration does not suit the op, naming the argument or convention.
Kernel declare_kernel(const std::string& name, int index, const Module& module, std::string_view op,
                      std::string_view declaration);

// As `validate`, but a call that the kernel's declaration rules out is outside too.
Validity admit(const Kernel& kernel, const Call& call);
// Empty if the kernel may be given every step.
std::string why_not_admitted(const Kernel& kernel, const Case& given);

}  // namespace tightlane
