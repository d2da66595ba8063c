#include "replay/cli/exchange_commands.h"

#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "proto/read/convert.h"
#include "proto/read/manifest.h"
#include "replay/cli/console.h"
#include "replay/cli/input.h"
#include "replay/exchange/export/exports.h"
#include "replay/exchange/import/found_calls.h"
#include "replay/exchange/share/editable_json.h"
#include "replay/exchange/share/post.h"
#include "replay/exchange/share/zip.h"
#include "replay/report/import_document.h"
#include "replay/report/json.h"

namespace gemmrepro {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestAttachment = 25'000'000;
constexpr std::string_view kHowToRecord =
    "To get the whole call, run the program under: gemmrepro record -- COMMAND";

Bundle OpenForExchange(const ExchangeArguments& arguments) {
  Bundle bundle = OpenInput(arguments.file);
  if (!arguments.strip) {
    bundle.RequireSound();
    return bundle;
  }
  pb::Manifest manifest = bundle.manifest();
  manifest.clear_operands();
  return bundle.With(manifest);
}

// To the file, or to stdout if there is none.
void Deliver(const ExchangeArguments& arguments, const std::string& text, mode_t mode = 0666) {
  if (arguments.output.empty() || arguments.output == "-") return Print(text);
  CheckOutput(arguments.file, arguments.output);
  WriteWholeFile(arguments.output, text, mode);
}

std::string Attach(const ExchangeArguments& arguments, const Bundle& bundle, const Post& post) {
  const std::string stem =
      arguments.file == "-" ? "call" : fs::path(arguments.file).stem().string();
  std::string path = arguments.output.empty() ? stem + ".zip" : arguments.output;
  // Only a file that the user named is replaced.
  for (int number = 2; arguments.output.empty() && fs::exists(fs::symlink_status(path)); ++number)
    path = Format("{}-{}.zip", stem, number);
  CheckOutput(arguments.file, path);
  AtomicFile zip(path, FileModeFor(bundle.manifest()));
  WriteZip(bundle, post.markdown, zip.file());
  const int64_t size = zip.file().Size();
  zip.Commit();
  Warn(Format("wrote {} ({}); attach it to the post", path, RoundBytes(size)));
  if (size > kLargestAttachment)
    Warn(
        "that is past GitHub's limit of 25 MB; minimize the call, or drop its operands with "
        "--strip");
  return path;
}

// Under a name that no other file has.
void Save(const Bundle& bundle, const std::string& folder, int& number, pb::Imported& result) {
  fs::create_directories(folder);
  const pb::Call& call = bundle.subject().call();
  std::string path;
  do {
    path = (fs::path(folder) / Format("{:04}-{}-{}x{}x{}{}", ++number, SourceName(call.entry()),
                                      call.m(), call.n(), call.k(), kExtension))
               .string();
  } while (fs::exists(path));
  bundle.SaveWith(bundle.manifest(), path);
  pb::Imported::Bundle& entry = *result.add_bundles();
  entry.set_file(Printable(path));
  *entry.mutable_call() = call;
  *entry.mutable_observed() = bundle.subject().observed();
  entry.set_occurrences(bundle.manifest().occurrences());
}

FoundCalls CallsFrom(const ExchangeArguments& arguments, std::optional<Input>& input,
                     std::set<std::string>& used) {
  if (input) return Import([&](std::span<char> into) { return input->Read(into); });
  FoundCalls calls;
  calls.Add(DraftByHand(arguments.call));
  used = {"m", "n", "k"};
  return calls;
}

}  // namespace

