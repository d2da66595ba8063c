// The command line. CLI11 is slow to compile, and stays in this one file.
#include <CLI/CLI.hpp>
#include <functional>

#include "capture/journal/options.h"
#include "replay/cli/commands.h"
#include "replay/cli/console.h"
#include "replay/cli/exchange_commands.h"
#include "replay/search/replay.h"
#include "replay/worker/server.h"

namespace gemmrepro {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "gemmrepro " GEMMREPRO_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Exit status: 0 the call passes, 1 it fails, 125 it cannot be decided here, 2 bad usage or "
        "input.");
    AddRecord();
    AddBundleCommands();
    AddDoctor();
    AddDiff();
    AddShare();
    AddImport();
    AddExport();
  }

  int Run(int argc, char** argv) {
    try {
      // The user's command never meets CLI11, which would read brackets and commas in it.
      char** dashes = std::find(argv, argv + argc, std::string_view("--"));
      const bool runs_command =
          argc > 1 &&
          (std::string_view(argv[1]) == "record" || std::string_view(argv[1]) == "doctor") &&
          dashes != argv + argc;
      app_.parse(runs_command ? static_cast<int>(dashes - argv) : argc, argv);
      if (runs_command)
        record_.command.insert(record_.command.end(), record_.command.empty() ? dashes + 1 : dashes,
                               argv + argc);
    } catch (const CLI::Success& success) {
      return app_.exit(success);
    } catch (const CLI::ParseError& error) {
      Warn(argc > 1 && argv[1][0] != '-' && app_.get_subcommands().empty()
               ? Format("there is no command \"{}\"; see gemmrepro --help", argv[1])
               : Format("{}; see gemmrepro --help", error.what()));
      return kExitBadInput;
    }
    return run_();
  }

 private:
  CLI::App& Add(const std::string& name, const std::string& description, std::function<int()> run) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.callback([this, run = std::move(run)] { run_ = run; });
    return command;
  }

  void AddRecord() {
    CLI::App& command =
        Add("record", "Run a program, and write a bundle for each distinct failure of cuBLAS",
            [this] { return RunRecord(record_); });
    for (const OptionInfo& option : OptionTable()) {
      const std::string name(option.name);
      const std::string help = Format("{} [{}]", option.help, option.variable());
      if (option.value.empty())
        command.add_flag_callback("--" + name, [this, name] { record_.options[name] = "1"; }, help);
      else
        command
            .add_option_function<std::string>(
                "--" + name,
                [this, name](const std::string& value) { record_.options[name] = value; }, help)
            ->type_name(std::string(option.value));
    }
    command
        .add_flag(
            "--culprit", record_.culprit,
            "Name the kernel that faults; the fault then ends the program [GEMMREPRO_CULPRIT]")
        ->envname("GEMMREPRO_CULPRIT");
    CLI::Option* words =
        command.add_option("command", record_.command, "The program and its arguments, after --");
    command
        .add_option("--recover", record_.recover,
                    "Turn the journals that killed processes left in DIR into bundles")
        ->type_name("DIR")
        ->excludes(words);
    command.positionals_at_end();
  }

  CLI::App& AddReading(const std::string& name, const std::string& description,
                       int (*run)(const BundleArguments&)) {
    CLI::App& command = Add(name, description, [this, run] { return run(bundle_); });
    command.add_option("file", bundle_.file, "A bundle, or - for stdin")->required();
    command.add_flag("--json", bundle_.json, "Print one JSON object");
    return command;
  }

  void AddMachineOptions(CLI::App& command, bool several_libraries) {
    command.add_option("--device", bundle_.device, "The GPU to run on (default: 0)")
        ->type_name("N")
        ->check(CLI::Range(0, 1023).description(""));
    command
        .add_option("--timeout", bundle_.timeout,
                    "How long one call may take before it counts as a hang")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.01, 86400.0).description(""));
    const std::string help = "The folder of the cuBLAS to use, or the root of its installation";
    CLI::Option* cublas = command.add_option(
        "--cublas", bundle_.cublas,
        several_libraries ? help + "; further ones are compared with the first" : help);
    cublas->type_name("DIR")->allow_extra_args(false);
    if (!several_libraries) cublas->expected(1);
  }

  void AddBudget(CLI::App& command, const std::string& help) {
    command.add_option("--budget", bundle_.budget, help)
        ->type_name("SECONDS")
        ->check(CLI::Range(0.01, 86400.0).description(""));
  }

  void AddBundleCommands() {
    CLI::App& inspect = AddReading(
        "inspect", "Show a bundle's call, failure, machine and verdict; needs no GPU", RunInspect);
    inspect.add_option("--html", bundle_.html, "Also write the report as one web page")
        ->type_name("FILE");

    CLI::App& replay = AddReading("replay", "Run the call again, and judge its result", RunReplay);
    AddMachineOptions(replay, false);
    replay
        .add_option("--repeat", bundle_.repeat,
                    "Run it N times, to find flaky failures and results that vary")
        ->type_name("N")
        ->check(CLI::Range(1, 100000).description(""));

    CLI::App& bisect =
        AddReading("bisect", "Find what triggers the failure, and a workaround", RunBisect);
    AddMachineOptions(bisect, true);
    AddBudget(bisect, "How long to search (default: 8, or 30 if each failure ends a process)");
    bisect.add_flag("--exhaustive", bundle_.exhaustive,
                    "Run every configuration, however long it takes");
    bisect
        .add_option("-o,--output", bundle_.output,
                    "Write a copy of the bundle with the findings in it")
        ->type_name("FILE");
    bisect.add_option("--html", bundle_.html, "Also write the findings as one web page")
        ->type_name("FILE");

    CLI::App& minimize =
        AddReading("minimize", "Write the smallest bundle that fails in the same way", RunMinimize);
    AddMachineOptions(minimize, false);
    AddBudget(minimize, "How long to search (default: 15, or 30 if each failure ends a process)");
    minimize.add_option("-o,--output", bundle_.output, "The bundle to write")
        ->type_name("FILE")
        ->required();
  }

  void AddDoctor() {
    CLI::App& command =
        Add("doctor", "Check the driver, the GPU and the cuBLAS that a program really loads",
            [this] { return RunDoctor(bundle_, record_.command); });
    AddMachineOptions(command, false);
    command.add_flag("--json", bundle_.json, "Print one JSON object");
    command
        .add_option("command", record_.command,
                    "A program to run, after --, whose libraries are then checked")
        ->excludes("--cublas");
    command.positionals_at_end();
  }

  void AddDiff() {
    CLI::App& command = Add("diff", "Show what differs between two bundles",
                            [this] { return RunDiff(bundle_.file, second_, bundle_.json); });
    command.add_option("first", bundle_.file, "A bundle")->required();
    command.add_option("second", second_, "Another")->required();
    command.add_flag("--json", bundle_.json, "Print one JSON object");
  }

  void AddShare() {
    CLI::App& command = Add("share", "Print a forum post with the bundle inside it as text",
                            [this] { return RunShare(exchange_); });
    command.add_option("file", exchange_.file, "A bundle, or - for stdin")->required();
    command.add_flag("--zip", exchange_.zip, "Put the bundle in a zip archive, to attach");
    command.add_flag("--strip", exchange_.strip, "Drop the operands");
    command.add_option("-o,--output", exchange_.output, "Where the archive goes, or else the post")
        ->type_name("FILE");
    command.add_flag("--json", exchange_.json, "Print one JSON object");
  }

  void AddImport() {
    CLI::App& command = Add("import", "Make bundles from pasted errors and logs, or from flags",
                            [this] { return RunImport(exchange_); });
    command.add_option("text", exchange_.file, "A file, or - for stdin; none for a call by hand");
    command.add_option("-o,--out", exchange_.output, "Where bundles go (default: gemmrepro-out)")
        ->type_name("DIR");
    command.add_flag("--json", exchange_.json, "Print one JSON object");
    for (const CallFlag& flag : kCallFlags) {
      const std::string name(flag.name);
      const auto set = [this, name](const std::string& value) { exchange_.call[name] = value; };
      command.add_option_function<std::string>("--" + name, set, std::string(flag.help))
          ->type_name(std::string(flag.value))
          ->group("What the text lacks");
    }
  }

  void AddExport() {
    CLI::App& command = Add("export", "Write a reproducer that needs no gemmrepro",
                            [this] { return RunExport(exchange_); });
    command.add_option("file", exchange_.file, "A bundle, or - for stdin")->required();
    command.add_option("--to", exchange_.to, "A program, a script, the operands, or editable JSON")
        ->required()
        ->check(CLI::IsMember({"cuda", "torch", "npy", "json"}));
    command
        .add_option("-o,--output", exchange_.output,
                    "The file (default: stdout); for npy, a folder")
        ->type_name("PATH");
    command.add_flag("--strip", exchange_.strip, "Drop the operands");
  }

  CLI::App app_{"Captures failing cuBLAS calls, replays them and finds what triggers them.",
                "gemmrepro"};
  std::function<int()> run_;
  RecordArguments record_;
  BundleArguments bundle_;
  ExchangeArguments exchange_;
  std::string second_;
};

}  // namespace
}  // namespace gemmrepro

int main(int argc, char** argv) {
  try {
    if (argc == 2 && std::string_view(argv[1]) == gemmrepro::kWorkerArgument)
      gemmrepro::ServeAsWorker();
    return gemmrepro::CommandLine().Run(argc, argv);
  } catch (const std::exception& error) {
    gemmrepro::Warn(error.what());
    return gemmrepro::kExitBadInput;
  }
}
