#include "replay/report/json.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/call/attributes.h"

namespace gemmrepro {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

Vocabulary VocabularyOf(const FieldDescriptor& field) {
  const std::string& owner = field.containing_type()->name();
  const std::string& name = field.name();
  const auto in = [&](const auto& table) {
    const auto found = std::ranges::find_if(table, [&](const auto& row) { return row.name == name; });
    return found != table.end() ? found->vocabulary : Vocabulary::kNone;
  };
  if (owner == "Call" || owner == "Group") return in(kSettings);
  if (owner == "Algorithm") return in(kKnobs);
  if (owner == "Matrix") return name == "type" ? Vocabulary::kType : name == "order" ? Vocabulary::kOrder : name == "batch_mode" ? Vocabulary::kBatchMode : Vocabulary::kNone;
  return name == "status" ? Vocabulary::kStatus : Vocabulary::kNone;
}

Json Integer(const FieldDescriptor& field, int64_t value) {
  const Word* word = FindWord(VocabularyOf(field), value);
  return word != nullptr ? Json(word->name) : Json(value);
}

Json Real(double value) { return std::isfinite(value) ? Json(value) : Json(Format("{}", value)); }

std::string Hex(const std::string& bytes) {
  std::string hex;
  for (const char byte : bytes) hex += Format("{:02x}", static_cast<uint8_t>(byte));
  return hex;
}

Json ObjectOf(const Message& message);

// `index` is -1 for a field that is not repeated.
Json ValueOf(const Message& message, const FieldDescriptor& field, int index) {
  const google::protobuf::Reflection& r = *message.GetReflection();
#define GEMMREPRO_GET(kind) (index < 0 ? r.Get##kind(message, &field) : r.GetRepeated##kind(message, &field, index))
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32: return Integer(field, GEMMREPRO_GET(Int32));
    case FieldDescriptor::CPPTYPE_INT64: return Integer(field, GEMMREPRO_GET(Int64));
    case FieldDescriptor::CPPTYPE_UINT32: return GEMMREPRO_GET(UInt32);
    case FieldDescriptor::CPPTYPE_UINT64: return GEMMREPRO_GET(UInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE: return Real(GEMMREPRO_GET(Double));
    case FieldDescriptor::CPPTYPE_FLOAT: return Real(GEMMREPRO_GET(Float));
    case FieldDescriptor::CPPTYPE_BOOL: return GEMMREPRO_GET(Bool);
    case FieldDescriptor::CPPTYPE_ENUM: return EnumWord(field.enum_type(), GEMMREPRO_GET(EnumValue));
    case FieldDescriptor::CPPTYPE_STRING: return field.type() == FieldDescriptor::TYPE_BYTES ? Hex(GEMMREPRO_GET(String)) : GEMMREPRO_GET(String);
    case FieldDescriptor::CPPTYPE_MESSAGE: return ObjectOf(GEMMREPRO_GET(Message));
  }
  return {};
}

Json ObjectOf(const Message& message) {
  Json object = Json::object();
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *message.GetDescriptor()->field(i);
    if (field.is_repeated()) {
      Json& array = object[field.name()] = Json::array();
      for (int at = 0; at < reflection.FieldSize(message, &field); ++at) array.push_back(ValueOf(message, field, at));
    } else if (!field.has_presence() || reflection.HasField(message, &field)) {
      object[field.name()] = ValueOf(message, field, -1);
    }
  }
  return object;
}

void AddLeaves(const std::string& name, const Json& value, std::vector<std::pair<std::string, std::string>>& leaves) {
  if (value.is_object()) {
    for (const auto& item : value.items()) AddLeaves(name.empty() ? item.key() : name + "." + item.key(), item.value(), leaves);
  } else if (value.is_array()) {
    for (size_t i = 0; i < value.size(); ++i) {
      const bool has_role = value[i].is_object() && !value[i].value("role", "").empty();
      AddLeaves(Format("{}[{}]", name, has_role ? value[i].value("role", "") : std::to_string(i)), value[i], leaves);
    }
  } else if (const std::string text = value.is_string() ? value.get<std::string>() : value.dump(); !text.empty() && text != "false") {
    leaves.emplace_back(name, text);
  }
}

}  // namespace

std::string EnumWord(const google::protobuf::EnumDescriptor* type, int number) {
  const google::protobuf::EnumValueDescriptor* value = type->FindValueByNumber(number);
  if (value == nullptr) return std::to_string(number);
  std::string word = value->name().substr(type->name().size() + 1);
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return word;
}

std::string ToJson(const Message& message) { return ObjectOf(message).dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

std::vector<std::pair<std::string, std::string>> Flatten(const Message& message) {
  std::vector<std::pair<std::string, std::string>> leaves;
  AddLeaves("", ObjectOf(message), leaves);
  return leaves;
}

}  // namespace gemmrepro
