#include "replay/exchange/share/editable_json.h"

#include <zlib.h>

#include <algorithm>

#include "core/base/error.h"
#include "proto/read/convert.h"
#include "proto/write/writer.h"
#include "replay/exchange/share/block.h"
#include "replay/report/json.h"

namespace gemmrepro {
namespace {

constexpr int64_t kMaxJsonOperandBytes = 256 * kMiB;

constexpr const char* kOperandData = "operand_data";
constexpr const char* kDigests = "digests";

// Of the calls, and of the stored inputs.
std::vector<std::string> DigestsOf(const pb::Manifest& manifest,
                                   const std::vector<std::string>& data) {
  const auto add = [](uLong& crc, std::string_view bytes) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  uLong calls = manifest.subject();
  for (const pb::Event& event : manifest.events()) {
    pb::Call call = event.call();
    call.DiscardUnknownFields();
    add(calls, call.SerializeAsString());
  }
  uLong inputs = 0;
  for (int i = 0; i < manifest.operands_size(); ++i) {
    if (!manifest.operands(i).output()) add(inputs, data[i]);
  }
  return {Format("{:08x}", calls), Format("{:08x}", inputs)};
}

// What was seen of one call says nothing about another. The machine stays, since a replay takes its
// variables and the algorithm's build from there.
void ForgetEvidence(pb::Manifest& manifest, std::vector<std::string>& data) {
  pb::Manifest edited;
  edited.set_writer(GEMMREPRO_VERSION);
  edited.set_source(pb::SOURCE_MADE_BY_HAND);
  edited.set_subject(manifest.subject());
  if (manifest.has_environment()) *edited.mutable_environment() = manifest.environment();
  edited.add_notes("It was edited, so what was seen or found of the original call is left out.");
  for (const pb::Event& event : manifest.events()) {
    pb::Event& kept = *edited.add_events();
    *kept.mutable_call() = event.call();
    kept.mutable_observed()->set_cublas_version(event.observed().cublas_version());
    kept.mutable_observed()->set_label(event.observed().label());
  }
  std::vector<std::string> inputs;
  for (int i = 0; i < manifest.operands_size(); ++i) {
    if (manifest.operands(i).output()) continue;
    *edited.add_operands() = manifest.operands(i);
    inputs.push_back(std::move(data[i]));
  }
  manifest = std::move(edited);
  data = std::move(inputs);
}

// A scalar of another size would count as one that was not read.
void RequireWholeScalars(const pb::Call& message) {
  const Call call = ToCall(message);
  const int64_t type = call[Setting::scale_type];
  const int bytes = MakeScalar({}, type).size;
  const auto require = [&](const auto& owner) {
    for (const auto& [name, scalar] : {std::pair{"alpha", owner.alpha}, {"beta", owner.beta}}) {
      if (scalar.size == 0 || bytes == 0 || scalar.size == bytes) continue;
      throw Error("{}: it must be the {} bytes of its type, {}, in little-endian hex, and has {}",
                  name, bytes, TypeName(type), scalar.size);
    }
  };
  require(call);
  std::ranges::for_each(call.groups, require);
}

// From the brace that starts a line to the last one, which leaves out a code fence or a byte-order
// mark. The JSON is ASCII, so with zero bytes dropped it may be UTF-16 too.
std::string ObjectIn(std::string_view text) {
  const size_t first = text.find('{');
  if (first == std::string_view::npos) return "";
  std::string_view lead = text.substr(0, first);
  lead.remove_prefix(lead.rfind('\n') + 1);
  if (std::ranges::any_of(lead, [](char x) { return x > ' ' && x < '\x7f'; })) return "";
  text.remove_prefix(first);
  const size_t last = text.rfind('}');
  std::string object(last == std::string_view::npos ? text : text.substr(0, last + 1));
  std::erase(object, '\0');
  return object;
}

}  // namespace

std::string EditableJson(const Bundle& bundle) {
  int64_t total = 0;
  for (const pb::Operand& operand : bundle.manifest().operands())
    total = Plus(total, operand.bytes());
  if (total > kMaxJsonOperandBytes) {
    throw Error("{} of operands are too many for JSON; drop them with --strip, or use --to npy",
                RoundBytes(total));
  }
  const auto& operands = bundle.manifest().operands();
  std::vector<std::string> data(operands.size());
  int index = 0;
  bundle.ReadOperands([&](const pb::Operand& operand, int64_t /*offset*/, std::string_view chunk) {
    while (&operands[index] != &operand) ++index;
    data[index] += chunk;
  });
  for (std::string& bytes : data) bytes = Base64(bytes);
  return ToJson(bundle.manifest(),
                {{kDigests, DigestsOf(bundle.manifest(), data)}, {kOperandData, std::move(data)}});
}

bool IsEditableJson(std::string_view head) {
  const std::string object = ObjectIn(head);
  return Contains(object, "\"events\"") && Contains(object, "\"entry\"");
}

File FromEditableJson(std::string_view text) {
  pb::Manifest manifest;
  ExtraLists lists = FromJson(ObjectIn(text), manifest, {{kDigests, {}}, {kOperandData, {}}});
  std::vector<std::string>& data = lists[kOperandData];
  if (std::ssize(data) != manifest.operands_size())
    throw Error("operands and operand_data differ in length");
  const std::vector<std::string>& then = lists[kDigests];
  const std::vector<std::string> now = DigestsOf(manifest, data);
  if (then != now) {
    for (const pb::Event& event : manifest.events()) RequireWholeScalars(event.call());
    // To drop all operands changes no call.
    if (!then.empty() && (then[0] != now[0] || !data.empty())) ForgetEvidence(manifest, data);
  }
  File file = File::Anonymous();
  BundleWriter writer(file, manifest.SerializeAsString());
  for (int i = 0; i < manifest.operands_size(); ++i) {
    const std::optional<std::string> bytes = FromBase64(data[i]);
    if (!bytes || std::ssize(*bytes) != manifest.operands(i).bytes())
      throw Error("operand_data[{}] is not {} in base64", i,
                  Count(manifest.operands(i).bytes(), "byte"));
    writer.AddOperand(*bytes);
  }
  writer.Finish();
  return file;
}

}  // namespace gemmrepro
