#include "replay/report/json.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/base/error.h"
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
    const auto found =
        std::ranges::find_if(table, [&](const auto& row) { return row.name == name; });
    return found != table.end() ? found->vocabulary : Vocabulary::kNone;
  };
  if (owner == "Call" || owner == "Group") return in(kSettings);
  if (owner == "Algorithm") return in(kKnobs);
  if (owner == "Matrix")
    return name == "type"         ? Vocabulary::kType
           : name == "order"      ? Vocabulary::kOrder
           : name == "batch_mode" ? Vocabulary::kBatchMode
                                  : Vocabulary::kNone;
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

// As a number it would be rounded by readers that have only doubles.
bool IsChecksum(const FieldDescriptor& field) {
  return field.type() == FieldDescriptor::TYPE_FIXED64;
}

Json ObjectOf(const Message& message);

// `index` is -1 for a field that is not repeated.
Json ValueOf(const Message& message, const FieldDescriptor& field, int index) {
  const google::protobuf::Reflection& r = *message.GetReflection();
#define GEMMREPRO_GET(kind) \
  (index < 0 ? r.Get##kind(message, &field) : r.GetRepeated##kind(message, &field, index))
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return Integer(field, GEMMREPRO_GET(Int32));
    case FieldDescriptor::CPPTYPE_INT64:
      return Integer(field, GEMMREPRO_GET(Int64));
    case FieldDescriptor::CPPTYPE_UINT32:
      return GEMMREPRO_GET(UInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return IsChecksum(field) ? Json(Format("{:016x}", GEMMREPRO_GET(UInt64)))
                               : Json(GEMMREPRO_GET(UInt64));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return Real(GEMMREPRO_GET(Double));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return Real(GEMMREPRO_GET(Float));
    case FieldDescriptor::CPPTYPE_BOOL:
      return GEMMREPRO_GET(Bool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return EnumWord(field.enum_type(), GEMMREPRO_GET(EnumValue));
    case FieldDescriptor::CPPTYPE_STRING:
      return field.type() == FieldDescriptor::TYPE_BYTES ? Hex(GEMMREPRO_GET(String))
                                                         : GEMMREPRO_GET(String);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ObjectOf(GEMMREPRO_GET(Message));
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
      for (int at = 0; at < reflection.FieldSize(message, &field); ++at)
        array.push_back(ValueOf(message, field, at));
    } else if (!field.has_presence() || reflection.HasField(message, &field)) {
      object[field.name()] = ValueOf(message, field, -1);
    }
  }
  return object;
}

void AddLeaves(const std::string& name, const Json& value,
               std::vector<std::pair<std::string, std::string>>& leaves) {
  if (value.is_object()) {
    for (const auto& item : value.items())
      AddLeaves(name.empty() ? item.key() : name + "." + item.key(), item.value(), leaves);
  } else if (value.is_array()) {
    for (size_t i = 0; i < value.size(); ++i) {
      const bool has_role = value[i].is_object() && !value[i].value("role", "").empty();
      AddLeaves(Format("{}[{}]", name, has_role ? value[i].value("role", "") : std::to_string(i)),
                value[i], leaves);
    }
  } else if (const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
             !text.empty() && text != "false") {
    leaves.emplace_back(name, text);
  }
}

std::string Dump(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

template <class Number>
Number ReadInteger(const Json& value, const FieldDescriptor& field) {
  if (value.is_number_unsigned() && std::in_range<Number>(value.get<uint64_t>()))
    return value.get<Number>();
  std::optional<int64_t> number;
  if (value.is_number_integer() && !value.is_number_unsigned()) number = value.get<int64_t>();
  if (value.is_string()) number = gemmrepro::ValueOf(VocabularyOf(field), value.get<std::string>());
  if (!number || !std::in_range<Number>(*number))
    throw Error("it is not a whole number in range, or the name of one");
  return static_cast<Number>(*number);
}

uint64_t ReadChecksum(const Json& value) {
  const auto& text = value.get_ref<const std::string&>();
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, 16);
  if (error != std::errc() || end != text.data() + text.size())
    throw Error("it is not a number in hex");
  return number;
}

double ReadReal(const Json& value) {
  if (!value.is_string()) return value.get<double>();
  const auto& text = value.get_ref<const std::string&>();
  double number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc())
    throw Error("it is not a number");
  return number;
}

int ReadEnum(const Json& value, const FieldDescriptor& field) {
  for (int i = 0; value.is_string() && i < field.enum_type()->value_count(); ++i) {
    const int number = field.enum_type()->value(i)->number();
    if (value.get<std::string>() == EnumWord(field.enum_type(), number)) return number;
  }
  return ReadInteger<int>(value, field);
}

std::string ReadString(const Json& value, const FieldDescriptor& field) {
  const auto& text = value.get_ref<const std::string&>();
  if (field.type() != FieldDescriptor::TYPE_BYTES) return text;
  if (text.size() % 2 != 0 || text.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
    throw Error("it is not bytes in hex");
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += 2)
    bytes += static_cast<char>(std::stoi(text.substr(at, 2), nullptr, 16));
  return bytes;
}

