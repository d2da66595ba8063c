#include "replay/corpus/expectations.h"

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/toml.h"
#include "core/base/toml_stand_ins.h"
#include "proto/read/convert.h"
#include "proto/read/queries.h"
#include "replay/report/json.h"

namespace gemmrepro {
namespace {

constexpr int64_t kMaxFileBytes = 16 * kKiB;

int EnumOf(std::string_view word, const google::protobuf::EnumDescriptor* type, int first = 0,
           int last = INT32_MAX) {
  std::vector<std::string> words;
  for (int number = first; number <= std::min(last, type->value_count() - 1); ++number) {
    if (words.emplace_back(EnumWord(type, number)) == word) return number;
  }
  throw Error("\"{}\" is none of {}", word, Enumerate(words));
}

int NumberOf(const toml::node& node, Vocabulary vocabulary) {
  const std::optional<int64_t> number =
      node.is_string() ? ValueOf(vocabulary, TextOf(node)) : node.value_exact<int64_t>();
  if (!number || !std::in_range<int>(*number))
    throw Error("it is not a whole number, or NVIDIA's name of one");
  return static_cast<int>(*number);
}

std::vector<VersionRange> RangesOf(const toml::node& node) {
  if (!node.is_array()) return {VersionRange(TextOf(node))};
  std::vector<VersionRange> ranges;
  for (const toml::node& one : *node.as_array()) ranges.emplace_back(TextOf(one));
  if (ranges.empty()) throw Error("it is empty");
  return ranges;
}

Config ConfigOf(const toml::node& node) {
  Config config{};
  ForEachKey(node, [&](std::string_view key, const toml::node& value) {
    const auto* knob = std::ranges::find(kKnobs, key, &Attribute<Knob>::name);
    if (knob == kKnobs.end()) throw Error("an algorithm has no such attribute");
    config[knob->key] = NumberOf(value, knob->vocabulary);
  });
  if (!node.as_table()->contains("id")) throw Error("it needs an id");
  return config;
}

Expectation EntryOf(const toml::node& node) {
  Expectation entry;
  ForEachKey(node, [&](std::string_view key, const toml::node& value) {
    if (key == "arch") {
      entry.arch = RangesOf(value);
    } else if (key == "cublas") {
      entry.cublas = RangesOf(value);
    } else if (key == "gpu") {
      entry.gpu = TextOf(value);
    } else if (key == "result") {
      entry.result = ParseExpectedResult(TextOf(value));
    } else if (key == "status") {
      entry.status = NumberOf(value, Vocabulary::kStatus);
    } else if (key == "call") {
      entry.call = NumberOf(value, Vocabulary::kNone);
    } else if (key == "algorithm") {
      entry.algorithm = ConfigOf(value);
    } else if (key == "skip") {
      entry.skip = TextOf(value);
    } else {
      throw Error(
          "the keys of [[expect]] are arch, cublas, gpu, result, status, call, algorithm and skip");
    }
  });
  const auto line = node.source().begin.line;
  if (!node.as_table()->contains("result") && entry.skip.empty())
    throw LocatedError("line {}: [[expect]] needs either a result or a reason to skip", line);
  if (entry.status && entry.result != pb::RESULT_BAD_STATUS)
    throw LocatedError("line {}: a status goes with result = \"bad_status\"", line);
  return entry;
}

std::string Quoted(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(Printable(text)),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string ValueText(Vocabulary vocabulary, int64_t number) {
  const Word* word = FindWord(vocabulary, number);
  return word != nullptr ? Quoted(std::string(word->name)) : std::to_string(number);
}

}  // namespace

bool Expectation::AppliesTo(const Platform& platform) const {
  const auto any = [](const std::vector<VersionRange>& ranges, const std::vector<int>& version) {
    return ranges.empty() ||
           std::ranges::any_of(ranges, [&](const VersionRange& x) { return x.Holds(version); });
  };
  const int version = platform.cublas_version;
  return any(arch, {platform.capability / 10, platform.capability % 10}) &&
         any(cublas, {version / 10000, version / 100 % 100, version % 100}) &&
         Contains(platform.gpu, gpu);
}

bool Expectation::IsMetBy(const pb::Outcome& outcome) const {
  return outcome.result() == result && outcome.status() == status.value_or(outcome.status());
}

bool Expectation::IsMetBy(const pb::Outcome& outcome, int event) const {
  const int number = event + 1;
  return IsMetBy(outcome) && (Passed(outcome) || call.value_or(number) == number);
}

std::optional<Expectation> Expectations::On(const Platform& platform) const {
  const auto found = std::find_if(entries.rbegin(), entries.rend(),
                                  [&](const Expectation& x) { return x.AppliesTo(platform); });
  return found != entries.rend() ? std::optional(*found) : std::nullopt;
}

pb::Result ParseExpectedResult(std::string_view word) {
  return static_cast<pb::Result>(
      EnumOf(word, pb::Result_descriptor(), pb::RESULT_PASSED, pb::RESULT_INVALID));
}

Expectations ParseExpectations(std::string_view text) {
  const toml::table table = ParseToml(text, "result = \"passed\"");
  Expectations expectations;
  ForEachKey(table, [&](std::string_view key, const toml::node& value) {
    if (key == "origin") {
      TextOf(value);
    } else if (key == "source") {
      expectations.source = static_cast<pb::Source>(EnumOf(TextOf(value), pb::Source_descriptor()));
    } else if (key == "cause") {
      expectations.cause = static_cast<pb::Cause>(EnumOf(TextOf(value), pb::Cause_descriptor()));
    } else if (key == "expect" && value.is_array_of_tables()) {
      for (const toml::node& entry : *value.as_array())
        expectations.entries.push_back(EntryOf(entry));
    } else {
      throw Error("a file holds origin, source and cause, and then entries under [[expect]]");
    }
  });
  return expectations;
}

std::string ReadExpectationsText(const std::string& path) {
  if (!std::filesystem::exists(std::filesystem::symlink_status(path))) return "";
  const File file = File::OpenPlain(path);
  if (file.Size() > kMaxFileBytes)
    throw Error("{}: it is longer than {}", path, ExactBytes(kMaxFileBytes));
  return file.ReadAt(0, file.Size());
}

std::string HeadingText(const std::string& origin, pb::Source source, pb::Cause cause) {
  return Format("{}source = {}\ncause = {}\n",
                origin.empty() ? "" : Format("origin = {}\n", Quoted(origin)),
                Quoted(EnumWord(pb::Source_descriptor(), source)),
                Quoted(EnumWord(pb::Cause_descriptor(), cause)));
}

std::string EntryText(const std::string& comment, const std::string& arch,
                      const std::string& cublas, const pb::Outcome& outcome,
                      std::optional<int> call) {
  std::string text = comment.empty() ? "\n" : Format("\n# {}\n", Printable(comment));
  text += "[[expect]]\n";
  if (!arch.empty()) text += Format("arch = {}\n", Quoted(arch));
  if (!cublas.empty()) text += Format("cublas = {}\n", Quoted(cublas));
  text += Format("result = {}\n", Quoted(EnumWord(pb::Result_descriptor(), outcome.result())));
  if (outcome.result() == pb::RESULT_BAD_STATUS && outcome.status() != 0)
    text += Format("status = {}\n", ValueText(Vocabulary::kStatus, outcome.status()));
  if (call) text += Format("call = {}\n", *call);
  if (outcome.result() == pb::RESULT_PASSED || !outcome.has_algorithm()) return text;
  const Config config = ToAlgorithm(outcome.algorithm()).config;
  std::vector<std::string> attributes;
  for (const auto& knob : kKnobs) {
    if (knob.key == Knob::id || config[knob.key] != 0)
      attributes.push_back(
          Format("{} = {}", knob.name, ValueText(knob.vocabulary, config[knob.key])));
  }
  return text + Format("algorithm = {{ {} }}\n", Join(attributes, ", "));
}

}  // namespace gemmrepro
