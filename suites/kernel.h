#pragma once

#include <chrono>
#include <filesystem>

#include "reference/scenario.h"

namespace tightlane {

struct Module {
  std::filesystem::path path;
  std::string defect;  // Set for a faulty copy.
  bool is_users = false;
  bool is_partner = false;      // Loaded only to complete scenarios.
  std::string engine;           // Set, in place of a path, for the adapters of a released engine.
  std::filesystem::path built;  // The shared library, if `path` is source that was compiled.

  const std::filesystem::path& loaded() const { return built.empty() ? path : built; }
  bool is_python() const { return loaded().extension() != ".so"; }
  std::string label() const { return engine.empty() ? path.string() : "engine " + engine; }
};

// What a worker is started with.
struct Target {
  std::string device;
  std::vector<Module> modules;
  std::chrono::duration<double> timeout{};  // For a small case; a large one gets more.

  bool is_gpu() const { return device == "cuda" || device == "hip"; }
};

struct Kernel {
  std::string name;
  int index = 0;  // Among those that the worker announces.
  Module module;
  Declaration declaration;
  Contract contract;
  const Scenario* scenario = nullptr;  // Then it is made of `members`, and no worker has it.
  std::vector<Kernel> members;

  const Schema& schema() const { return contract.schema; }
  bool runs_on_host() const { return schema().on_host || declaration.device == "cpu"; }
  bool refuses_invalid() const { return declaration.validates || schema().is_validator; }
  // A user's GPU kernel may lack a path for some input. Host code that validates has no such
  // excuse.
  bool may_refuse_valid_input() const {
    return scenario != nullptr || (module.is_users && !(schema().on_host && refuses_invalid()));
  }
};

// Throws if the declaration does not suit the op, naming the argument or convention.
Kernel declare_kernel(const std::string& name, int index, const Module& module, std::string_view op,
                      std::string_view declaration);

// What a formula on the op's sizes can name.
std::vector<std::string> size_names(const Schema& schema);
void check_sizes(const Schema& schema, const Formula& formula);

// One that takes every argument and makes every promise. It exists only as a declaration.
Kernel most_general_kernel(const Op& op, const Conventions& conventions = {});

// As `validate`, but a call that the kernel's declaration rules out is outside too.
Validity admit(const Kernel& kernel, const Call& call);
// Whether it has the sizes that the user deploys. All do, if none are stated.
bool is_deployed(const Kernel& kernel, const Call& call);
bool is_deployed(const Kernel& kernel, const Case& given);
// Those that the op requires and the kernel does not take. No call can then be made.
std::vector<std::string> missing_arguments(const Kernel& kernel);

// Empty if the kernel's work goes to a stream, and if a graph can hold it.
std::string_view why_no_stream(const Kernel& kernel);
std::string_view why_not_capturable(const Kernel& kernel);

// Empty if the kernel may be given every step.
std::string why_not_admitted(const Kernel& kernel, const Case& given);

}  // namespace tightlane
