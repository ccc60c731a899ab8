#include "cli/options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <random>

#include "core/files.h"

namespace tightlane {
namespace {

// CLI11 would read 010 as octal, and saturate a number that is too large.
CLI::Validator decimal(std::uint64_t least, std::uint64_t most) {
  const auto check = [=](std::string& text) -> std::string {
    std::uint64_t number = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (failure != std::errc() || *end != '\0' || number < least || number > most) {
      return fmt::format("{} is not an integer from {} to {}", text, least, most);
    }
    text = std::to_string(number);
    return {};
  };
  return {check, ""};
}

std::string check_folder(const std::string& path) {
  return path.empty() ? "the path is empty" : "";
}

template <typename T>
CLI::Option* add_optional(CLI::App& command, const std::string& name, std::optional<T>& target,
                          const std::string& help) {
  return command.add_option_function<T>(name, [&target](T value) { target = value; }, help);
}

CLI::Option* as_duration(CLI::Option* option) {
  const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  return option->transform(CLI::AsNumberWithUnit(units).description(""))
      ->check(CLI::Range(1e-3, 1e9).description(""))
      ->type_name("DURATION");
}

template <typename T>
void add_repeatable(CLI::App& command, const std::string& name, std::vector<T>& target,
                    const std::string& type, const std::string& help) {
  command.add_option(name, target, help)->allow_extra_args(false)->type_name(type);
}

void add_building(CLI::App& command, Recipe& recipe) {
  add_repeatable(command, "-I", recipe.include_directories, "DIR", "For C++: an include directory");
  add_repeatable(command, "-D", recipe.defines, "NAME[=VALUE]", "A macro");
  add_repeatable(command, "--flag", recipe.flags, "FLAG", "Any other flag for the compiler");
  add_repeatable(command, "--with", recipe.files, "FILE", "Another source, object or library");
  add_repeatable(command, "-L", recipe.library_directories, "DIR", "A library directory");
  add_repeatable(command, "-l", recipe.libraries, "NAME", "A library");
}

void add_selection(CLI::App& command, Options& options) {
  command.add_option("SOURCE", options.sources,
                     "Files that declare kernels; by default the in-tree ones");
  add_repeatable(command, "--engine", options.engines, "NAME",
                 "The kernels of an installed engine: sglang, vllm, flashinfer or fla");
  add_repeatable(command, "--op", options.ops, "GLOB", "Only the kernels of these ops");
  add_repeatable(command, "--kernel", options.kernels, "GLOB", "Only these kernels");
  add_repeatable(command, "--defect", options.defects, "GLOB",
                 "Use these faulty copies of the in-tree kernels");
  std::vector<std::string> devices = kDevices;
  devices.emplace_back("auto");
  command.add_option("--device", options.device, "A GPU if there is one, else cpu")
      ->check(CLI::IsMember(devices));
  add_building(command, options.recipe);
}

void add_judging(CLI::App& command, Options& options) {
  add_selection(command, options);
  command
      .add_option("--deploy", options.deploy,
                  "Findings at other sizes do not fail the run: \"D == 4096 and T <= 256\"")
      ->type_name("FORMULA");
  command.add_option("--out", options.out, "The folder for reports and failing cases")
      ->check(check_folder)
      ->type_name("DIR")
      ->default_str(options.out.string());
  as_duration(command.add_option("--timeout", options.timeout_seconds,
                                 "A small case that takes longer hangs"))
      ->default_str(fmt::format("{}s", options.timeout_seconds));
}

void add_search(CLI::App& command, Options& options) {
  add_judging(command, options);
  add_repeatable(command, "--check", options.checks, "NAME", "Draw cases only for these checks");
  add_optional(command, "--cases", options.cases, "Distinct cases for each kernel")
      ->transform(decimal(1, std::uint64_t{1} << 50));
  as_duration(
      add_optional(command, "--time", options.seconds, "Run this long: 500ms, 30s, 10m, 2h"));
  command.add_option("--seed", options.seed, "By default 0 for check, and a new one for fuzz")
      ->transform(decimal(0, UINT64_MAX));
  add_optional(command, "--jobs", options.jobs,
               "Workers; by default one a core, and at most 4 on a GPU")
      ->transform(decimal(1, 256));
}

}  // namespace

std::optional<int> parse_options(int argc, char** argv, Options& options) {
  CLI::App app("Tightlane judges the GPU kernels that serve language models.", "tightlane");
  app.set_version_flag("--version", "tightlane " TIGHTLANE_VERSION);
  app.add_flag_callback(
      "--cmake-prefix",
      [] { throw CLI::CallForVersion(home_directory().parent_path().parent_path().string(), 0); },
      "Print the folder in which find_package(Tightlane) should look");
  app.footer("Exit status: 0 conforms, 1 findings, 2 bad usage, bad input or nothing judged.");
  app.require_subcommand(0, 1);

  CLI::App& check = *app.add_subcommand("check", "Golden cases, an edge sweep and properties");
  add_search(check, options);
  check.add_flag("--no-golden", options.without_golden, "Only drawn cases");

  CLI::App& fuzz = *app.add_subcommand("fuzz", "Coverage-guided search");
  add_search(fuzz, options);
  fuzz.add_option("--corpus", options.corpus, "Start from the cases here, and add new ones")
      ->check(check_folder)
      ->type_name("DIR");

  CLI::App& replay = *app.add_subcommand("replay", "Run one stored case");
  replay.add_option("CASE", options.case_file, "A case file")->required();
  add_judging(replay, options);
  replay.get_option("--out")->default_str((options.out / "replay").string());

  add_selection(*app.add_subcommand("bench", "Time each kernel beside the copy ceiling"), options);

  app.add_subcommand("explain", "Print an op's contract")
      ->add_option("OP", options.topic, "An op, a scenario, or `all`")
      ->required();

  CLI::App& starter = *app.add_subcommand("new", "Write a starting point for a kernel");
  starter.add_option("OP", options.topic, "An op; `list ops` names them")->required();
  starter.add_option("FILE", options.sources, "By default my_OP.py, my_OP_triton.py or my_OP.cu")
      ->expected(1)
      ->allow_extra_args(false);
  starter.add_option("--for", options.language, "By default numpy, or cuda for a .cu FILE")
      ->check(CLI::IsMember({"numpy", "triton", "cuda"}));

  CLI::App& list = *app.add_subcommand("list", "Name what there is, a line each");
  list.add_option("WHAT", options.topic)
      ->required()
      ->check(CLI::IsMember({"ops", "kernels", "checks", "defects", "devices"}));
  add_selection(list, options);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
    if (list.parsed() && options.topic != "kernels" &&
        list.count("SOURCE") + list.count("--engine") + list.count("--op") +
                list.count("--kernel") + list.count("--defect") >
            0) {
      throw CLI::ValidationError("Only `list kernels` takes sources and globs");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  options.command = app.get_subcommands().front()->get_name();
  if (fuzz.parsed() && fuzz.count("--seed") == 0) options.seed = std::random_device()();
  // Apart, so that replaying a finding keeps the report that it came from.
  if (replay.parsed() && replay.count("--out") == 0) options.out /= "replay";
  return std::nullopt;
}

}  // namespace tightlane