// Looks a text over before a tree is built of it, which takes many times its size.
class Bounded : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return Count(); }
  bool boolean(bool /*value*/) override { return Count(); }
  bool number_integer(int64_t /*value*/) override { return Count(); }
  bool number_unsigned(uint64_t /*value*/) override { return Count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return Count(); }
  bool string(std::string& /*value*/) override { return Count(); }
  bool binary(Json::binary_t& /*value*/) override { return Count(); }
  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  // An object that keeps its order takes quadratic time to fill.
  bool key(std::string& /*name*/) override {
    if (++keys_.back() > kMaxKeys) throw Error("an object has more than {} fields", kMaxKeys);
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr size_t kMaxDepth = 32;
  static constexpr int kMaxKeys = 200;
  static constexpr int64_t kMaxValues = 2'000'000;

  bool Count() {
    if (++values_ > kMaxValues) throw Error("the JSON has more than {} values", Digits(kMaxValues));
    return true;
  }
  bool Open() {
    keys_.push_back(0);
    if (keys_.size() > kMaxDepth) throw Error("the JSON is nested too deeply");
    return Count();
  }
  bool Close() {
    keys_.pop_back();
    return true;
  }

  std::vector<int> keys_;
  int64_t values_ = 0;
};

void ReadObject(const Json& object, Message& message, const std::string& path);

void ReadValue(const Json& value, Message& message, const FieldDescriptor& field,
               const std::string& path) {
  const google::protobuf::Reflection& r = *message.GetReflection();
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return ReadObject(
        value,
        field.is_repeated() ? *r.AddMessage(&message, &field) : *r.MutableMessage(&message, &field),
        path + ".");
  }
#define GEMMREPRO_PUT(kind, x) \
  (field.is_repeated() ? r.Add##kind(&message, &field, x) : r.Set##kind(&message, &field, x))
  try {
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return GEMMREPRO_PUT(Int32, ReadInteger<int32_t>(value, field));
      case FieldDescriptor::CPPTYPE_INT64:
        return GEMMREPRO_PUT(Int64, ReadInteger<int64_t>(value, field));
      case FieldDescriptor::CPPTYPE_UINT32:
        return GEMMREPRO_PUT(UInt32, ReadInteger<uint32_t>(value, field));
      case FieldDescriptor::CPPTYPE_UINT64:
        return GEMMREPRO_PUT(
            UInt64, IsChecksum(field) ? ReadChecksum(value) : ReadInteger<uint64_t>(value, field));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return GEMMREPRO_PUT(Double, ReadReal(value));
      case FieldDescriptor::CPPTYPE_FLOAT:
        return GEMMREPRO_PUT(Float, static_cast<float>(ReadReal(value)));
      case FieldDescriptor::CPPTYPE_BOOL:
        return GEMMREPRO_PUT(Bool, value.get<bool>());
      case FieldDescriptor::CPPTYPE_ENUM:
        return GEMMREPRO_PUT(EnumValue, ReadEnum(value, field));
      default:
        return GEMMREPRO_PUT(String, ReadString(value, field));
    }
  } catch (const Error& error) {
    throw Error("{}: {}", path, error.what());
  } catch (const Json::type_error&) {
    throw Error("{}: it cannot be of type {}", path, value.type_name());
  }
}

void ReadObject(const Json& object, Message& message, const std::string& path) {
  if (!object.is_object()) throw Error("{}: it is not an object", path.substr(0, path.size() - 1));
  for (const auto& item : object.items()) {
    const std::string name = path + item.key();
    const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(item.key());
    if (field == nullptr) throw Error("{}: there is no such field", name);
    if (field->is_repeated() != item.value().is_array())
      throw Error("{}: it {} be a list", name, field->is_repeated() ? "must" : "cannot");
    if (!field->is_repeated()) ReadValue(item.value(), message, *field, name);
    for (size_t i = 0; field->is_repeated() && i < item.value().size(); ++i)
      ReadValue(item.value()[i], message, *field, Format("{}[{}]", name, i));
  }
}

}  // namespace

std::string ToJson(const Message& message, const ExtraLists& lists) {
  Json object = ObjectOf(message);
  for (const auto& [key, list] : lists) object[key] = list;
  return Dump(object);
}

ExtraLists FromJson(std::string_view text, Message& message, ExtraLists lists) {
  try {
    Bounded bounded;
    Json::sax_parse(text, &bounded);
    Json object = Json::parse(text);
    for (auto& [key, list] : lists) {
      list = object.value(key, std::vector<std::string>());
      object.erase(key);
    }
    ReadObject(object, message, "");
    return lists;
  } catch (const Json::exception& error) {
    throw Error("the JSON is malformed: {}", std::string_view(error.what()).substr(0, 300));
  }
}

std::string EnumWord(const google::protobuf::EnumDescriptor* type, int number) {
  const google::protobuf::EnumValueDescriptor* value = type->FindValueByNumber(number);
  if (value == nullptr) return std::to_string(number);
  std::string word = value->name().substr(type->name().size() + 1);
  std::ranges::transform(word, word.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return word;
}

std::vector<std::pair<std::string, std::string>> Flatten(const Message& message) {
  std::vector<std::pair<std::string, std::string>> leaves;
  AddLeaves("", ObjectOf(message), leaves);
  return leaves;
}

}  // namespace gemmrepro
