// The command line. CLI11 is slow to compile, and stays in this one file.
#include <CLI/CLI.hpp>
#include <csignal>
#include <functional>

#include "capture/options/options.h"
#include "proto/write/container.h"
#include "replay/cli/commands.h"
#include "replay/cli/completion.h"
#include "replay/cli/console.h"
#include "replay/cli/corpus_command.h"
#include "replay/cli/cublas_choice.h"
#include "replay/cli/examples.h"
#include "replay/cli/exchange_commands.h"
#include "replay/cli/hunt_command.h"
#include "replay/protocol/survey.h"
#include "replay/report/exit_status.h"
#include "replay/worker/server.h"

namespace gemmrepro {
namespace {

constexpr const char* kCublasHelp =
    "The cuBLAS to use: its folder, the root of its installation, or a version, which pip fetches "
    "if need be";
constexpr const char* kOutputNames = "-o,--out,--output";
constexpr const char* kTimeoutHelp = "How long one call may take before it counts as a hang";
constexpr const char* kShardHelp =
    "One part of N (default: by the rank of srun or mpirun, and the Slurm array)";
constexpr double kSecondsInAYear = 365 * 86400;

void AddInput(CLI::App& command, std::string& file) {
  command.add_option("file", file, "A bundle; a post, zip or JSON with one in it; or - for stdin")
      ->type_name("FILE")
      ->required();
}

void AddJson(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON object");
}

void AddSeconds(CLI::App& command, const std::string& name, double& seconds,
                const std::string& help, double most = 86400) {
  command.add_option(name, seconds, help)
      ->type_name("SECONDS")
      ->check(CLI::Range(0.01, most).description(""));
}

// Takes one value each time that it is given.
template <class Value>
CLI::Option* AddValue(CLI::App& command, const char* name, Value& value, const char* type,
                      const char* help) {
  return command.add_option(name, value, help)->type_name(type)->allow_extra_args(false);
}

CommandOutline OutlineOf(const CLI::App& command) {
  CommandOutline outline{command.get_name(), command.get_description()};
  for (const CLI::Option* option : command.get_options()) {
    const std::string value = option->get_expected_min() > 0 ? option->get_type_name() : "";
    if (option->get_lnames().empty())
      outline.argument = value;
    else
      outline.options.push_back({option->get_lnames()[0], option->get_description(), value});
  }
  return outline;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "gemmrepro " GEMMREPRO_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Start with: gemmrepro record -- python train.py\n"
        "Each command's --help has examples.\n"
        "Exit status: 0 the call passes, 1 it fails, 125 it cannot be decided here, 2 bad usage or "
        "input.");
    AddRecord();
    AddBundleCommands();
    AddDoctor();
    AddDiff();
    AddShare();
    AddImport();
    AddExport();
    AddCorpus();
    AddHunt();
    AddCompletion();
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
      Warn(Complaint(error, argc > 1 ? argv[1] : "-"));
      return kExitBadInput;
    }
    for (std::string& place : bundle_.cublas) place = ResolvedCublas(place);
    for (std::string* place : {&corpus_.cublas, &hunt_.cublas}) *place = ResolvedCublas(*place);
    return run_();
  }

 private:
  std::string Complaint(const CLI::ParseError& error, std::string_view first_word) const {
    if (app_.get_subcommands().empty()) {
      return first_word.starts_with('-')
                 ? Format("{}; see gemmrepro --help", error.what())
                 : Format("there is no command \"{}\"; see gemmrepro --help", first_word);
    }
    const CLI::App& command = *app_.get_subcommands()[0];
    const std::vector<std::string> extra = command.remaining();
    const auto is_bundle = [](const std::string& word) { return word.ends_with(kExtension); };
    if (command.get_option_no_throw("file") != nullptr && !extra.empty() &&
        std::ranges::all_of(extra, is_bundle)) {
      return Format(
          "{} takes one bundle, and was given {}. Name one: `record` prints each with its verdict, "
          "and `gemmrepro corpus FOLDER` replays them all",
          command.get_name(), extra.size() + 1);
    }
    return Format("{}; see gemmrepro {} --help", error.what(), command.get_name());
  }

  CLI::App& Add(const std::string& name, const std::string& description, std::function<int()> run) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.footer(Format("Examples:{}", kExamples.at(name)));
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
                name == "out" ? kOutputNames : "--" + name,
                [this, name](const std::string& value) { record_.options[name] = value; }, help)
            ->type_name(std::string(option.value));
    }
    command
        .add_flag(
            "--culprit", record_.culprit,
            "Wait for each kernel, and name the one that faults with its line; the fault then "
            "ends the program")
        ->envname(kCulpritVariable);
    command
        .add_option("--error-exitcode", record_.error_exitcode,
                    "Exit with N after a wrong result or a fault, whatever the program's status")
        ->type_name("N")
        ->check(CLI::Range(0, 255).description(""))
        ->envname("GEMMREPRO_ERROR_EXITCODE");
    command
        .add_option("--summary", record_.summary,
                    "Write the findings, and what went unchecked or was dropped, as JSON")
        ->type_name("FILE")
        ->envname("GEMMREPRO_SUMMARY");
    CLI::Option* words =
        command.add_option("command", record_.command, "The program and its arguments, after --")
            ->type_name("COMMAND");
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
    AddInput(command, bundle_.file);
    AddJson(command, bundle_.json);
    return command;
  }

  void AddMachineOptions(CLI::App& command, bool several_libraries) {
    command.add_option("--device", bundle_.device, "The GPU to run on (default: 0)")
        ->type_name("N")
        ->check(CLI::Range(0, 1023).description(""));
    AddSeconds(command, "--timeout", bundle_.timeout, kTimeoutHelp);
    const std::string help = kCublasHelp;
    CLI::Option* cublas = command.add_option(
        "--cublas", bundle_.cublas,
        several_libraries ? help + "; further ones are compared with the first" : help);
    cublas->type_name("DIR")->allow_extra_args(false);
    if (!several_libraries) cublas->expected(1);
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
    bisect.get_option("file")->description(
        "A bundle, in any form; or a folder or pack, whose bundles the workaround is to cure "
        "together");
    AddMachineOptions(bisect, true);
    AddSeconds(bisect, "--budget", bundle_.budget,
               "How long to search (default: 8, or 30 if each failure ends a process)");
    bisect.add_flag("--exhaustive", bundle_.exhaustive,
                    "Run every configuration, however long it takes");
    bisect
        .add_option(kOutputNames, bundle_.output,
                    "Write a copy of the bundle with the findings in it")
        ->type_name("FILE");
    bisect
        .add_option("--rules", bundle_.rules,
                    "Add the finding to this file, as a rule for `record --rules`")
        ->type_name("FILE");
    bisect.add_option("--html", bundle_.html, "Also write the findings as one web page")
        ->type_name("FILE");
    CLI::Option* versions =
        bisect
            .add_flag(
                "--versions", bundle_.versions,
                "Instead, find the first release of cuBLAS that fails and the first that is fixed")
            ->excludes("--budget", "--exhaustive", "--output", "--rules", "--html");
    bisect.add_flag("--fetch", bundle_.fetch, "Also try NVIDIA's wheels, which pip fetches")
        ->needs(versions);

    CLI::App& minimize =
        AddReading("minimize", "Write the smallest bundle that fails in the same way", RunMinimize);
    AddMachineOptions(minimize, false);
    AddSeconds(minimize, "--budget", bundle_.budget,
               "How long to search (default: 15, or 30 if each failure ends a process)");
    minimize.add_option(kOutputNames, bundle_.output, "The bundle to write")
        ->type_name("FILE")
        ->required();
  }

  void AddDoctor() {
    CLI::App& command =
        Add("doctor", "Check the driver, the GPU and the cuBLAS that a program really loads",
            [this] { return RunDoctor(bundle_, record_.command); });
    AddMachineOptions(command, false);
    AddJson(command, bundle_.json);
    command
        .add_option("command", record_.command,
                    "A program to run, after --, whose libraries are then checked")
        ->type_name("COMMAND")
        ->excludes("--cublas");
    command.positionals_at_end();
  }

  void AddDiff() {
    CLI::App& command = Add("diff", "Show what differs between two bundles",
                            [this] { return RunDiff(bundle_.file, second_, bundle_.json); });
    command.add_option("first", bundle_.file, "A bundle")->type_name("FILE")->required();
    command.add_option("second", second_, "Another")->type_name("FILE")->required();
    AddJson(command, bundle_.json);
  }

  void AddShare() {
    CLI::App& command = Add("share", "Print a forum post with the bundle inside it as text",
                            [this] { return RunShare(exchange_); });
    AddInput(command, exchange_.file);
    command.add_flag("--zip", exchange_.zip, "Put the bundle in a zip archive, to attach");
    command.add_flag("--strip", exchange_.strip, "Drop the operands");
    command.add_flag("--reproducer", exchange_.reproducer,
                     "Add a CUDA program that needs no gemmrepro, as for a bundle of `hunt`");
    command.add_option(kOutputNames, exchange_.output, "Where the archive goes, or else the post")
        ->type_name("FILE");
    AddJson(command, exchange_.json);
  }

  void AddImport() {
    CLI::App& command = Add("import", "Make bundles from pasted errors and logs, or from flags",
                            [this] { return RunImport(exchange_); });
    command.add_option("text", exchange_.file, "A file, or - for stdin; none for a call by hand")
        ->type_name("FILE");
    command.add_option(kOutputNames, exchange_.output, "Where bundles go (default: gemmrepro-out)")
        ->type_name("DIR");
    AddJson(command, exchange_.json);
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
    AddInput(command, exchange_.file);
    command.add_option("--to", exchange_.to, "A program, a script, the operands, or editable JSON")
        ->required()
        ->type_name("{cuda,torch,npy,json}")
        ->check(CLI::IsMember({"cuda", "torch", "npy", "json"}).description(""));
    command
        .add_option(kOutputNames, exchange_.output, "The file (default: stdout); for npy, a folder")
        ->type_name("PATH");
    command.add_flag("--strip", exchange_.strip, "Drop the operands");
  }

  void AddCorpus() {
    CLI::App& command =
        Add("corpus", "Replay a folder of bundles against their expectations, for CI",
            [this] { return RunCorpus(corpus_); });
    const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
      return AddValue(command, name, value, type, help);
    };
    add("folder", corpus_.paths, "DIR", "The corpus, or a pack; with --merge, the shards' reports")
        ->allow_extra_args()
        ->required();
    CLI::Option* check = command.add_flag(
        "--check", corpus_.check, "Run nothing: check the files, expectations and verdicts");
    CLI::Option* filter = add("--filter", corpus_.filter, "PATTERN",
                              "Only bundles whose name holds this, or fits this glob");
    CLI::Option* exclude = add("--exclude", corpus_.exclude, "PATTERN", "Not those");
    CLI::Option* junit =
        add("--junit", corpus_.junit, "FILE", "Also write the results as JUnit XML");
    AddJson(command, corpus_.json);
    add("--cublas", corpus_.cublas, "DIR", kCublasHelp);
    add("--device", corpus_.devices, "N", "A GPU to run on (default: all)")
        ->check(CLI::Range(0, 1023).description(""));
    add("--jobs", corpus_.jobs, "N", "Workers on each GPU (default: 1)")
        ->check(CLI::Range(1, 64).description(""));
    AddSeconds(command, "--timeout", corpus_.timeout, kTimeoutHelp);
    CLI::Option* shard = add("--shard", corpus_.shard, "I/N", kShardHelp);
    CLI::Option* reports =
        add("--reports", corpus_.reports, "DIR", "Leave this shard's report there");
    CLI::Option* merge =
        command.add_flag("--merge", corpus_.merge, "Make one report of the shards'");
    CLI::Option* adding =
        add("--add", corpus_.add, "FILE", "Add a bundle, and expect of it what it does here");
    add("--name", corpus_.name, "NAME", "Its name in the corpus")->needs(adding);
    add("--origin", corpus_.origin, "TEXT", "Where it came from")->needs(adding);
    add("--expect", corpus_.expect, "RESULT", "Its result, such as wrong_result, with no replay")
        ->needs(adding);
    adding->excludes(check, filter, exclude, junit, shard, reports, merge);
    merge->excludes(check, filter, exclude, shard, reports);
  }

  void AddHuntedCalls(CLI::App& command) {
    CLI::Option* recording =
        AddValue(command, "recording", hunt_.recording, "DIR",
                 "Sweep the sizes of these recorded calls, in place of random ones");
    AddValue(
        command, "--vary", hunt_.vary, "SIZE",
        "The size to sweep: a value that it had, or m, n, k or batch (default: those that varied)")
        ->needs(recording);
    AddValue(command, "--range", hunt_.range, "FIRST-LAST[:STEP]",
             "Its values (default: from 1 to the power of two above the largest recorded)")
        ->needs(recording);
    AddSeconds(command, "--seconds", hunt_.seconds,
               "How long to search (default: 120, or until a sweep or --calls is done)",
               kSecondsInAYear);
    AddValue(command, "--seed", hunt_.seed, "N", "Of the random calls (default: a new one)")
        ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
    AddValue(command, "--calls", hunt_.calls, "N", "Stop after this many random calls")
        ->check(CLI::Range(int64_t{1}, int64_t{1} << 48).description(""))
        ->excludes(recording);
    AddValue(command, "--max-size", hunt_.max_size, "N", "The largest m, n or k (default: 200000)")
        ->check(CLI::Range(16, 1 << 24).description(""))
        ->excludes(recording);
    command
        .add_flag("--all-algorithms", hunt_.all_algorithms,
                  "Also run a sample of the algorithms that the heuristic does not offer")
        ->excludes(recording);
  }

  void AddHunt() {
    CLI::App& command = Add("hunt", "Search this GPU and its cuBLAS for calls that fail",
                            [this] { return RunHunt(hunt_); });
    AddHuntedCalls(command);
    AddValue(command, kOutputNames, hunt_.output, "DIR",
             "Where bundles go (default: gemmrepro-hunt)");
    command.add_flag("--resume", hunt_.resume, "Go on with the hunt there, if there is one");
    AddJson(command, hunt_.json);
    AddValue(command, "--junit", hunt_.junit, "FILE", "Also write the results as JUnit XML");
    AddValue(command, "--html", hunt_.html, "FILE",
             "Also write them as one web page, with a sweep's map");
    AddValue(
        command, "--budget", hunt_.budget, "SECONDS",
        "For minimizing each kind, and again for bisecting it (default: 8, and 0 after a sweep)")
        ->check(CLI::Range(0.0, 86400.0).description(""));
    AddValue(command, "--cublas", hunt_.cublas, "DIR", kCublasHelp);
    AddValue(command, "--device", hunt_.devices, "N", "A GPU to run on (default: all)")
        ->check(CLI::Range(0, 1023).description(""));
    AddValue(command, "--jobs", hunt_.jobs, "N",
             "Calls at once on each GPU (default: one for each core, up to 16)")
        ->check(CLI::Range(1, kMostSurveyLanes).description(""));
    AddSeconds(command, "--timeout", hunt_.timeout, kTimeoutHelp);
    command.add_flag("--past-hangs", hunt_.past_hangs,
                     "Go on after a hang, and hang the GPU again to find its trigger");
    CLI::Option* shard = AddValue(command, "--shard", hunt_.shard, "I/N", kShardHelp);
    command.add_flag("--merge", hunt_.merge, "Run nothing: report on the shards in that folder")
        ->excludes(shard, "recording", "--resume");
  }

  void AddCompletion() {
    CLI::App& command =
        Add("completion", "Print the script that lets a shell complete these commands", [this] {
          std::vector<CommandOutline> outlines;
          for (const CLI::App* one : app_.get_subcommands({})) outlines.push_back(OutlineOf(*one));
          Print(CompletionScript(shell_, outlines));
          return 0;
        });
    command.add_option("shell", shell_, "The shell")
        ->type_name("{bash,zsh,fish}")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""));
  }

  CLI::App app_{"Captures failing cuBLAS calls, replays them and finds what triggers them.",
                "gemmrepro"};
  std::function<int()> run_;
  RecordArguments record_;
  BundleArguments bundle_;
  ExchangeArguments exchange_;
  CorpusArguments corpus_;
  HuntArguments hunt_;
  std::string second_;
  std::string shell_;
};

}  // namespace
}  // namespace gemmrepro

int main(int argc, char** argv) {
  try {
    if (argc == 2 && std::string_view(argv[1]) == gemmrepro::kWorkerArgument)
      gemmrepro::ServeAsWorker();
    // A write past `ulimit -f` is then an error like any other. Unlike SIG_IGN, a handler is not
    // passed on to the recorded program.
    if (std::signal(SIGXFSZ, [](int /*signal*/) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
    return gemmrepro::CommandLine().Run(argc, argv);
  } catch (const std::exception& error) {
    gemmrepro::Warn(error.what());
    return gemmrepro::kExitBadInput;
  }
}