int RunShare(const ExchangeArguments& arguments) {
  const Bundle bundle = OpenForExchange(arguments);
  Post post = arguments.zip ? PostForZip(bundle) : PostWithBlock(bundle);
  if (arguments.reproducer || bundle.manifest().source() == pb::SOURCE_HUNTED)
    MakeBugReport(bundle.manifest(), CudaSource(bundle.manifest()).text, post);
  pb::Manifest shown = bundle.manifest();
  if (post.manifest.operands_size() == 0) shown.clear_operands();
  pb::Shared result;
  result.set_command("share");
  result.set_post(post.markdown);
  for (const std::string& fact : Revealed(shown)) result.add_reveals(fact);
  for (const std::string& part : post.left_out) result.add_left_out(part);
  if (arguments.zip) result.set_output(Printable(Attach(arguments, bundle, post)));
  const std::string text = arguments.json ? ToJson(result) : post.markdown;
  if (arguments.zip)
    Print(text);
  else
    Deliver(arguments, text, FileModeFor(post.manifest));
  if (!post.left_out.empty())
    Warn(Format("to fit a post, the bundle in it is without {}; --zip keeps everything",
                Enumerate(post.left_out)));
  Warn("this reveals " + Join(Revealed(shown), "; "));
  return 0;
}

int RunImport(const ExchangeArguments& arguments) {
  const std::string folder = arguments.output.empty() ? "gemmrepro-out" : arguments.output;
  RefuseStdout(folder);
  std::optional<Input> input;
  if (!arguments.file.empty()) input.emplace(arguments.file);
  pb::Imported result;
  result.set_command("import");
  std::set<std::string> used;
  int number = 0;
  if (input && input->HoldsBundle()) {
    Save(input->TakeBundle(), folder, number, result);
  } else {
    FoundCalls calls = CallsFrom(arguments, input, used);
    for (Draft& draft : calls.drafts) {
      pb::Manifest manifest = Complete(std::move(draft), arguments.call, used);
      if (!input) manifest.set_source(pb::SOURCE_MADE_BY_HAND);
      if (calls.environment.frameworks_size() > 0)
        *manifest.mutable_environment() = calls.environment;
      try {
        Validate(manifest);
      } catch (const Error& error) {
        calls.Refuse(Format("a call is impossible: {}", error.what()));
        continue;
      }
      Save(Bundle::Make(manifest), folder, number, result);
    }
    for (const auto& [reason, count] : calls.refusals)
      result.add_refusals(
          Printable(count > 1 ? Format("{} ({} times)", reason, Digits(count)) : reason));
  }
  for (const std::string& refusal : result.refusals()) Warn("not imported: " + refusal);
  if (result.bundles().empty()) {
    if (!input) throw Error("these flags describe no call");
    if (arguments.call.contains("m")) Warn("to make a call from flags alone, name no text");
    throw Error("{}: it holds no {}. {}", input->name(),
                result.refusals().empty() ? "message of PyTorch, cuBLAS log or TunableOp row"
                                          : "call with its whole shape",
                kHowToRecord);
  }
  if (!result.refusals().empty()) Warn(kHowToRecord);
  for (const auto& [name, value] : arguments.call) {
    if (!used.contains(name))
      Warn(
          Format("--{} was not used: flags set only what the text lacks and the function takes. To "
                 "change more, edit the "
                 "output of export --to json",
                 name));
  }
  if (arguments.json)
    Print(ToJson(result));
  else
    PrintDocument(ImportDocument(result, folder));
  return 0;
}

int RunExport(const ExchangeArguments& arguments) {
  const Bundle bundle = OpenForExchange(arguments);
  if (arguments.to == "json") {
    Deliver(arguments, EditableJson(bundle), FileModeFor(bundle.manifest()));
  } else if (arguments.to == "npy") {
    if (arguments.output.empty()) throw Error("--to npy needs a folder: add -o DIR");
    RefuseStdout(arguments.output);
    const std::vector<std::string> paths = WriteNpyFiles(bundle, arguments.output);
    for (const std::string& path : paths) Print(Printable(path) + "\n");
    const auto is_npy = [](const fs::directory_entry& x) { return x.path().extension() == ".npy"; };
    if (std::ranges::count_if(fs::directory_iterator(arguments.output), is_npy) > std::ssize(paths))
      Warn(Format("the other arrays in {} are not this bundle's", arguments.output));
  } else {
    const Source source =
        arguments.to == "cuda" ? CudaSource(bundle.manifest()) : TorchScript(bundle.manifest());
    Deliver(arguments, source.text);
    for (const std::string& caveat : source.caveats) Warn(caveat);
  }
  return 0;
}

}  // namespace gemmrepro
